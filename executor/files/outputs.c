#include "executor/files/outputs.h"

#include "common/digest.h"
#include "common/io.h"
#include "common/text.h"
#include "executor/system/path_fd.h"

#include <errno.h>

/* What a name and its problem can take, so that each can be told whatever came before it. */
#define NAMING_BYTES (2 * KIB)

struct room {
    size_t bytes, json_bytes;
};

static bool is_text(struct str bytes)
{
    for (size_t i = 0; i < bytes.len; i++) {
        const unsigned char byte = (unsigned char)bytes.ptr[i];
        if (byte < ' ' && byte != '\t' && byte != '\n' && byte != '\r' && byte != '\033')
            return false;
    }
    return text_is_utf8(bytes);
}

/* False if it has to be withheld. */
static bool encode(struct str bytes, struct filter *filter, struct buf *member, unsigned *altered)
{
    if (is_text(bytes)) {
        *altered = filter_put_string(filter, member, "text", bytes);
        altered_put(member, "altered", *altered);
        return true;
    }
    buf_add_text(member, "\"base64\":\"");
    digest_add_base64(member, bytes);
    buf_add_byte(member, '"');
    return filter_passes(filter, bytes);
}

/* Returns the problem that the report gives for it. */
static const char *keep(const char *name, struct str bytes, struct filter *filter,
                        struct kept *kept)
{
    CLEANUP(buf_release) struct buf part_name = buf_with_limit(NAMING_BYTES);
    CLEANUP(buf_release) struct buf text = buf_with_limit(8 * KEPT_PART_BYTES);
    struct kept_part part = {.bytes = bytes, .is_binary = !is_text(bytes)};
    struct error ignored;
    if (!kept->keeper)
        return "too_large";
    if (part.is_binary && !filter_passes(filter, bytes))
        return "withheld";
    if (!part.is_binary)
        filter_text(filter, bytes, &text);
    buf_printf(&part_name, "file:%s", name);
    if (buf_finish(&part_name, &part.name, &ignored) &&
        (part.is_binary || buf_finish(&text, &part.bytes, &ignored)))
        kept_add(kept, part);
    return "too_large";
}

/* Returns the problem, or NULL once the content is written. */
static const char *put_file(int work, const char *name, struct filter *filter, struct kept *kept,
                            struct room *room, unsigned *any_altered, struct buf *out)
{
    struct stat status;
    CLEANUP(closep) const int handle = path_fd_find(work, name, &status);
    if (handle < 0 && (errno == ENOENT || errno == ENOTDIR))
        return "missing";
    if (handle < 0)
        return errno == ELOOP ? "not_a_file" : "unreadable";
    if (!S_ISREG(status.st_mode))
        return "not_a_file";
    json_put_int(out, "size", status.st_size);
    const size_t most = kept->keeper ? KEPT_PART_BYTES : room->bytes;
    if ((uint64_t)status.st_size > most)
        return "too_large";

    CLEANUP(closep) const int fd = path_fd_unlock(handle, &status) ? path_fd_open(handle) : -1;
    CLEANUP(buf_release) struct buf content = buf_with_limit(most);
    CLEANUP(buf_release) struct buf member = buf_with_limit(room->json_bytes);
    struct str bytes, json;
    struct error ignored;
    if (fd < 0 || !io_read_all(fd, &content, &ignored) || !buf_finish(&content, &bytes, &ignored))
        return "unreadable";
    if (bytes.len > room->bytes)
        return keep(name, bytes, filter, kept);
    unsigned altered = 0;
    if (!encode(bytes, filter, &member, &altered))
        return "withheld";
    if (!buf_finish(&member, &json, &ignored))
        return keep(name, bytes, filter, kept);
    json_put_raw(out, NULL, json);
    *any_altered |= altered;
    room->bytes -= bytes.len;
    room->json_bytes -= json.len;
    return NULL;
}

unsigned outputs_collect(int work, const struct json *names, struct filter *filter,
                         struct kept *kept, struct buf *out)
{
    struct room room = {OUTPUTS_BYTES, OUTPUTS_JSON_BYTES - OUTPUTS_MAX * NAMING_BYTES};
    unsigned altered = 0;
    json_open(out, NULL, '{');
    JSON_EACH (name, names) {
        json_open(out, name->text.ptr, '{');
        const char *problem = put_file(work, name->text.ptr, filter, kept, &room, &altered, out);
        if (problem)
            json_put_text(out, "problem", problem);
        json_close(out, '}');
    }
    json_close(out, '}');
    return altered;
}
