/* search_sql - a filter (search.h) as SQL. For warden/store/.
 *
 * It is the values $1 to $14: the eight facets; `since` and `until`; the text as it is, as it
 * stands in JSON, and as it stands in JSON within JSON; and the viewer. Never prepare a statement
 * with these conditions: only a plan for the very values drops those that the filter does not need.
 */
#pragma once
#include "warden/store/audit_summary.h"
#include "warden/store/search.h"
#include "warden/store/sql.h"

enum { FILTER_VALUES = FILTER_FACETS + 6, VIEWER = FILTER_VALUES - 1 };

MUST_CHECK bool search_sql_bind(struct txn *txn, const struct search_filter *filter,
                                struct str values[static FILTER_VALUES], struct error *err);
/* Whether a filter of requests needs EVENT_FITS_REQUEST. */
bool search_sql_asks_for_event(const struct search_filter *filter);

/* On a row of audit_events. The first fits audit_sums too. */
#define KIND_MATCHES "($7 IN ('', kind) OR starts_with(kind, $7 || '.'))"
#define SUMS_MATCH                                                                     \
    "$1 IN ('', agent) AND $2 IN ('', tool) AND $3 IN ('', status)"                    \
    " AND $4 IN ('', rule) AND $6 IN ('', actor)"                                      \
    " AND ($5 = '' OR approvers <> '' AND $5 = ANY (string_to_array(approvers, ',')))" \
    " AND " KIND_MATCHES
#define HAS(payload, text) \
    "strpos(lower(" payload " COLLATE \"C\"), lower(" text " COLLATE \"C\")) > 0"
#define HAS_TEXT(payload) \
    HAS(payload, "$11") " OR $12 <> $11 AND (" HAS(payload, "$12") " OR " HAS(payload, "$13") ")"
// clang-format off
#define EVENTS_MATCH_IN(payload)                                     \
    SUMS_MATCH " AND $8 IN ('', session) AND at >= $9 AND at < $10"  \
    " AND ($11 = '' OR " HAS_TEXT(payload) ")"
#define SHOWN "CASE masked WHEN '' THEN payload ELSE masked END"

/* Payloads are searched as they are stored (audit_block.h) wherever that gives the same answer. It
 * does not if one is packed, if the text is part of what an erased one shows, or if the text could
 * overlap a left-out digest, the key that follows it, or the end of the action. */
#define HAS_BYTE(payloads, byte) "strpos(" payloads ", chr(" #byte ")) > 0"
#define TEXT_FITS_ERASED "strpos('" ERASED_PAYLOAD "', lower($11 COLLATE \"C\")) > 0"
#define TEXT_FITS_DIGEST_OR_KEY                                                    \
    "($11 ~* '(^(\"|:\"|\":\")?|t\":\")[0-9a-f]+($|\"$|\",)|^[\",action]*:|\\x03'" \
    " OR strpos('\",\"action\"', lower($11 COLLATE \"C\")) > 0)"
#define TEXT_FITS_ACTION_END "$11 ~* '.([,}]$|,\"($|r))'"
#define SHOWN_OR_STORED                                                                        \
    "CASE WHEN " TEXT_FITS_DIGEST_OR_KEY " OR " TEXT_FITS_ACTION_END                           \
    " OR starts_with(content, chr(2)) OR " HAS_BYTE("content", 1) " THEN " SHOWN               \
    " ELSE coalesce(nullif(split_part(content, chr(31), 2), ''), split_part(content, chr(31), 1))" \
    " END"

/* Passes over most blocks that have no match, without splitting them into events. */
#define MAY_HAVE(value) "(" value " = '' OR strpos(block_labels, " value ") > 0) AND "
#define PAYLOADS_HAVE_TEXT                                                                    \
    "CASE WHEN $11 ~ '^[0-9]+$' THEN strpos(block_payloads, $11) > 0"                         \
    " WHEN " TEXT_FITS_ACTION_END " THEN " HAS_TEXT("replace(block_payloads, chr(3), '')")    \
    " ELSE " HAS_TEXT("block_payloads") " END"
#define DIGESTS_HAVE_TEXT                                                                     \
    "EXISTS (SELECT FROM string_to_table(block_payloads, chr(3)) WITH ORDINALITY AS cut (part, n)" \
    " WHERE n % 2 = 0"                                                                        \
    " AND strpos(encode(sha256(convert_to(part, 'UTF8')), 'hex'), lower($11)) > 0)"
/* Three hex digits or more are no part of the key. */
#define MAY_HAVE_TEXT                                                           \
    "($11 = '' OR " PAYLOADS_HAVE_TEXT " OR " HAS_BYTE("block_payloads", 1)     \
    " OR " TEXT_FITS_ERASED " AND " HAS_BYTE("block_payloads", 2)               \
    " OR " TEXT_FITS_DIGEST_OR_KEY " AND " HAS_BYTE("block_payloads", 3)        \
    "  AND ($11 !~* '^[0-9a-f]{3,}$' OR " DIGESTS_HAVE_TEXT "))"
