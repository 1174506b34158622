/* Reading a value by a declaration that it need not fit. */
#include "warden/policy/value.h"

/* Alternatives inside alternatives can take time that doubles with each level. */
enum { WORK_MAX = 4000000, DEPTH_MAX = 200 };

/* Running out of memory is ERR_INVALID too, and must not pass for a misfit. So half is enough. */
static bool is_spent(const struct value_reading *reading)
{
    return reading->work > WORK_MAX || reading->arena->used > reading->arena->limit / 2;
}

// NOLINTBEGIN(misc-no-recursion): DEPTH_MAX bounds it

bool value_try(struct value_reading *reading, const struct json *json, bool exactly,
               struct value *value, bool *fits, struct error *err)
{
    const struct value_reading before = *reading;
    if (++reading->depth > DEPTH_MAX)
        reading->work = WORK_MAX + 1;
    reading->is_exact |= exactly;
    reading->is_quiet |= exactly;
    *fits = !is_spent(reading) && value_read(reading, json, value, err);
    reading->is_exact = before.is_exact;
    reading->is_quiet = before.is_quiet;
    reading->depth = before.depth;
    if (*fits)
        return true;
    reading->blamed = before.blamed;
    reading->repairs = before.repairs;
    reading->repair_count = before.repair_count;
    if (is_spent(reading))
        return fail(err, ERR_INVALID,
                    "takes too much work to check against its declaration; send less, or nest it "
                    "less deeply");
    return err->kind == ERR_INVALID;
}

bool value_fits(struct value_reading *reading, const struct parameter *declared,
                const struct json *json, bool *fits, struct error *err)
{
    return value_try(reading, json, true, &(struct value){.declared = declared}, fits, err);
}

bool value_explain(struct value_reading *reading, const struct value *value,
                   const struct parameter *declared, const struct json *json, struct error *err)
{
    if (reading->is_quiet)
        return false;
    CLEANUP(buf_release) struct buf name = buf_with_limit(KIB);
    struct str text;
    value_add_name(&name, value);
    if (!buf_finish(&name, &text, err))
        return false;
    const bool was_exact = reading->is_exact;
    bool fits = false;
    reading->is_exact = true;
    reading->blamed = value_try(reading, json, false,
                                &(struct value){.declared = declared, .key = text.ptr}, &fits, err);
    reading->is_exact = was_exact;
    return false;
}

// NOLINTEND(misc-no-recursion)

bool value_to_json(struct arena *arena, const struct value *value, const struct json **out,
                   struct error *err)
{
    CLEANUP(buf_release) struct buf json = buf_with_limit(16 * MIB);
    struct str text;
    value_put(&json, NULL, value);
    return (buf_finish(&json, &text, err) &&
            json_parse(arena, text, JSON_MESSAGE_DEPTH, out, err)) ||
           fail(err, ERR_INTERNAL, "checking a value: %s", err->text);
}
