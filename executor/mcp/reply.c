#include "executor/mcp/reply.h"

#include "executor/filter/filter_json.h"
#include "executor/mcp/content.h"

#include <sys/param.h>

/* What a report has room for, beside its streams. More is kept by the warden. */
#define CONTENT_BYTES (512 * KIB)
#define STRUCTURED_BYTES (256 * KIB)
#define SCRATCH_BYTES (128 * MIB)

/* Some servers write null for none. */
static const struct json *structured_of(const struct json *result)
{
    const struct json *value = json_get(result, "structuredContent");
    return json_is(value, JSON_NULL) ? NULL : value;
}

static bool is_sound(const struct json *result)
{
    const struct json *content = json_get(result, "content"), *flag = json_get(result, "isError");
    JSON_EACH (block, content)
        if (!content_is_sound(block))
            return false;
    return (content ? content->type == JSON_ARRAY : structured_of(result) != NULL) &&
           (!flag || flag->type == JSON_BOOL || flag->type == JSON_NULL);
}

static bool are_equal(const struct json *a, const struct json *b)
{
    CLEANUP(buf_release) struct buf one = buf_with_limit(SCRATCH_BYTES);
    CLEANUP(buf_release) struct buf other = buf_with_limit(SCRATCH_BYTES);
    json_put_sorted(&one, NULL, a);
    json_put_sorted(&other, NULL, b);
    return one.state == BUF_OK && other.state == BUF_OK &&
           str_equal((struct str){one.ptr, one.len}, (struct str){other.ptr, other.len});
}

/* MCP advises servers to repeat it as text. SDKs wrap what is no object, as in {"result": 5}. */
static bool is_repeated_in(const struct json *structured, const struct json *blocks)
{
    const struct json *wrapped = structured->count == 1 ? structured->first : NULL;
    JSON_EACH (block, blocks) {
        CLEANUP(arena_release) struct arena arena = arena_with_limit(SCRATCH_BYTES);
        const struct str text = json_get_string(block, "text");
        const struct json *said = NULL;
        if (block != blocks->first && block->next) /* so that the time is linear */
            continue;
        if (text.len && wrapped && wrapped->type == JSON_STRING && str_equal(wrapped->text, text))
            return true;
        if (json_parse(&arena, text, JSON_MESSAGE_DEPTH, &said, &(struct error){0}) &&
            (are_equal(said, structured) || (wrapped && are_equal(said, wrapped))))
            return true;
    }
    return false;
}

/* Returns the JSON if the report has room for it, and else nothing. */
static struct str fit_or_keep(struct report *report, struct str name, struct str json, size_t room)
{
    if (json.len <= room)
        return json;
    kept_add(report->kept, (struct kept_part){.name = name, .bytes = json});
    return (struct str){0};
}

static bool capture_blocks(struct arena *arena, const struct json *blocks, struct report *report,
                           struct error *err)
{
    struct content content = {report, buf_with_limit(KEPT_PART_BYTES), report->streams[0].capacity};
    json_open(&content.blocks, NULL, '[');
    JSON_EACH (block, blocks) {
        content_add(&content, block);
        capture_add(&report->streams[0], str_from(block->next ? "\n" : ""));
    }
    json_close(&content.blocks, ']');
    struct str json = {0};
    const bool is_whole = arena_copy_buf(arena, &content.blocks, &json, err);
    buf_release(&content.blocks);
    if (is_whole && !str_is(json, "[]"))
        report->content = fit_or_keep(report, STR("content"), json, CONTENT_BYTES);
    return is_whole;
}

static bool capture_structured(struct arena *arena, const struct json *value,
                               const struct json *blocks, struct report *report, struct error *err)
{
    struct capture *printed = &report->streams[0];
    struct filtered_json filtered;
    if (!filter_json(report->filter, arena, value, &filtered, err))
        return false;
    report->others_altered |= filtered.altered;
    report->stdout_has_structured = !json_first(blocks) || is_repeated_in(value, blocks);
    if (!json_first(blocks))
        capture_add(printed, filtered.text);
    if (filtered.is_json) {
        report->structured = fit_or_keep(report, STR("structured"), filtered.text,
                                         MIN(printed->capacity, STRUCTURED_BYTES));
    } else if (json_first(blocks)) {
        capture_add(printed, STR("\n[structured content, which could not be passed on as JSON]\n"));
        capture_add(printed, filtered.text);
    }
    return true;
}

bool reply_capture(struct arena *arena, const struct exchange *call, struct report *report,
                   struct error *err)
{
    report->others_altered |= call->was_mended ? ALTERED_ENCODING : 0;
    if (call->error) {
        capture_add(&report->streams[0], json_get_string(call->error, "message"));
        report->failure = STR("The MCP server turned the call down; its words are in stdout.");
        return true;
    }
    if (!is_sound(call->result))
        return fail(err, ERR_INVALID, "sent a malformed result");
    const struct json *blocks = json_get(call->result, "content");
    const struct json *structured = structured_of(call->result);
    if (!capture_blocks(arena, blocks, report, err) ||
        (structured && !capture_structured(arena, structured, blocks, report, err)))
        return fail(err, err->kind, "sent a result that is too large once it is filtered");
    if (json_get_bool(call->result, "isError"))
        report->failure = STR("The tool reported an error; its words are in stdout.");
    return true;
}

void reply_put_tools(struct buf *out, struct filter *filter, struct client_tools tools)
{
    json_open(out, "tools", '[');
    for (size_t i = 0; i < tools.count; i++) {
        json_open(out, NULL, '{');
        json_put_text(out, "pin", tools.items[i].pin.text);
        json_put_key(out, STR("definition"));
        filter_json_put(filter, out, tools.items[i].definition);
        json_close(out, '}');
    }
    json_close(out, ']');
}
