#include "warden/policy/types/type.h"

static bool read_boolean(struct value_reading *reading, const struct json *json,
                         struct value *value, struct error *err)
{
    if (json->type == JSON_BOOL) {
        value->text = json->truth ? STR("true") : STR("false");
        return true;
    }
    if (json->type != JSON_STRING || !str_is_among(json->text, "true false"))
        return fail(err, ERR_INVALID, "must be true or false");
    value->text = json->text;
    return value_repaired(reading, value, "was a boolean in quotes", err);
}

const struct type type_boolean = {
    .name = "boolean",
    .options = "one_of",
    .read = read_boolean,
    .kinds = 1U << JSON_BOOL,
    .put = type_put_bare,
};
