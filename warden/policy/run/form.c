#include "warden/policy/run/form.h"
#include "common/urlencode.h"

#define NAME_BYTES (4 * KIB)

static bool is_plain(const struct json *value)
{
    return value->type != JSON_ARRAY && value->type != JSON_OBJECT;
}

static bool is_list_of_plain(const struct json *value)
{
    JSON_EACH (item, value)
        if (!is_plain(item))
            return false;
    return value->type == JSON_ARRAY;
}

static bool check_key(struct str key, struct error *err)
{
    return (key.len && !str_has(key, '[') && !str_has(key, ']')) ||
           fail(err, ERR_INVALID, "a key that goes into a form must not be empty or have [ or ]");
}

static void add_field(struct buf *out, struct str name, const struct json *value)
{
    buf_add_text(out, out->len ? "&" : "");
    url_add_encoded(out, name);
    buf_add_byte(out, '=');
    url_add_encoded(out, value->type == JSON_BOOL ? str_from(value->truth ? "true" : "false")
                                                  : value->text);
}

// NOLINTNEXTLINE(misc-no-recursion): json_parse() has capped the depth
static bool add_value(struct buf *out, struct str name, const struct json *value, struct error *err)
{
    size_t index = 0;
    if (is_plain(value))
        add_field(out, name, value);
    for (const struct json *item = value->first; item && out->state == BUF_OK; item = item->next) {
        CLEANUP(buf_release) struct buf room = buf_with_limit(NAME_BYTES);
        struct str inner;
        if (value->type == JSON_ARRAY)
            buf_printf(&room, "%.*s[%zu]", STR_ARG(name), index++);
        else if (check_key(item->key, err))
            buf_printf(&room, "%.*s[%.*s]", STR_ARG(name), STR_ARG(item->key));
        else
            return false;
        if (!buf_finish(&room, &inner, err))
            return fail_context(err, "the name of a form's field");
        if (!add_value(out, inner, item, err))
            return false;
    }
    return true;
}

bool form_encode(struct buf *out, const struct json *fields, bool has_fixed_keys, struct error *err)
{
    if (fields->type != JSON_OBJECT)
        return fail(err, ERR_INVALID, "a form must be an object, not %s",
                    json_type_name(fields->type));
    JSON_EACH (field, fields) {
        if (!has_fixed_keys && !check_key(field->key, err))
            return false;
        if (is_list_of_plain(field)) {
            for (const struct json *item = field->first; item && out->state == BUF_OK;
                 item = item->next)
                add_field(out, field->key, item);
        } else if (!add_value(out, field->key, field, err)) {
            return false;
        }
    }
    return true;
}
