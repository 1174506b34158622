#include "executor/egress/door.h"

#include "common/door.h"
#include "common/text.h"
#include "common/urlencode.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PATH_BYTES = 8 * KIB, MAX_DECODINGS = 3 };

/* Some servers take the host, the path or the method from these. */
#define OVERRIDES                                                                   \
    "Forwarded X-Forwarded-Host X-Host X-Original-URL X-Rewrite-URL X-HTTP-Method " \
    "X-Method-Override "                                                            \
    "X-HTTP-Method-Override"

/* Where APIs look for a credential. One of the job's there could win over the door's. */
#define CREDENTIAL_HEADERS                                                               \
    "Authorization X-Api-Key Api-Key Apikey X-Goog-Api-Key X-Auth-Token X-Access-Token " \
    "X-Amz-Security-Token X-Vault-Token Private-Token Ocp-Apim-Subscription-Key"
#define CREDENTIAL_PARAMETERS "api_key apikey access_token private_token subscription-key"

static void wipe(void *buf)
{
    buf_wipe(buf);
}

bool door_open(struct arena *arena, const struct network_door *spec, const struct secrets *secrets,
               struct door *out, struct error *err)
{
    *out = (struct door){.spec = spec, .credential = buf_with_limit(HTTP_MESSAGE_HEAD_BYTES)};
    if (spec->ca.len && access(spec->ca.ptr, R_OK) < 0)
        return fail_errno(err, "cannot read its `ca`, %s", spec->ca.ptr);
    if (!spec->auth)
        return true;
    struct str line;
    if (!arena_own(arena, wipe, &out->credential, err) ||
        !secrets_add_header(secrets, spec->auth, spec->target.host, &out->credential, err) ||
        !buf_finish(&out->credential, &line, err))
        return false;
    if (json_get(spec->auth, "user"))
        out->secrets[out->secret_count++] = str_from(strrchr(line.ptr, ' ') + 1);
    struct str value;
    if (!secrets_for_host(secrets, json_get_string(spec->auth, "secret"), spec->target.host, &value,
                          err))
        return false;
    out->secrets[out->secret_count++] = str_trim(value);
    return true;
}

static bool takes_method(const struct network_door *spec, const char *method)
{
    bool listed = !spec->methods;
    JSON_EACH (item, spec->methods)
        listed |= str_is(item->text, method);
    return listed && str_is_among(str_from(method), DOOR_METHODS);
}

/* For a path that cannot climb. */
static bool takes_path(const struct network_door *spec, struct str path)
{
    bool listed = !spec->paths;
    JSON_EACH (item, spec->paths)
        listed |= item->type == JSON_STRING && str_starts(path, item->text) &&
                  (path.len == item->text.len || path.ptr[item->text.len] == '/');
    return listed;
}

/* In place. Returns the new length. */
static size_t decode(char *text, size_t len)
{
    len = url_decode_into(text, (struct str){text, len}, URL_PATH);
    for (size_t i = 0; i < len; i++)
        if (text[i] == '\\')
            text[i] = '/';
    return len;
}

/* As the most forgiving server reads it: decoded over and over, with \ for / and without ";x". */
static bool may_climb(struct str path)
{
    char text[PATH_BYTES];
    if (path.len > sizeof text)
        return true;
    memcpy(text, path.ptr, path.len);
    struct str rest = {text, path.len}, segment;
    for (size_t i = 0; i < MAX_DECODINGS; i++)
        rest.len = decode(text, rest.len);
    if (decode(text, rest.len) != rest.len || !text_is_utf8(rest) || text_has_control(rest) ||
        str_starts(rest, STR("//")))
        return true;
    while (rest.len) {
        str_cut(rest, '/', &segment, &rest);
        segment = str_trim(segment);
        if (str_starts(segment, STR("..")) &&
            (segment.len == 2 || str_has(STR(";?# "), segment.ptr[2])))
            return true;
    }
    return false;
}

/* `pair` is a query's NAME=VALUE. `room` has to hold it. */
static bool is_credential(const struct door *door, struct str pair, char *room)
{
    memcpy(room, pair.ptr, pair.len);
    const struct str plain = {room, decode(room, pair.len)};
    const struct str name = str_slice(plain, 0, str_find(plain, STR("=")));
    return str_find(plain, STR(DOOR_PLACEHOLDER)) < plain.len ||
           str_find(pair, STR(DOOR_PLACEHOLDER)) < pair.len || /* "%ad" would hide its start */
           (door->spec->auth && http_message_name_among(name, CREDENTIAL_PARAMETERS));
}

/* All else in the query keeps its bytes. */
static bool drop_credentials(struct arena *arena, const struct door *door, struct str *target,
                             struct error *err)
{
    struct str path, pair, rest;
    if (!str_cut(*target, '?', &path, &rest) || !rest.len)
        return true;
    CLEANUP(buf_release) struct buf kept = buf_with_limit(HTTP_MESSAGE_HEAD_BYTES);
    char *room = ARENA_NEW(arena, char, rest.len, err);
    if (!room)
        return false;
    buf_add(&kept, path);
    for (bool more = true; more;) {
        more = str_cut(rest, '&', &pair, &rest);
        if (pair.len && is_credential(door, pair, room))
            continue;
        buf_add_byte(&kept, kept.len == path.len ? '?' : '&');
        buf_add(&kept, pair);
    }
    return arena_copy_buf(arena, &kept, target, err);
}

bool door_admit(struct arena *arena, const struct door *door, const char *method, struct str target,
                struct forward_plan *out, struct error *err)
{
    struct str path, query;
    str_cut(target, '?', &path, &query);
    if (!takes_method(door->spec, method))
        return fail(err, ERR_INVALID, "the method %s is not granted", method);
    if (!str_starts(path, STR("/")))
        return fail(err, ERR_INVALID, "it is no proxy, and takes only paths that start with /");
    if (may_climb(path))
        return fail(err, ERR_INVALID, "the path could lead out of what is granted");
    if (!takes_path(door->spec, path))
        return fail(err, ERR_INVALID, "the path is not granted");
    *out = (struct forward_plan){.authority = door->spec->authority,
                                 .base = door->spec->path,
                                 .target = target,
                                 .credential = {door->credential.ptr, door->credential.len},
                                 .secrets = {door->secrets, door->secret_count},
                                 .dropped = door->spec->auth ? OVERRIDES " " CREDENTIAL_HEADERS
                                                             : OVERRIDES,
                                 .placeholder = STR(DOOR_PLACEHOLDER)};
    return drop_credentials(arena, door, &out->target, err);
}
