#include "warden/web/request_output.h"
#include "warden/present/describe.h"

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
        {"structured", "Structured answer"},
        {"content", "Other content"},
        {"kept", "Kept for the agent"},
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

/* Without its bytes. Its text, if it has any, is in stdout. */
static void write_block(struct buf *line, const struct json *block)
{
    const struct json *members = json_get(block, "resource") ?: block;
    buf_add(line, json_get_string(block, "type"));
    JSON_EACH (member, members)
        if (str_is_among(member->key, "uri mimeType"))
            buf_printf(line, ", %.*s", STR_ARG(member->text));
}

/* `key` is that of the output's member which the value is, or is an item of. */
static void put_line(struct doc data, struct str key, const struct json *value)
{
    CLEANUP(buf_release) struct buf line = buf_with_limit(LINE_BYTES);
    if (str_is(key, "content") && value->type == JSON_OBJECT)
        write_block(&line, value);
    else if (str_is(key, "structured") && value->first)
        json_put_value(&line, NULL, value);
    else
        write_value(&line, value, false);
    doc_string(data, NULL, doc_built(data, &line));
}

/* All but the streams and files. A member that this does not know is shown too. */
static void put_output_facts(struct doc data, const struct json *output)
{
    const struct doc facts = doc_array(data, "output_facts");
    JSON_EACH (member, output) {
        if (str_is_among(member->key,
                         "stdout stdout_base64 stderr files notice changes stdout_has_structured"))
            continue;
        const struct doc fact = doc_object(facts, NULL);
        doc_string(fact, "label", label_of(member->key));
        const struct doc items = doc_array(fact, "items");
        if (member->type == JSON_ARRAY && json_is(member->first, JSON_OBJECT)) {
            JSON_EACH (item, member)
                put_line(items, member->key, item);
        } else {
            put_line(items, member->key, member);
        }
    }
}

static void put_files(struct doc data, const struct json *files)
{
    const struct doc list = doc_array(data, "output_files");
    JSON_EACH (file, files) {
        const struct doc item = doc_object(list, NULL);
        doc_string(item, "name", file->key);
        doc_string(item, "content", json_get_string(file, "text"));
        doc_bool(item, "binary", json_get(file, "base64") != NULL);
        doc_string(item, "problem", json_get_string(file, "problem"));
        if (json_get(file, "size"))
            doc_string(item, "bytes", json_get(file, "size")->text);
    }
}

void request_output_put_result(struct doc data, const struct json *result)
{
    const struct json *output = json_get(result, "output");
    const struct doc shown = doc_object(data, "result");
    doc_string(shown, "reason", json_get_string(result, "reason"));
    put_output_facts(shown, output);
    put_files(shown, json_get(output, "files"));
    if (!json_first(output))
        return;
    const struct doc streams = doc_object(shown, "output");
    doc_string(streams, "stdout", json_get_string(output, "stdout"));
    doc_string(streams, "stderr", json_get_string(output, "stderr"));
}

/* Only the lines of a hunk count as changes, or a list in YAML would look deleted. */
static const char *kind_of(struct str line, bool *in_hunk)
{
    if (str_starts(line, STR("@@ "))) {
        *in_hunk = true;
        return "hunk";
    }
    *in_hunk = *in_hunk && line.len && str_has(STR("+- \\"), line.ptr[0]);
    if (*in_hunk && line.ptr[0] == '+')
        return "added";
    return *in_hunk && line.ptr[0] == '-' ? "removed" : "same";
}

/* A stretch is as many lines as are of one kind. */
void request_output_put_diff(struct doc data, struct str text)
{
    const struct doc stretches = doc_array(data, "stretches");
    const char *kind = NULL;
    bool in_hunk = false;
    size_t from = 0;
    for (struct str rest = text, line; from < text.len;) {
        const size_t at = text.len - rest.len;
        str_cut(rest, '\n', &line, &rest);
        const char *next = at < text.len ? kind_of(line, &in_hunk) : NULL;
        if (kind && !str_equal(str_from(kind), str_from(next))) {
            const struct doc stretch = doc_object(stretches, NULL);
            doc_text(stretch, "kind", kind);
            doc_string(stretch, "text", str_slice(text, from, at));
            from = at;
        }
        kind = next;
    }
}

void request_output_put_preview(struct doc data, const struct json *preview)
{
    const struct json *action = json_get(preview, "action"), *output = json_get(preview, "output");
    if (!preview)
        return;
    int64_t exit_code = 0;
    const bool succeeded = json_get_int(output, "exit_code", &exit_code) && exit_code == 0 &&
                           !json_get(output, "limit");
    const struct doc card = doc_object(data, "preview_card");
    doc_bool(card, "ran", output);
    doc_string(card, "why_missing", json_get_string(preview, "missing"));
    doc_string(card, "by_tool", json_get_string(action, "tool"));
    doc_string(card, "brief", json_get_string(preview, "summary"));
    doc_string(card, "trouble", succeeded ? STR("") : json_get_string(preview, "reason"));
    doc_bool(card, "binds", json_get(preview, "digest"));
    doc_bool(card, "has_changed", json_get_bool(preview, "changed"));
    doc_bool(card, "was_cut", json_get(output, "cut"));
    doc_bool(card, "was_masked", json_get(output, "masked"));
    doc_bool(card, "lost_characters", describe_lost_characters(output));
    doc_bool(card, "printed", json_get_string(output, "stdout").len);
    request_output_put_diff(card, json_get_string(output, "stdout"));
    doc_string(card, "complaints", json_get_string(output, "stderr"));
}
