#include "warden/policy/types/sql.h"

static bool read_scalar(struct value_reading *reading, const struct json *json, struct value *value,
                        struct error *err)
{
    (void)reading;
    value->scalar = json;
    value->text = json->type == JSON_BOOL   ? str_from(json->truth ? "true" : "false")
                  : json->type == JSON_NULL ? STR("null")
                                            : json->text;
    return (json->type != JSON_ARRAY && json->type != JSON_OBJECT) ||
           fail(err, ERR_INVALID, "must be a string, a number, true, false or null, not %s",
                json_type_name(json->type));
}

static void put_scalar(struct buf *out, const char *key, const struct value *value)
{
    json_put_value(out, key, value->scalar);
}

/* 5, 5.0 and "5e0" are one number to a database. */
static bool alike_scalars(const struct value *named, const struct value *value, size_t part)
{
    (void)part;
    CLEANUP(arena_release) struct arena arena = arena_with_limit(REQUEST_ARENA_BYTES);
    struct decimal a = {0}, b = {0};
    struct error err = {0};
    return decimal_parse(&arena, named->text, &a, &err) &&
           decimal_parse(&arena, value->text, &b, &err) && decimal_compare(&a, &b) == 0;
}

const struct type type_scalar = {
    .name = "scalar",
    .options = "max_length",
    .read = read_scalar,
    .kinds = 1U << JSON_NULL | 1U << JSON_BOOL | 1U << JSON_NUMBER | 1U << JSON_STRING,
    .put = put_scalar,
    .alike = alike_scalars,
    .alike_may_be_equal = true,
};
