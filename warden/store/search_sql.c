#include "warden/store/search_sql.h"
#include "common/clock.h"
#include "common/json.h"

#include <sys/param.h>

#define LAST_ID_TIME INT64_C(0xfffffffffff)

/* As it stands inside a JSON string. */
static bool escape(struct arena *arena, struct str text, struct str *out, struct error *err)
{
    CLEANUP(buf_release) struct buf json = buf_with_limit(MIB);
    json_put_string(&json, NULL, text);
    if (!arena_copy_buf(arena, &json, out, err))
        return false;
    *out = str_slice(*out, 1, out->len - 1);
    return true;
}

static bool write_time(struct arena *arena, const struct search_filter *filter, int64_t ms,
                       const char *otherwise, struct str *out, struct error *err)
{
    if (filter->of_requests)
        return arena_copy(arena, SQL_INT(MIN(ms, LAST_ID_TIME)), out, err);
    return arena_copy(arena, str_from(ms ? clock_format(ms).text : otherwise), out, err);
}

/* A payload is JSON, and holds the bytes received, which are JSON, in a string. */
bool search_sql_bind(struct txn *txn, const struct search_filter *filter,
                     struct str values[static FILTER_VALUES], struct error *err)
{
    for (size_t i = 0; i < FILTER_FACETS; i++)
        values[i] = filter->facets[i];
    struct str *rest = &values[FILTER_FACETS];
    rest[2] = filter->text;
    return write_time(&txn->arena, filter, filter->since, "-infinity", &rest[0], err) &&
           write_time(&txn->arena, filter, filter->until, "infinity", &rest[1], err) &&
           escape(&txn->arena, rest[2], &rest[3], err) &&
           escape(&txn->arena, rest[3], &rest[4], err) &&
           visibility_parameter(txn, filter->viewer, &values[VIEWER], err);
}

bool search_sql_asks_for_event(const struct search_filter *filter)
{
    return filter->text.len || filter->facets[FACET_ACTOR].len || filter->facets[FACET_KIND].len;
}
