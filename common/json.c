#include "common/json.h"

const struct json *json_first(const struct json *parent)
{
    return parent ? parent->first : NULL;
}

bool json_is(const struct json *value, enum json_type type)
{
    return value && value->type == type;
}

const struct json *json_find(const struct json *object, struct str key)
{
    if (!json_is(object, JSON_OBJECT))
        return NULL;
    JSON_EACH (member, object)
        if (member->key.len == key.len && str_equal(member->key, key))
            return member;
    return NULL;
}

const struct json *json_get(const struct json *object, const char *key)
{
    return json_find(object, str_from(key));
}

struct str json_get_string(const struct json *object, const char *key)
{
    const struct json *member = json_get(object, key);
    return json_is(member, JSON_STRING) ? member->text : (struct str){0};
}

bool json_get_bool(const struct json *object, const char *key)
{
    const struct json *member = json_get(object, key);
    return json_is(member, JSON_BOOL) && member->truth;
}

bool json_get_int(const struct json *object, const char *key, int64_t *out)
{
    const struct json *member = json_get(object, key);
    return json_is(member, JSON_NUMBER) && str_to_int(member->text, out);
}

const char *json_type_name(enum json_type type)
{
    static const char *const names[] = {
        [JSON_NULL] = "null",       [JSON_BOOL] = "a boolean", [JSON_NUMBER] = "a number",
        [JSON_STRING] = "a string", [JSON_ARRAY] = "a list",   [JSON_OBJECT] = "an object",
    };
    return names[type];
}