#define BLOCK_MAY_MATCH                                                                       \
    MAY_HAVE("$1") MAY_HAVE("$2") MAY_HAVE("$3") MAY_HAVE("$4") MAY_HAVE("$5") MAY_HAVE("$6") \
    MAY_HAVE("$7") "($8 = '' OR strpos(block_sessions, $8 || chr(30)) > 0) AND " MAY_HAVE_TEXT
#define IN_PAGE "block >= start AND block < start + " SQL_PAGE_EVENTS
// clang-format on

/* The rest is for a filter of requests, whose times are in milliseconds. Postgres has to be told
 * the type of a value that a statement does not need. */
#define HAS_TYPES                                                                               \
    "num_nulls($1::text, $2::text, $3::text, $4::text, $5::text, $6::text, $7::text, $8::text," \
    " $9::bigint, $10::bigint, $11::text, $12::text, $13::text, $14::text) = 0"
#define FIRST_ID_AT(ms) "lpad(to_hex(" ms "), 11, '0')" /* see requests_new_id() */
/* On a row of `requests`: the part that an index can serve, and the other part. */
#define ROW_IS_CANDIDATE                                                                        \
    HAS_TYPES " AND ($9 = 0 OR id >= " FIRST_ID_AT("$9") ") AND ($10 = 0 OR id < " FIRST_ID_AT( \
        "$10") ")"                                                                              \
               " AND ($3 NOT IN ('checking', 'pending', 'queued', 'running') OR status = $3)"   \
               " AND ($8 = '' OR " SQL_IS_IN_SESSION("$8") ") AND " SQL_IS_VISIBLE("$14")
#define ROW_MATCHES                                                                           \
    "$1 IN ('', agent) AND $2 IN ('', tool_name) AND $3 IN ('', status) AND $4 IN ('', rule)" \
    " AND ($5 = '' OR (decided_by <> '' OR prompt <> '')"                                     \
    " AND $5 = ANY (string_to_array(" ROW_VOTERS ", ','))) AND " SQL_REQUEST_IS_OWN
/* Who settled the row `its`, and who approved it though that was not enough. Joined by commas. */
#define ROW_VOTERS                                                                            \
    "CASE WHEN " SQL_REQUEST_HOLDS_PROMPT " THEN (SELECT coalesce(string_agg(name, ','), '')" \
    " FROM (SELECT account FROM approvals WHERE approvals.prompt = its.prompt"                \
    "  UNION SELECT string_to_table(decided_by, ',')) AS voters (name)) ELSE decided_by END"
/* On a row of audit_events. */
#define EVENT_FITS_REQUEST                                                               \
    HAS_TYPES " AND at >= from_ms($9) AND " MAY_HAVE("$1") MAY_HAVE("$6") MAY_HAVE("$7") \
        MAY_HAVE_TEXT " AND $6 IN ('', actor) AND " KIND_MATCHES                         \
                      " AND ($11 = '' OR " HAS_TEXT(SHOWN_OR_STORED) ")"
/* The first number of each page (audit_summary.h) that may have such an event, as `start`. */
// clang-format off
#define PAGES_THAT_FIT                                                                           \
    "(SELECT n * " SQL_BOOK_EVENTS " + page * " SQL_PAGE_EVENTS " AS start FROM"                 \
    " (SELECT n, CASE WHEN book IS NULL THEN -1 WHEN last_at < from_ms($9) THEN 0"               \
    "   WHEN $1 || $6 || $7 = '' THEN -1 ELSE (SELECT bit_or(pages) FROM audit_sums"             \
    "   WHERE book = n AND $1 IN ('', agent) AND $6 IN ('', actor) AND " KIND_MATCHES ") END"    \
    "   AS pages FROM " SQL_ALL_BOOKS " AS n LEFT JOIN audit_books ON book = n OFFSET 0) AS b,"  \
    " generate_series(0, 63) AS page WHERE pages >> page & 1 = 1 OFFSET 0) AS fitting"
/* The rows of `requests` that have such an event, as `its`. */
#define ROWS_WITH_EVENT                                                                          \
    "(SELECT DISTINCT request FROM " PAGES_THAT_FIT ", LATERAL (SELECT request"                  \
    "  FROM audit_events WHERE " IN_PAGE                                                         \
    "  AND " EVENT_FITS_REQUEST " OFFSET 0) AS e) AS hits,"                                      \
    " LATERAL (SELECT * FROM requests WHERE id = request OFFSET 0) AS its"
// clang-format on
