#include "executor/schema_check.h"

bool schema_check_keys(const struct json *object, const char *what, const char *keys,
                       struct error *err)
{
    JSON_EACH (member, object)
        if (!str_is_among(member->key, keys))
            return fail(err, ERR_INVALID, "this executor does not know the key \"%.*s\" in %s",
                        STR_ARG(member->key), what);
    return true;
}

bool schema_check_type(const struct json *object, const char *what, const char *keys,
                       enum json_type type, struct error *err)
{
    JSON_EACH (member, object)
        if (member->type != type && str_is_among(member->key, keys))
            return fail(err, ERR_INVALID, "\"%.*s\" in %s must be %s", STR_ARG(member->key), what,
                        json_type_name(type));
    return true;
}
