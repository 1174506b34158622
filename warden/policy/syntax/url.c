#include "warden/policy/syntax/url.h"

#include "common/host.h"
#include "common/text.h"
#include "common/urlencode.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { SCHEME_MAX_BYTES = 32, ESCAPE_BYTES = 3 };

static const struct {
    const char *scheme;
    int64_t port;
} default_ports[] = {
    {"https", 443}, {"http", 80}, {"wss", 443}, {"ws", 80},
    {"ftp", 21},    {"ssh", 22},  {"sftp", 22}, {"git", 9418},
};

/* Room that is known to be enough. */
struct room {
    char *ptr;
    size_t len;
};

static bool is_one_of(unsigned char byte, const char *bytes)
{
    return byte != '\0' && strchr(bytes, byte);
}

/* Takes what stands before the first of `stops`. */
static struct str take_until(struct str *rest, const char *stops)
{
    size_t len = 0;
    while (len < rest->len && !is_one_of((unsigned char)rest->ptr[len], stops))
        len++;
    const struct str taken = str_slice(*rest, 0, len);
    *rest = str_skip(*rest, len);
    return taken;
}

static bool check_characters(struct str text, struct error *err)
{
    if (text_has_control(text) || str_has(text, ' '))
        return fail(err, ERR_INVALID,
                    "must not have a space or a control character; write a space as %%20");
    if (str_has(text, '\\'))
        return fail(err, ERR_INVALID, "must not have a backslash");
    return true;
}

bool url_parse_scheme(struct arena *arena, struct str text, struct str *out, struct error *err)
{
    if (!str_is_name(text, "+-.", SCHEME_MAX_BYTES) || !isalpha((unsigned char)text.ptr[0]))
        return fail(err, ERR_INVALID, "must have a scheme like https");
    char *scheme = ARENA_NEW(arena, char, text.len + 1, err);
    if (!scheme)
        return false;
    for (size_t i = 0; i < text.len; i++)
        scheme[i] = (char)tolower((unsigned char)text.ptr[i]);
    *out = (struct str){scheme, text.len};
    return true;
}

static bool decode_escape(struct str text, unsigned char *byte, struct error *err)
{
    const int decoded = url_escaped_byte(text);
    if (decoded < 0)
        return fail(err, ERR_INVALID, "has a %% that starts no escape; write it as %%25");
    *byte = (unsigned char)decoded;
    if (*byte == '/' || *byte == '\\')
        return fail(err, ERR_INVALID, "must not have an encoded slash or backslash in its path");
    if (iscntrl(*byte))
        return fail(err, ERR_INVALID, "must not have an encoded control character in its path");
    return true;
}

/* Adds "/" and the segment to both readings. */
static bool add_segment(struct room *exact, struct room *loose, struct str segment,
                        struct error *err)
{
    bool in_parameters = false;
    exact->ptr[exact->len++] = loose->ptr[loose->len++] = '/';
    while (segment.len > 0) {
        unsigned char byte = (unsigned char)segment.ptr[0];
        const bool escaped = byte == '%';
        if (escaped && !decode_escape(segment, &byte, err))
            return false;
        segment = str_skip(segment, escaped ? ESCAPE_BYTES : 1);

        if (isalnum(byte) || is_one_of(byte, escaped ? "-._~" : "-._~!$&'()*+,;=:@"))
            exact->ptr[exact->len++] = (char)byte;
        else
            exact->len += (size_t)snprintf(exact->ptr + exact->len, 4, "%%%02X", byte);
        in_parameters = in_parameters || byte == ';';
        if (!in_parameters)
            loose->ptr[loose->len++] = (char)byte;
    }
    return true;
}

static struct str last_segment(const struct room *path)
{
    const char *slash = memrchr(path->ptr, '/', path->len);
    return slash ? (struct str){slash, (size_t)(path->ptr + path->len - slash)} : (struct str){0};
}

/* Takes the last segment off both readings. */
static void drop_segment(struct room *exact, struct room *loose)
{
    exact->len -= last_segment(exact).len;
    loose->len -= last_segment(loose).len;
}

static bool is_dots(struct str segment)
{
    return str_is(segment, "/.") || str_is(segment, "/..");
}

