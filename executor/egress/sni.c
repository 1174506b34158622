#include "executor/egress/sni.h"

#include <string.h>

enum { RECORD_HANDSHAKE = 22, CLIENT_HELLO = 1, EXTENSION_SERVER_NAME = 0, HOST_NAME = 0 };
enum { VERSION_BYTES = 2, RANDOM_BYTES = 32 };

/* These move `rest` past what they take, and are false if it is too short. */

static bool take_bytes(struct str *rest, size_t count, struct str *out)
{
    *out = str_slice(*rest, 0, count);
    *rest = str_skip(*rest, count);
    return out->len == count;
}

static bool take_number(struct str *rest, size_t width, size_t *out)
{
    struct str digits;
    if (!take_bytes(rest, width, &digits))
        return false;
    *out = 0;
    for (size_t i = 0; i < width; i++)
        *out = *out << 8 | (unsigned char)digits.ptr[i];
    return true;
}

static bool take_vector(struct str *rest, size_t width, struct str *out)
{
    size_t len = 0;
    return take_number(rest, width, &len) && take_bytes(rest, len, out);
}

static bool read_sole_name(struct str extension, char *name)
{
    struct str list, text;
    size_t type = 0;
    if (!take_vector(&extension, 2, &list) || extension.len || !take_number(&list, 1, &type) ||
        type != HOST_NAME || !take_vector(&list, 2, &text) || list.len ||
        !str_is_name(text, "-_.:", SNI_NAME_BYTES - 1))
        return false;
    memcpy(name, text.ptr, text.len);
    name[text.len] = '\0';
    return true;
}

static enum sni_verdict read_body(struct str body, char *name)
{
    struct str skipped, extensions = {0};
    /* The vectors: session id, cipher suites and compression methods. */
    if (!take_bytes(&body, VERSION_BYTES + RANDOM_BYTES, &skipped) ||
        !take_vector(&body, 1, &skipped) || !take_vector(&body, 2, &skipped) ||
        !take_vector(&body, 1, &skipped) || (body.len && !take_vector(&body, 2, &extensions)) ||
        body.len)
        return SNI_MALFORMED;

    enum sni_verdict verdict = SNI_NAMELESS;
    while (extensions.len) {
        size_t type = 0;
        struct str extension;
        if (!take_number(&extensions, 2, &type) || !take_vector(&extensions, 2, &extension))
            return SNI_MALFORMED;
        if (type != EXTENSION_SERVER_NAME)
            continue;
        if (verdict == SNI_NAMED || !read_sole_name(extension, name))
            return SNI_MALFORMED;
        verdict = SNI_NAMED;
    }
    return verdict;
}

enum sni_verdict sni_read(struct str bytes, char name[static SNI_NAME_BYTES])
{
    if (bytes.len && bytes.ptr[0] != RECORD_HANDSHAKE)
        return SNI_NOT_TLS;
    char joined[SNI_MAX_BYTES];
    size_t len = 0, type = 0;
    struct str rest = str_slice(bytes, 0, sizeof joined), version, fragment, body;
    while (take_number(&rest, 1, &type) && take_bytes(&rest, VERSION_BYTES, &version) &&
           take_vector(&rest, 2, &fragment)) {
        if (type != RECORD_HANDSHAKE || !fragment.len)
            return SNI_MALFORMED;
        memcpy(joined + len, fragment.ptr, fragment.len);
        len += fragment.len;
        struct str message = {joined, len};
        if (!str_take_byte(&message, CLIENT_HELLO))
            return SNI_MALFORMED;
        if (take_vector(&message, 3, &body))
            return message.len ? SNI_MALFORMED : read_body(body, name);
    }
    return bytes.len < SNI_MAX_BYTES ? SNI_INCOMPLETE : SNI_MALFORMED;
}
