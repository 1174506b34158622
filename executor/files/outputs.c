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

/* Returns the problem, or NULL once the content is written. */
static const char *put_file(int work, const char *name, struct filter *filter, struct room *room,
                            unsigned *any_altered, struct buf *out)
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
    if ((uint64_t)status.st_size > room->bytes)
        return "too_large";

    CLEANUP(closep) const int fd = path_fd_unlock(handle, &status) ? path_fd_open(handle) : -1;
    CLEANUP(buf_release) struct buf content = buf_with_limit(room->bytes);
    CLEANUP(buf_release) struct buf member = buf_with_limit(room->json_bytes);
    struct str bytes, json;
    struct error ignored;
    if (fd < 0 || !io_read_all(fd, &content, &ignored) || !buf_finish(&content, &bytes, &ignored))
        return "unreadable";
    unsigned altered = 0;
    if (!encode(bytes, filter, &member, &altered))
        return "withheld";
    if (!buf_finish(&member, &json, &ignored))
        return "too_large";
    json_put_raw(out, NULL, json);
    *any_altered |= altered;
    room->bytes -= bytes.len;
    room->json_bytes -= json.len;
    return NULL;
}

unsigned outputs_collect(int work, const struct json *names, struct filter *filter, struct buf *out)
{
    struct room room = {OUTPUTS_BYTES, OUTPUTS_JSON_BYTES - OUTPUTS_MAX * NAMING_BYTES};
    unsigned altered = 0;
    json_open(out, NULL, '{');
    JSON_EACH (name, names) {
        json_open(out, name->text.ptr, '{');
        const char *problem = put_file(work, name->text.ptr, filter, &room, &altered, out);
        if (problem)
            json_put_text(out, "problem", problem);
        json_close(out, '}');
    }
    json_close(out, '}');
    return altered;
}
