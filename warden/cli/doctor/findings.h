/* findings - what `warden doctor` says of the servers that its settings name. */
#pragma once
#include "common/config.h"

enum finding {
    FINDING_HOLDS,
    FINDING_WEAK,   /* it works, but is not fit for production */
    FINDING_FAILED, /* it does not work, or is not as the settings claim */
};

struct findings {
    unsigned counts[FINDING_FAILED + 1];
};

/* Prints it at once. */
void findings_add(struct findings *findings, const char *name, enum finding finding,
                  const char *format, ...) PRINTF(4, 5);

/* Each needs its setting, and changes nothing on the server. */
void doctor_examine_kafka(const struct config *config, struct findings *findings);
void doctor_examine_postgres(const struct config *config, struct findings *findings);
