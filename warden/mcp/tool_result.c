#include "warden/mcp/tool_result.h"
#include "common/digest.h"
#include "warden/mcp/tool_content.h"
#include "warden/model/result.h"
#include "warden/policy/catalog.h"

#include <inttypes.h>

#define TEXT_BYTES (4 * RESULT_MAX_BYTES)

static void start_line(struct buf *text)
{
    if (text->len && text->ptr[text->len - 1] != '\n')
        buf_add_byte(text, '\n');
}

static void add_part(struct buf *text, const char *heading, struct str part)
{
    if (part.len == 0)
        return;
    start_line(text);
    buf_add_text(text, heading);
    buf_add(text, part);
}

static void add_file(struct buf *text, const struct json *file)
{
    const struct str problem = json_get_string(file, "problem");
    const bool is_text = json_get(file, "text");
    start_line(text);
    buf_printf(text, "[file %s%s%.*s]", file->key.ptr,
               is_text       ? ""
               : problem.len ? ": "
                             : ", in base64",
               STR_ARG(problem));
    add_part(text, "", json_get_string(file, is_text ? "text" : "base64"));
}

static void add_structured(struct buf *text, const struct json *value)
{
    add_part(text, "", STR("[structured]\n"));
    json_put_value(text, NULL, value);
}

static void add_output(struct buf *text, const struct json *output)
{
    add_part(text, "[message from] ", json_get_string(output, "from"));
    add_part(text, "", json_get_string(output, "stdout"));
    add_part(text, "[in base64]\n", json_get_string(output, "stdout_base64"));
    if (json_get(output, "structured") && !json_get_bool(output, "stdout_has_structured"))
        add_structured(text, json_get(output, "structured"));
    add_part(text, "[stderr]\n", json_get_string(output, "stderr"));
    JSON_EACH (file, json_get(output, "files"))
        add_file(text, file);
    JSON_EACH (refusal, json_get(output, "refused"))
        add_part(text, "[refused] ", refusal->text);
    if (json_get(output, "cut"))
        add_part(text, "", STR("[the output was cut]"));
    add_part(text, "[notice] ", json_get_string(output, "notice"));
}

static bool is_untrusted(const struct json *result)
{
    JSON_EACH (mark, json_get(result, "marks"))
        if (str_is(mark->text, "untrusted"))
            return true;
    return false;
}

/* The reason of a job that ran may quote its output, so it goes inside the label too. */
static bool add_result(struct buf *text, const struct json *result, struct error *err)
{
    const struct str status = json_get_string(result, "status");
    const struct json *printed = json_get(result, "printed");
    const struct json *output = printed ?: json_get(result, "output");
    CLEANUP(buf_release) struct buf body = buf_with_limit(TEXT_BYTES);
    if (str_is(status, "succeeded"))
        add_output(&body, output);
    if (body.len == 0) {
        buf_printf(&body, "%s: ", status.ptr);
        buf_add(&body, json_get_string(result, "reason"));
        if (str_is(status, "denied") && json_get(result, "rule"))
            buf_printf(&body, " [rule: %.*s]", STR_ARG(json_get_string(result, "rule")));
        add_output(&body, output);
    }
    struct str bytes = {0};
    if (!buf_finish(&body, &bytes, err))
        return false;
    if (is_untrusted(result) && (printed || str_is_among(status, "succeeded failed")))
        tool_content_add_labelled(text, bytes);
    else
        buf_add(text, bytes);
    return true;
}

static void add_advice(struct buf *text, const struct json *result)
{
    const struct str status = json_get_string(result, "status");
    const struct json *parameters = json_get(result, "parameters");
    if (str_is(status, "pending")) {
        buf_printf(text,
                   "\n%s To wait for its result, call " CATALOG_RESULT_TOOL
                   " with {\"request_id\": \"%s\"}.",
                   json_get(result, "stage") ? "It has not finished." : TOOL_RESULT_WAITS,
                   json_get_string(result, "request_id").ptr);
    } else if (json_get(result, "changed_to")) {
        buf_printf(text,
                   "\nDo not ask again. To get that result, call " CATALOG_RESULT_TOOL
                   " with {\"request_id\": \"%s\"}.",
                   json_get_string(json_get(result, "changed_to"), "request_id").ptr);
    } else if (str_is(status, "allowed") && parameters) {
        buf_add_text(text,
                     "\nNothing was run: this tool only gives permission, for these parameters:\n");
        json_put_value(text, NULL, parameters);
    }
}

