/* request_list - requests as lists show them to a viewer. Large ones cost no more. */
#pragma once
#include "warden/store/requests.h"
#include "warden/store/visibility.h"

enum { LIST_ACTION_BYTES = 16384 };

struct list_item {
    struct str id, agent, tool_name;
    int64_t seq;
    enum status status;
    int64_t created_at, due_at;
    struct str action; /* masked; empty if it has none, or a large one */
    int64_t action_bytes;
    struct str changes_summary;
};

struct request_list {
    struct list_item *items;
    size_t count;
};

struct waiting_request {
    struct str id, agent, tool_name, needs;
    struct str approved_prompt; /* its prompt, if that has any approval */
    int64_t seq, due_at;
};

/* All that wait for people and have time left, in no order. */
MUST_CHECK bool request_list_waiting(struct txn *txn, const struct account *viewer,
                                     struct waiting_request **out, size_t *count,
                                     struct error *err);
/* In the order of `ids`, which are ours and exist. Large actions are given too, up to 1 MiB. */
MUST_CHECK bool request_list_get(struct txn *txn, struct str_list ids, struct request_list *out,
                                 struct error *err);
/* What the agent asked before `row` in the same session, newest first. */
MUST_CHECK bool request_list_before(struct txn *txn, const struct account *viewer,
                                    const struct request_row *row, int64_t limit,
                                    struct request_list *out, struct error *err);

struct request_counts {
    struct request_count {
        struct str agent, tool_name;
        int64_t count;
    } * items;
    size_t count;
};

/* How many wait for people, for each agent and tool. */
MUST_CHECK bool request_list_count_waiting(struct txn *txn, const struct account *viewer,
                                           struct request_counts *out, struct error *err);
/* How many jobs are queued or running. */
MUST_CHECK bool request_list_count_jobs(struct txn *txn, const struct account *viewer,
                                        struct request_counts *out, struct error *err);
/* The sum for an agent and a tool; an empty one is any. */
int64_t request_list_sum(struct request_counts counts, struct str agent, struct str tool_name);
