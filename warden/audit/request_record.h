/* request_record - a request as an auditor reads it: how it stands, who decided, and why.
 *
 * All that an agent, a tool or a person wrote comes from the request's events as everybody may see
 * them, so that a record is masked and erased just as the trail is.
 *
 * Trust:   any text may be hostile.
 * Memory:  what a visitor is given is gone when it returns.
 */
#pragma once
#include "common/json.h"
#include "warden/store/request_search.h"

/* A person's yes or no. */
struct record_decision {
    struct str account, note;
    struct str taken_over_from; /* the replaced request on which it was made, or empty */
    struct str changed_to;      /* the request that this no has made of it, or empty */
    int64_t at;
    bool approves;
    bool is_void; /* the preview or the change set changed afterwards */
};

struct request_record {
    struct found_request row;
    struct str verdict, rule_reason; /* the latest of the rules; empty if they never judged it */
    struct str reason;               /* of its latest result */
    struct str parameters;           /* JSON, as judged; empty if they were not valid */
    struct str summary;              /* the start of its action or, if it has none, of its bytes */
    struct str cancelled_by;
    struct record_decision *decisions; /* oldest first */
    size_t decision_count;
    bool is_masked;
    struct str result, changes; /* JSON or empty. Only `with_output` */
};
typedef bool request_record_visitor(const struct request_record *record, void *context,
                                    struct error *err);

struct record_reader {
    const struct account *viewer; /* see warden/store/visibility.h */
    bool with_output;
    const bool *enough; /* ends the visits; may be NULL */
    request_record_visitor *visit;
    void *context;
};

/* In the order of `ids`, which request_search_find() has given for this viewer. */
MUST_CHECK bool request_record_each(struct txn *txn, struct str_list ids,
                                    const struct record_reader *reader, struct error *err);
