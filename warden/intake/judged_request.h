/* judged_request - one submission, parsed and judged. It needs nothing from the database. */
#pragma once
#include "warden/intake/intake.h"
#include "warden/request/received_event.h"

struct judged_request {
    const struct submission *submission;
    struct arena arena;
    struct request request;
    bool well_formed;
    struct decision decision; /* `invalid` if it is not well formed. It may yet need its `lookup` */
    struct str sensitive;     /* see warden/policy/sensitive.h */
    struct str refusal;       /* not empty: why its quota has no room for it */
    struct digest fingerprint;
    struct request_name name;    /* with the derived id, if it brought no request_id */
    struct received_event event; /* of the row that it adds, if it does */
};

/* The entry has to live in `owner`, which releases it. */
MUST_CHECK bool judged_request_make(struct arena *owner, const struct rules *rules,
                                    const struct submission *submission, int64_t now,
                                    struct judged_request *entry, struct error *err);
/* Whether it asks what the row's request asked. */
bool judged_request_repeats(const struct judged_request *entry, const struct request_row *row);
