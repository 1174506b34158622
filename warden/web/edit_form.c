#include "warden/web/edit_form.h"
#include "common/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#define FIELD_BYTES (8 * ACTION_MAX_BYTES)
enum { MOST_ROWS = 16, ROW_BYTES = 40 };

struct field {
    char name[24];
    bool is_json, is_left_out;
    struct str shown, typed; /* `typed` is zeroed if the form lacks it */
};

static bool is_plain_text(const struct json *value)
{
    uint32_t c = 0;
    for (struct str rest = value->text; rest.len;) {
        rest = str_skip(rest, text_decode(rest, &c) ?: 1);
        if (text_is_hidden(c) && c != '\n' && c != '\t')
            return false;
    }
    return value->type == JSON_STRING;
}

/* With JSON's escapes for what a page would spell in its own way. */
static bool write_json(struct arena *arena, const struct json *value, struct str *out,
                       struct error *err)
{
    CLEANUP(buf_release) struct buf plain = buf_with_limit(FIELD_BYTES);
    CLEANUP(buf_release) struct buf text = buf_with_limit(FIELD_BYTES);
    struct str rest = {0};
    json_put_value(&plain, NULL, value);
    if (!buf_finish(&plain, &rest, err))
        return false;
    for (size_t len = 0; rest.len; rest = str_skip(rest, len)) {
        uint32_t c = 0;
        len = text_decode(rest, &c) ?: 1;
        if (!text_is_hidden(c))
            buf_add(&text, str_slice(rest, 0, len));
        else if (c > 0xFFFF)
            buf_printf(&text, "\\u%04x\\u%04x", 0xD7C0 + (c >> 10), 0xDC00 + (c & 0x3FF));
        else
            buf_printf(&text, "\\u%04x", c);
    }
    return arena_copy_buf(arena, &text, out, err);
}

static bool load_field(struct exchange *x, const struct json *parameter, size_t place,
                       struct field *out, struct error *err)
{
    *out = (struct field){.is_json = !is_plain_text(parameter), .shown = parameter->text};
    char box[32];
    struct str ticked = {0};
    snprintf(out->name, sizeof out->name, "p%zu", place);
    snprintf(box, sizeof box, "%s-out", out->name);
    if (!exchange_form(x, box, &ticked, err))
        return false;
    out->is_left_out = ticked.len > 0;
    return exchange_form_text(x, out->name, &out->typed, err) &&
           (!out->is_json || write_json(&x->arena, parameter, &out->shown, err));
}

bool edit_form_put(struct exchange *x, struct doc data, const struct json *action,
                   struct error *err)
{
    const struct doc form = doc_object(data, "edit"), fields = doc_array(form, "fields");
    size_t place = 0;
    JSON_EACH (parameter, json_get(action, "parameters")) {
        struct field field;
        if (!load_field(x, parameter, place++, &field, err))
            return false;
        const struct str text = field.typed.ptr ? field.typed : field.shown;
        const size_t rows = 1 + str_count(text, STR("\n")) + text.len / ROW_BYTES;
        const struct doc item = doc_object(fields, NULL);
        doc_text(item, "field", field.name);
        doc_string(item, "label", parameter->key);
        doc_string(item, "text", text);
        doc_int(item, "rows", (int64_t)MIN(rows, MOST_ROWS));
        doc_bool(item, "is_json", field.is_json);
        doc_bool(item, "is_left_out", field.is_left_out);
    }
    struct str added = {0};
    if (!exchange_form_text(x, "added", &added, err))
        return false;
    doc_string(form, "added", added);
    return true;
}

static bool add_change(struct exchange *x, struct buf *set, struct str name,
                       const struct field *field, struct error *err)
{
    if (field->is_left_out || !field->typed.ptr || str_equal(field->typed, field->shown))
        return true;
    const struct json *value = &(struct json){JSON_STRING, .text = field->typed};
    if (!text_is_utf8(field->typed))
        return fail(err, ERR_INVALID, "\"%.*s\" is not UTF-8.", STR_ARG(name));
    if (field->is_json && !json_parse(&x->arena, field->typed, JSON_REQUEST_DEPTH, &value, err))
        return fail_context(err, "\"%.*s\" is not JSON", STR_ARG(name));
    json_put_key(set, name);
    json_put_value(set, NULL, value);
    return true;
}

static bool add_new_ones(struct exchange *x, struct buf *set, const struct json *parameters,
                         struct error *err)
{
    struct str text = {0};
    const struct json *added = NULL;
    if (!exchange_form(x, "added", &text, err))
        return false;
    if (str_trim(text).len && !(json_parse(&x->arena, text, JSON_REQUEST_DEPTH, &added, err) &&
                                added->type == JSON_OBJECT))
        return fail(err, ERR_INVALID, "Parameters to add are written as {\"name\": \"value\"}.");
    JSON_EACH (member, added) {
        if (json_find(parameters, member->key))
            return fail(err, ERR_INVALID, "\"%s\" has a field of its own.", member->key.ptr);
        json_put_key(set, member->key);
        json_put_value(set, NULL, member);
    }
    return true;
}

bool edit_form_read(struct exchange *x, const struct json *action, struct edit *out,
                    struct error *err)
{
    const struct json *parameters = json_get(action, "parameters");
    CLEANUP(buf_release) struct buf set = buf_with_limit(FIELD_BYTES);
    struct str *unset = NULL, text = {0};
    size_t place = 0, count = 0;
    json_open(&set, NULL, '{');
    JSON_EACH (parameter, parameters) {
        struct field field;
        if (!load_field(x, parameter, place++, &field, err) ||
            !add_change(x, &set, parameter->key, &field, err) ||
            (field.is_left_out && !ARENA_PUSH(&x->arena, unset, count, err)))
            return false;
        if (field.is_left_out)
            unset[count - 1] = parameter->key;
    }
    if (!add_new_ones(x, &set, parameters, err))
        return false;
    json_close(&set, '}');
    out->unset = (struct str_list){unset, count};
    return buf_finish(&set, &text, err) &&
           json_parse(&x->arena, text, JSON_MESSAGE_DEPTH, &out->set, err) &&
           (!edit_is_empty(*out) || fail(err, ERR_INVALID, "You have not changed anything yet."));
}
