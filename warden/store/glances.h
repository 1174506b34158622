/* glances - requests as lists show them to a viewer. The cost does not depend on their size. */
#pragma once
#include "warden/store/audience.h"
#include "warden/store/requests.h"

struct glance {
    struct str id, agent, tool_name;
    int64_t seq;
    enum status status;
    int64_t created_at, due_at;
    struct str action; /* masked; empty if it has none, or a large one */
    int64_t action_bytes;
};

struct glances {
    struct glance *items;
    size_t count;
};

struct glance_filter {
    struct str agent, tool_name; /* empty: any. They may be hostile */
    int64_t after_seq;
};

/* Those that wait for people, oldest first. */
MUST_CHECK bool glances_waiting(struct txn *txn, const struct account *viewer,
                                const struct glance_filter *filter, int64_t limit,
                                struct glances *out, struct error *err);
/* What the agent asked before `row` in the same session, newest first. */
MUST_CHECK bool glances_before(struct txn *txn, const struct account *viewer,
                               const struct request_row *row, int64_t limit, struct glances *out,
                               struct error *err);

struct glance_counts {
    struct glance_count {
        struct str agent, tool_name;
        int64_t count;
    } * items;
    size_t count;
};

/* How many wait for people, for each agent and tool. */
MUST_CHECK bool glances_count_waiting(struct txn *txn, const struct account *viewer,
                                      struct glance_counts *out, struct error *err);
/* How many jobs are queued or running. */
MUST_CHECK bool glances_count_jobs(struct txn *txn, const struct account *viewer,
                                   struct glance_counts *out, struct error *err);
/* The sum for an agent and a tool; an empty one is any. */
int64_t glances_sum(struct glance_counts counts, struct str agent, struct str tool_name);
