/* session_tasks - what the users of open sessions have asked for. A row is one prompt.
 *
 * The trail has each as an event `session.task`, and erasing that takes the row too.
 */
#pragma once
#include "warden/policy/stateful/facts.h"
#include "warden/store/store.h"

/* The latest prompts that fit into TASK_MAX_BYTES, oldest first, with blank lines between. It is
 * empty, and no query is sent, unless the owner is tied to its session. */
MUST_CHECK bool session_tasks_get(struct txn *txn, const struct state_owner *owner, struct str *out,
                                  struct error *err);
/* It lasts as long as the session's tokens now do. *added is false if it has no live one. */
MUST_CHECK bool session_tasks_add(struct txn *txn, struct str agent, struct str session,
                                  struct str text, bool *added, struct error *err);
/* An empty `session` means all of the agent's. */
MUST_CHECK bool session_tasks_end(struct txn *txn, struct str agent, struct str session,
                                  struct error *err);
MUST_CHECK bool session_tasks_drop_expired(struct txn *txn, struct error *err);

/* For warden/store/: `tasks` (whose, session, times, texts, adds) has each session's prompts as the
 * trail has them, if `wanted` holds. SQL_TASK_AT() is then a session's task at some time. */
#define SQL_TASKS_ON_RECORD(wanted)                                                              \
    "tasks AS MATERIALIZED (SELECT agent AS whose, session, array_agg(at ORDER BY id) AS times," \
    " array_agg(payload::json ->> 'task' ORDER BY id) AS texts,"                                 \
    " array_agg(payload::json ->> 'adds' = 'true' ORDER BY id) AS adds FROM indexed_events"      \
    " WHERE " wanted                                                                             \
    " AND request = '' AND NOT has_content AND kind = 'session.task' GROUP BY 1, 2)"
#define SQL_TASK_AT(time)                                                             \
    "(SELECT string_agg(text, E'\\n\\n' ORDER BY n) FROM (SELECT text, n,"            \
    " max(n) FILTER (WHERE NOT more) OVER () AS start,"                               \
    " sum(octet_length(text) + 2) OVER (ORDER BY n DESC) - 2 AS bytes"                \
    " FROM unnest(times, texts, adds) WITH ORDINALITY AS prompts (at, text, more, n)" \
    " WHERE at <= " time ") AS its WHERE n >= coalesce(start, 0) AND bytes <= 16384)"
_Static_assert(TASK_MAX_BYTES == 16384, "SQL_TASK_AT() has it too");
