#include "warden/store/search_case.h"
#include "warden/store/audit_summary.h"
#include "warden/store/sql.h"

#define FOLDED(text) "lower(" text " COLLATE \"C\")"

/* From the summaries, and from the newest events, which have none yet. */
// clang-format off
#define NAME_AS(as, column)                                                                   \
    "(SELECT name FROM (SELECT " column " AS names FROM audit_sums UNION ALL SELECT " column  \
    "  FROM audit_events WHERE block >= (SELECT greatest(max(book) + 1," SQL_NEWEST_EVENT     \
    "   / " SQL_BOOK_EVENTS " - 1) * " SQL_BOOK_EVENTS " FROM audit_books)"                   \
    "  AND strpos(" as("block_labels") ", " as("$1") ") > 0) AS known,"                       \
    " string_to_table(names, ',') AS name WHERE strpos(" as("names") ", " as("$1") ") > 0"    \
    " AND " as("name") " = " as("$1") " LIMIT 1)"
#define AS_IT_IS(text) text
/* In this order, a name that occurs in no case at all is sought only once. */
#define NAME_IN(column)                                                                       \
    "SELECT CASE name WHEN $1 THEN name ELSE coalesce(" NAME_AS(AS_IT_IS, column) ", name)"   \
    " END FROM " NAME_AS(FOLDED, column) " AS any_case"
// clang-format on

/* Summaries have only hashes of sessions. So one in mixed case is sought among the newest requests.
 */
#define SESSION_IS(text) \
    "(SELECT session_id FROM requests WHERE " SQL_IS_IN_SESSION(text) " LIMIT 1), "
#define NEWEST_SESSIONS "(SELECT session_id FROM requests ORDER BY id DESC LIMIT 100000) AS newest"

static const char *const spellings[FILTER_FACETS] = {
    [FACET_AGENT] = NAME_IN("agent"),
    [FACET_TOOL] = NAME_IN("tool"),
    [FACET_RULE] = NAME_IN("rule"),
    [FACET_APPROVER] = NAME_IN("approvers"),
    [FACET_ACTOR] = NAME_IN("actor"),
    [FACET_SESSION] = "SELECT coalesce(" SESSION_IS("$1") SESSION_IS(FOLDED("$1")) SESSION_IS(
        "upper($1 COLLATE \"C\")") "(SELECT session_id FROM " NEWEST_SESSIONS
                                   " WHERE lower(session_id) = " FOLDED("$1") " LIMIT 1))",
};

bool search_case_adopt(struct store *store, struct arena *arena, struct search_filter *filter,
                       struct error *err)
{
    for (size_t i = 0; i < FILTER_FACETS; i++) {
        CLEANUP(txn_end) struct txn txn = {0};
        struct str stored = {0};
        if (spellings[i] && filter->facets[i].len &&
            !(txn_begin_snapshot(store, &txn, err) &&
              SQL_FIRST_TEXT(&txn, &stored, err, spellings[i], filter->facets[i]) &&
              (!stored.len || arena_copy(arena, stored, &filter->facets[i], err))))
            return false;
    }
    return true;
}