static void add_way_to_read(struct buf *text, const struct json *result, struct str part,
                            int64_t offset)
{
    CLEANUP(buf_release) struct buf arguments = buf_with_limit(TEXT_BYTES);
    json_open(&arguments, NULL, '{');
    json_put_value(&arguments, "request_id", json_get(result, "request_id"));
    json_put_string(&arguments, "part", part);
    json_put_int(&arguments, "offset", offset);
    json_close(&arguments, '}');
    buf_add_text(text, " To read on, call " CATALOG_RESULT_TOOL " with ");
    buf_add(text, (struct str){arguments.ptr, arguments.len});
    buf_add_byte(text, '.');
}

/* These are our own words, so they stand outside the label. */
static void add_kept(struct buf *text, const struct tool_answer *answer)
{
    JSON_EACH (part, json_get(json_get(answer->result, "output"), "kept")) {
        int64_t size = 0, offset = 0;
        if (answer->content && str_is(part->key, "content"))
            continue;
        start_line(text);
        if (!json_get_int(part, "size", &size) || !json_get_int(part, "offset", &offset)) {
            buf_printf(text, "[%s was too long, and is not kept] %.*s", part->key.ptr,
                       STR_ARG(json_get_string(part, "problem")));
            continue;
        }
        buf_printf(text, "[%s is kept until %.*s: %s%" PRId64 " bytes]", part->key.ptr,
                   STR_ARG(json_get_string(part, "until")),
                   json_get_bool(part, "partial") ? "its first " : "", size);
        add_way_to_read(text, answer->result, part->key, offset);
    }
}

static void add_piece(struct buf *text, const struct json *result, const struct kept_read *read)
{
    CLEANUP(buf_release) struct buf base64 = buf_with_limit(TEXT_BYTES);
    if (read->is_binary)
        digest_add_base64(&base64, read->bytes);
    const struct str data = read->is_binary ? (struct str){base64.ptr, base64.len} : read->bytes;
    (is_untrusted(result) ? tool_content_add_labelled : buf_add)(text, data);
    buf_printf(text, "\n[bytes %" PRId64 " to %" PRId64 " of %" PRId64 "%s]", read->offset,
               read->offset + (int64_t)read->bytes.len, read->size,
               read->is_binary ? ", in base64" : "");
    if (kept_parts_next(read))
        add_way_to_read(text, result, read->part, kept_parts_next(read));
    else
        buf_add_text(text, read->is_partial ? " The rest was not kept." : " That is the end.");
    if (base64.state != BUF_OK)
        text->state = base64.state;
}

static bool add_text(struct buf *text, const struct tool_answer *answer, struct error *err)
{
    const struct kept_read *read = answer->read;
    if (!answer->result) {
        buf_add_text(text, "invalid: You have no request with this \"request_id\".");
    } else if (read && read->outcome != KEPT_FOUND) {
        buf_printf(text, "invalid: %.*s", STR_ARG(read->problem));
    } else if (read) {
        add_piece(text, answer->result, read);
    } else {
        if (!add_result(text, answer->result, err))
            return false;
        add_kept(text, answer);
        add_advice(text, answer->result);
    }
    return true;
}

/* For programs. With no text of the tool's, since some clients show all of an answer to a model. */
static void put_meta(struct doc out, const struct json *result)
{
    const struct doc meta = doc_object(doc_object(out, "_meta"), "warden/result");
    JSON_EACH (member, result)
        if (str_is_among(member->key, "request_id status stage retryable rule decided_by marks"))
            doc_value(meta, member->key.ptr, member);
}

bool tool_result_put(struct buf *out, const struct rpc *request, const struct tool_answer *answer,
                     struct error *err)
{
    CLEANUP(buf_release) struct buf text = buf_with_limit(TEXT_BYTES);
    struct str bytes = {0};
    if (!add_text(&text, answer, err) || !buf_finish(&text, &bytes, err))
        return false;

    const struct json *result = answer->result;
    const struct json *output = answer->read ? NULL : json_get(result, "output");
    const struct str status = json_get_string(result, "status");
    CLEANUP(doc_release) struct doc message = rpc_new_message();
    const struct doc reply = rpc_add_result(message, request);
    const struct doc content = doc_array(reply, "content");
    tool_content_put_text(content, bytes);
    if (answer->joined && !str_is(status, "pending"))
        tool_content_put_text(
            content, STR("This is the result of the same call that you made earlier, which "
                         "was not run a second time. Call once more for a new run."));
    tool_content_put_blocks(content, answer->content ?: json_get(output, "content"),
                            answer->revision, is_untrusted(result));
    if (json_get(output, "structured"))
        tool_content_put_structured(reply, json_get(output, "structured"), is_untrusted(result));
    doc_bool(reply, "isError",
             answer->read ? answer->read->outcome != KEPT_FOUND
                          : !str_is_among(status, "succeeded allowed pending"));
    if (result)
        put_meta(reply, result);
    doc_write(message, out);
    return true;
}
