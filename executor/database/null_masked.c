#include "executor/database/null_masked.h"

#include "executor/database/definition.h"

#include <stdlib.h>

static int by_place(const void *a, const void *b)
{
    const struct reference *one = a, *other = b;
    return (one->at > other->at) - (one->at < other->at);
}

bool null_masked(struct column_flow *flow, struct str text, struct str *out, struct error *err)
{
    *out = text;
    if (!flow->reference_count)
        return true;
    CLEANUP(buf_release) struct buf changed = buf_with_limit(32 * SQL_MAX_BYTES);
    size_t done = 0;
    qsort(flow->references, flow->reference_count, sizeof *flow->references, by_place);
    for (size_t i = 0; i < flow->reference_count; i++) {
        const struct reference name = flow->references[i];
        const size_t len = definition_name_length(str_skip(text, name.at), name.parts);
        if (name.at < done) /* the tree repeats the query of SET (a, b) = (...) */
            continue;
        if (!len)
            return fail(err, ERR_INVALID, "Write the name of a masked column without U&.");
        buf_add(&changed, str_slice(text, done, name.at));
        /* The parser takes the type and the name from the ELSE, and the planner drops it. */
        buf_printf(&changed, "(CASE WHEN true THEN NULL ELSE %.*s END)",
                   STR_ARG(str_slice(text, name.at, name.at + len)));
        done = name.at + len;
    }
    buf_add(&changed, str_skip(text, done));
    return arena_copy_buf(flow->arena, &changed, out, err);
}
