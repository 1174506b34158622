/* verify_report - what a check of the trail has found. Sentences go to standard output as they
 * arise.
 *
 * Trust:   arguments may be hostile. The whole sentence is escaped here.
 */
#pragma once
#include "common/str.h"

struct verify_report {
    bool is_silent; /* about lines that are ignored */
    int64_t faults;
    int64_t ignored; /* lines that were no record of an accepted key */
    int64_t checkpoints, last_signed_at;
    int64_t chains, requests;
    int64_t events, events_signed, events_witnessed; /* the latter two are among the first */
    int64_t events_pruned, events_erased;
    bool may_be_older_copy; /* chains end sooner than signed, and nothing in the database says so */
};

/* "chain NAME: ...", where `what` is "chain". */
void verify_report_fault(struct verify_report *report, const char *what, struct str name,
                         const char *format, ...) PRINTF(4, 5);
/* Only the first few are printed. */
void verify_report_ignored(struct verify_report *report, const char *where, const char *why);
