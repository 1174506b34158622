#include "executor/mcp/content.h"

#include "executor/filter/filter_json.h"

#define BLOB_BYTES (16 * MIB)
enum { MEDIA_TYPE_BYTES = 128 };

/* Of an embedded resource they are one level down. */
static const struct json *members_of(const struct json *block)
{
    return str_is(json_get_string(block, "type"), "resource") ? json_get(block, "resource") : block;
}

/* The member that has its bytes, in base64; or NULL. */
static const char *bytes_key(const struct json *block)
{
    const struct str type = json_get_string(block, "type");
    if (str_is_among(type, "image audio"))
        return "data";
    return str_is(type, "resource") && json_get_string(members_of(block), "blob").ptr ? "blob"
                                                                                      : NULL;
}

/* The member that a block of its kind cannot do without; NULL for a kind that we do not know. */
static const char *main_key(const struct json *block)
{
    const struct str type = json_get_string(block, "type");
    return bytes_key(block)
               ?: str_is_among(type, "text resource") ? "text"
              : str_is(type, "resource_link")         ? "uri"
                                                      : NULL;
}

bool content_is_sound(const struct json *block)
{
    const char *key = main_key(block);
    return json_get_string(block, "type").len &&
           (!key || json_get_string(members_of(block), key).ptr);
}

static void put_filtered(struct content *content, const struct json *member)
{
    json_put_key(&content->blocks, member->key);
    content->report->others_altered |=
        filter_json_put(content->report->filter, &content->blocks, member);
}

static bool is_passed_on(const struct json *member)
{
    return member->type == JSON_STRING
               ? str_is_among(member->key, "uri mimeType name title description lastModified")
               : member->type == JSON_NUMBER && str_is_among(member->key, "size priority");
}

static void put_described(struct content *content, const struct json *object)
{
    JSON_EACH (member, object)
        if (is_passed_on(member))
            put_filtered(content, member);
}

static void put_annotations(struct content *content, const struct json *annotations)
{
    struct buf *out = &content->blocks;
    if (!json_is(annotations, JSON_OBJECT))
        return;
    json_open(out, "annotations", '{');
    put_described(content, annotations);
    if (json_is(json_get(annotations, "audience"), JSON_ARRAY)) {
        json_open(out, "audience", '[');
        JSON_EACH (role, json_get(annotations, "audience"))
            if (str_is_among(role->text, "user assistant"))
                json_put_string(out, NULL, role->text);
        json_close(out, ']');
    }
    json_close(out, '}');
}

/* `base64` is the zeroed str for a block that has no bytes. */
static void put_block(struct content *content, const struct json *block, struct str base64)
{
    struct buf *out = &content->blocks;
    const struct json *members = members_of(block);
    json_open(out, NULL, '{');
    json_put_string(out, "type", json_get_string(block, "type"));
    if (members != block)
        json_open(out, "resource", '{');
    put_described(content, members);
    if (base64.ptr)
        json_put_string(out, bytes_key(block), base64);
    else if (members != block)
        put_filtered(content, json_get(members, "text"));
    if (members != block)
        json_close(out, '}');
    put_annotations(content, json_get(block, "annotations"));
    json_close(out, '}');
}

/* Some encoders leave the padding out. */
static bool decode(struct str text, struct buf *bytes)
{
    CLEANUP(buf_release) struct buf padded = buf_with_limit(BLOB_BYTES);
    const size_t blanks =
        str_count(text, STR(" ")) + str_count(text, STR("\r")) + str_count(text, STR("\n"));
    buf_add(&padded, text);
    buf_add(&padded, str_slice(STR("==="), 0, (4 - (text.len - blanks) % 4) % 4));
    return buf_finish(&padded, &text, &(struct error){0}) && digest_decode_base64(text, bytes);
}

/* Returns why it is left out, or NULL. A secret may itself be base64, so both forms are checked. */
static const char *put_bytes(struct content *content, const struct json *block, size_t *size)
{
    struct filter *filter = content->report->filter;
    CLEANUP(buf_wipe) struct buf decoded = buf_with_limit(BLOB_BYTES);
    CLEANUP(buf_wipe) struct buf encoded = buf_with_limit(BLOB_BYTES);
    struct str bytes, base64;
    struct error ignored;
    if (!decode(json_get_string(members_of(block), bytes_key(block)), &decoded) ||
        !buf_finish(&decoded, &bytes, &ignored))
        return "it is not valid base64";
    digest_add_base64(&encoded, bytes);
    if (!buf_finish(&encoded, &base64, &ignored))
        return "there was no memory for it";
    if (!filter_passes(filter, bytes) || !filter_passes(filter, base64))
        return "it holds a secret";
    put_block(content, block, base64.len ? base64 : STR(""));
    *size = bytes.len;
    return NULL;
}

static void add_bytes(struct content *content, const struct json *block)
{
    size_t size = 0;
    const char *problem = put_bytes(content, block, &size);
    const struct str media = json_get_string(members_of(block), "mimeType");
    CLEANUP(buf_release) struct buf note = buf_with_limit(KIB);
    buf_printf(&note, "[%s", json_get_string(block, "type").ptr);
    if (str_is_name(media, "/+-._", MEDIA_TYPE_BYTES))
        buf_printf(&note, " %s", media.ptr);
    if (problem)
        buf_printf(&note, ", left out: %s]", problem);
    else
        buf_printf(&note, ", %zu bytes]", size);
    capture_add(&content->report->streams[0], (struct str){note.ptr, note.len});
}

void content_add(struct content *content, const struct json *block)
{
    struct capture *printed = &content->report->streams[0];
    const struct str type = json_get_string(block, "type");
    if (!main_key(block)) {
        capture_add(printed, STR("[content of a kind that warden does not know was left out]"));
        return;
    }
    if (bytes_key(block)) {
        add_bytes(content, block);
        return;
    }
    const struct str text = json_get_string(members_of(block), main_key(block));
    capture_add(printed, text);
    /* A longer text is in stdout alone, which is cut and kept like any output. */
    if (!str_is(type, "text") && text.len <= content->text_room) {
        content->text_room -= text.len;
        put_block(content, block, (struct str){0});
    }
}