/* Acts on a last segment of "." or "..", and says whether there was one. */
static bool resolve_dots(struct room *exact, struct room *loose, bool *resolved, struct error *err)
{
    const struct str segment = last_segment(exact);
    *resolved = is_dots(segment);
    if (!*resolved)
        return !is_dots(last_segment(loose)) ||
               fail(err, ERR_INVALID, "must not have \";\" after a dot segment");
    drop_segment(exact, loose);
    if (str_is(segment, "/."))
        return true;
    /* Servers that merge slashes would climb one folder further than the others. */
    if (str_is(last_segment(loose), "/"))
        return fail(err, ERR_INVALID, "must not have \"..\" after an empty segment");
    drop_segment(exact, loose);
    return true;
}

static struct str without_empty_segments(struct room *path)
{
    size_t len = 0;
    for (size_t i = 0; i < path->len; i++)
        if (path->ptr[i] != '/' || (i + 1 < path->len && path->ptr[i + 1] != '/'))
            path->ptr[len++] = path->ptr[i];
    return len > 0 ? (struct str){path->ptr, len} : STR("/");
}

bool url_parse_path(struct arena *arena, struct str text, struct url_path *out, struct error *err)
{
    if (!str_starts(text, STR("/")) || str_has(text, '?') || str_has(text, '#'))
        return fail(err, ERR_INVALID, "must start with \"/\", and have no query or fragment");
    struct room exact = {ARENA_NEW(arena, char, (text.len * ESCAPE_BYTES) + 1, err), 0};
    struct room loose = {ARENA_NEW(arena, char, text.len + 1, err), 0};
    if (!exact.ptr || !loose.ptr || !check_characters(text, err))
        return false;

    bool ends_in_dots = false;
    struct str rest = str_skip(text, 1);
    for (bool more = true; more;) {
        struct str segment;
        more = str_cut(rest, '/', &segment, &rest);
        if (!add_segment(&exact, &loose, segment, err) ||
            !resolve_dots(&exact, &loose, &ends_in_dots, err))
            return false;
    }
    if (ends_in_dots)
        exact.ptr[exact.len++] = '/';
    *out = (struct url_path){{exact.ptr, exact.len}, without_empty_segments(&loose)};
    return true;
}

static int64_t default_port(struct str scheme)
{
    for (size_t i = 0; i < ARRAY_LEN(default_ports); i++)
        if (str_is(scheme, default_ports[i].scheme))
            return default_ports[i].port;
    return 0;
}

static bool parse_authority(struct arena *arena, struct str authority, struct url *url,
                            struct error *err)
{
    if (str_has(authority, '@'))
        return fail(err, ERR_INVALID, "must not have user info (the part before \"@\")");
    struct str rest = authority;
    if (str_starts(rest, STR("[")))
        take_until(&rest, "]");
    take_until(&rest, ":");
    if (!host_parse(arena, str_slice(authority, 0, authority.len - rest.len), &url->host, err))
        return false;

    const struct str port = str_skip(rest, 1);
    url->port = default_port(url->scheme);
    if (port.len > 0 && (!str_to_int(port, &url->port) || url->port < 1 || url->port > UINT16_MAX))
        return fail(err, ERR_INVALID, "must have a port from 1 to 65535");
    url->has_default_port = url->port == default_port(url->scheme);
    return true;
}

bool url_parse(struct arena *arena, struct str text, struct url *out, struct error *err)
{
    *out = (struct url){0};
    if (!check_characters(text, err))
        return false;
    struct str rest = text;
    const struct str scheme = take_until(&rest, ":/?#");
    if (!str_starts(rest, STR("://")))
        return fail(err, ERR_INVALID, "must start with a scheme and a host, as in https://host/");
    rest = str_skip(rest, 3);
    const struct str authority = take_until(&rest, "/?#");
    const struct str path = take_until(&rest, "?#");
    if (!url_parse_scheme(arena, scheme, &out->scheme, err) ||
        !parse_authority(arena, authority, out, err) ||
        !url_parse_path(arena, path.len > 0 ? path : STR("/"), &out->path, err))
        return false;

    char port[24] = "";
    if (!out->has_default_port)
        snprintf(port, sizeof port, ":%" PRId64, out->port);
    if (!arena_printf(arena, &out->text, err, "%.*s://%.*s%s%.*s%.*s", STR_ARG(out->scheme),
                      STR_ARG(out->host), port, STR_ARG(out->path.exact), STR_ARG(rest)))
        return false;
    rest = out->text;
    out->resource = take_until(&rest, "#");
    return true;
}
