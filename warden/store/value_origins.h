/* value_origins - where a text turned up in what an agent got from tools marked `untrusted`. */
#pragma once
#include "warden/store/store.h"

enum { VALUE_ORIGINS_RESULTS = 32 }; /* the latest so many are searched */

struct value_origin {
    size_t text; /* its index */
    struct str id, request_id, tool_name;
    int64_t at;
};

/* Where each text first turned up, in any case of its letters. There is none for a text that
 * the agent had put into one of those requests itself by then. */
MUST_CHECK bool value_origins_find(struct txn *txn, struct str agent, struct str_list texts,
                                   struct value_origin **out, size_t *count, struct error *err);
