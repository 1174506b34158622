#include "warden/web/output.h"

#define LINE_BYTES (8 * MIB) /* a whole result, with every character escaped */

static struct str label_of(struct str key)
{
    static const struct {
        const char *key, *label;
    } labels[] = {
        {"exit_code", "Exit code"},
        {"limit", "Limit reached"},
        {"cut", "Bytes cut"},
        {"altered", "Not the exact bytes"},
        {"range", "Range"},
        {"layers", "Isolation"},
        {"masked", "Secrets masked"},
        {"refused", "Refused"},
        {"http_status", "HTTP status"},
        {"connections", "Connections"},
        {"unlisted_connections", "Further connections"},
    };
    for (size_t i = 0; i < ARRAY_LEN(labels); i++)
        if (str_is(key, labels[i].key))
            return str_from(labels[i].label);
    return key;
}

// NOLINTNEXTLINE(misc-no-recursion): json_parse() has capped the depth
static void write_value(struct buf *line, const struct json *value, bool nested)
{
    if (value->type == JSON_STRING || value->type == JSON_NUMBER) {
        buf_add(line, value->text);
    } else if (!value->first) {
        buf_add_text(line, value->type != JSON_BOOL ? "none" : value->truth ? "yes" : "no");
    } else {
        buf_add_text(line, nested ? "(" : "");
        JSON_EACH (item, value) {
            if (value->type == JSON_OBJECT)
                buf_printf(line, "%.*s: ", STR_ARG(item->key));
            write_value(line, item, true);
            buf_add_text(line, item->next ? ", " : "");
        }
        buf_add_text(line, nested ? ")" : "");
    }
}

static void put_line(struct buf *data, const struct json *value)
{
    CLEANUP(buf_release) struct buf line = buf_with_limit(LINE_BYTES);
    write_value(&line, value, false);
    json_put_string(data, NULL, (struct str){line.ptr, line.len});
    if (line.state != BUF_OK)
        data->state = line.state;
}

static void put_facts(struct buf *data, const struct json *output)
{
    json_open(data, "output_facts", '[');
    JSON_EACH (member, output) {
        if (str_is_among(member->key, "stdout stdout_base64 stderr files notice"))
            continue;
        json_open(data, NULL, '{');
        json_put_string(data, "label", label_of(member->key));
        json_open(data, "items", '[');
        if (member->type == JSON_ARRAY && json_is(member->first, JSON_OBJECT)) {
            JSON_EACH (item, member)
                put_line(data, item);
        } else {
            put_line(data, member);
        }
        json_close(data, ']');
        json_close(data, '}');
    }
    json_close(data, ']');
}

static void put_files(struct buf *data, const struct json *files)
{
    json_open(data, "output_files", '[');
    JSON_EACH (file, files) {
        json_open(data, NULL, '{');
        json_put_string(data, "name", file->key);
        json_put_string(data, "content", json_get_string(file, "text"));
        json_put_bool(data, "binary", json_get(file, "base64") != NULL);
        json_put_string(data, "problem", json_get_string(file, "problem"));
        if (json_get(file, "size"))
            json_put_string(data, "bytes", json_get(file, "size")->text);
        json_close(data, '}');
    }
    json_close(data, ']');
}

void output_put(struct buf *data, const struct json *output)
{
    put_facts(data, output);
    put_files(data, json_get(output, "files"));
}
