/* export - the trail as a file that verifies without the database. docs/audit.md has the format.
 *
 * A file is: the heading, the records that the checkpoint index copies, the trail, and the ending.
 * An archive is an export of the oldest events that also holds their masked values, and whose
 * ending is the record of their pruning.
 *
 * Errors:  the writer of a file checks ferror() at its end.
 */
#pragma once
#include "warden/audit/checkpoint_index.h"
#include "warden/store/store.h"

#define EXPORT_HEADING "{\"format\":\"warden-export-v1\"}"
#define EXPORT_ENDING "{\"end\":true}"
#define ARCHIVE_HEADING "{\"format\":\"warden-archive-v1\"}"

struct export
{
    FILE *out;
    struct checkpoint_index *index;
    bool is_archive;
    int64_t through; /* the number of the last event to write */
    int64_t events;  /* written */
};

/* The registrations and the events. `txn` is a snapshot. */
MUST_CHECK bool export_trail(struct txn *txn, struct export *export, struct error *err);

/* Checks an export or an archive, against the checkpoint index and the records that the file holds.
 * True if all was read, faults or not. */
MUST_CHECK bool export_verify(const char *path, struct checkpoint_index *index, struct error *err);
/* The digest of an archive's lines, with one more. It starts zeroed. */
struct digest export_add_line(const struct digest *before, struct str line);
