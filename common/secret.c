#include "common/secret.h"

#include "common/host.h"
#include "common/io.h"
#include "common/json.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NAME_MAX_BYTES = 128 };

bool secret_is_name(struct str text)
{
    return str_is_name(text, "_.-", NAME_MAX_BYTES);
}

bool secret_is_variable(struct str text)
{
    return str_is_name(text, "_", NAME_MAX_BYTES) && !str_take_digits(&text).len;
}

static bool load_hosts(struct arena *arena, const struct node *node, struct secret *secret,
                       struct error *err)
{
    secret->any_host = !node;
    struct str_list given = {0};
    if (!node_texts(arena, node, &given, err))
        return false;
    struct str *hosts = ARENA_NEW(arena, struct str, given.count, err);
    for (size_t i = 0; hosts && i < given.count; i++)
        if (!host_parse_pattern(arena, given.items[i], &hosts[i], err))
            return node_fail(node, err, "the host \"%.*s\" %s", STR_ARG(given.items[i]), err->text);
    secret->hosts = (struct str_list){hosts, given.count};
    return hosts != NULL;
}

static bool load_path(struct arena *arena, const struct node *node, struct str *out,
                      struct error *err)
{
    if (!node_text(node, out, err))
        return false;
    if (!out->len)
        return node_fail(node, err, "the path is empty; name the file that holds the secret");
    if (!io_beside(arena, node->file, *out, out, err))
        return false;
    if (str_starts(*out, STR("/")))
        return true;
    CLEANUP(freep) char *here = getcwd(NULL, 0);
    return here ? arena_printf(arena, out, err, "%s/%s", here, out->ptr)
                : fail_errno(err, "cannot find the working directory");
}

static bool load_one(struct arena *arena, const struct node *map, struct secret *out,
                     struct error *err)
{
    out->name = map->key->text;
    if (!secret_is_name(out->name))
        return node_fail(map->key, err, "a secret's name is 1 to %d of A-Za-z0-9_.-",
                         NAME_MAX_BYTES);
    if (map->kind == NODE_MAP && !node_expect_keys(map, "env file hosts hand_to_jobs", err))
        return false;
    const struct node *env = node_get(map, "env"), *file = node_get(map, "file");
    if (!env == !file)
        return node_fail(map, err,
                         "a secret says where its value is: write {env: VARIABLE} or {file: PATH}");
    if (env && !secret_is_variable(env->text))
        return node_fail(env, err, "env takes the name of a variable, like API_KEY, without a $");
    return node_text(env, &out->variable, err) &&
           (!file || load_path(arena, file, &out->file, err)) &&
           load_hosts(arena, node_get(map, "hosts"), out, err) &&
           node_bool(node_get(map, "hand_to_jobs"), &out->hand_to_jobs, err);
}

bool secret_list_load(struct arena *arena, const struct node *map, struct secret_list *out,
                      struct error *err)
{
    *out = (struct secret_list){0};
    if (!map)
        return true;
    if (!node_expect(map, NODE_MAP, err))
        return false;
    struct secret *items = ARENA_NEW(arena, struct secret, map->count, err);
    if (!items)
        return false;
    out->items = items;
    NODE_EACH (node, map)
        if (!load_one(arena, node, &items[out->count++], err))
            return false;
    return true;
}

bool secret_list_text(struct arena *arena, struct secret_list list, struct str *out,
                      struct error *err)
{
    CLEANUP(buf_release) struct buf json = buf_with_limit(120 * KIB); /* execve() takes 128 */
    json_open(&json, NULL, '{');
    for (size_t i = 0; i < list.count; i++) {
        const struct secret *secret = &list.items[i];
        json_open(&json, secret->name.ptr, '{');
        json_put_optional(&json, "env", secret->variable);
        json_put_optional(&json, "file", secret->file);
        if (!secret->any_host)
            json_put_strings(&json, "hosts", secret->hosts);
        json_put_bool(&json, "hand_to_jobs", secret->hand_to_jobs);
        json_close(&json, '}');
    }
    json_close(&json, '}');
    return arena_copy_buf(arena, &json, out, err) || fail_context(err, "the list of secrets");
}

const struct secret *secret_find(struct secret_list list, struct str name)
{
    for (size_t i = 0; i < list.count; i++)
        if (str_equal(list.items[i].name, name))
            return &list.items[i];
    return NULL;
}

bool secret_may_go_to(const struct secret *secret, struct str host)
{
    for (size_t i = 0; i < secret->hosts.count; i++)
        if (host_matches(secret->hosts.items[i], host))
            return true;
    return secret->any_host;
}

static bool read_file(const char *path, struct buf *out, struct error *err)
{
    CLEANUP(closep) const int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno(err, "cannot open %s", path);
    if (!S_ISREG(status.st_mode))
        return fail(err, ERR_INVALID, "%s is not a regular file", path);
    /* Take all the room first, so that growing leaves no copy behind. */
    buf_extend(out, out->limit);
    buf_clear(out);
    return io_read_all(fd, out, err) || fail_context(err, "%s", path);
}

static bool find_value(const struct secret *secret, struct buf *room, struct str *value,
                       struct error *err)
{
    if (secret->file.len)
        return read_file(secret->file.ptr, room, err) && buf_finish(room, value, err);
    *value = str_from(getenv(secret->variable.ptr));
    return value->ptr || fail(err, ERR_INVALID, "the variable %s is not set", secret->variable.ptr);
}

static bool tidy_value(const char *source, struct str *value, struct error *err)
{
    if (str_starts(*value, STR("\xEF\xBB\xBF")))
        *value = str_skip(*value, 3);
    while (str_ends(*value, STR("\n")) || str_ends(*value, STR("\r")))
        value->len--;
    size_t len = 0; /* the filter goes by these alone */
    for (size_t i = 0; i < value->len; i++)
        len += (unsigned char)value->ptr[i] > ' ' && value->ptr[i] != 0x7F;
    if (!len)
        return fail(err, ERR_INVALID, "%s is empty", source);
    if (str_has(*value, '\0'))
        return fail(err, ERR_INVALID, "%s has a NUL byte; save it as UTF-8 text", source);
    if (len < SECRET_MIN_BYTES)
        return fail(err, ERR_INVALID,
                    "%s has fewer than %d characters, too few to be masked in output", source,
                    SECRET_MIN_BYTES);
    return value->len <= SECRET_MAX_BYTES ||
           fail(err, ERR_INVALID, "%s has more than %d bytes", source, SECRET_MAX_BYTES);
}

static void wipe_text(void *text)
{
    explicit_bzero(text, strlen(text));
}

bool secret_read(struct arena *arena, const struct secret *secret, struct str *value,
                 struct error *err)
{
    CLEANUP(buf_wipe) struct buf room = buf_with_limit(SECRET_MAX_BYTES);
    struct str found;
    if (!find_value(secret, &room, &found, err) ||
        !tidy_value(secret->file.len ? secret->file.ptr : secret->variable.ptr, &found, err))
        return fail(err, ERR_INVALID, "the secret \"%s\": %s", secret->name.ptr, err->text);
    return arena_copy(arena, found, value, err) &&
           arena_own(arena, wipe_text, (void *)value->ptr, err);
}

bool secret_of_password(struct arena *arena, const char *name, struct str value, struct str *out,
                        struct error *err)
{
    if (!str_starts(value, STR("file:")))
        return arena_copy(arena, value, out, err);
    struct secret secret = {.name = str_from(name)};
    if (!str_starts(value, STR("file:/")))
        return fail(err, ERR_INVALID, "%s: the path after file: has to be absolute", name);
    return arena_copy(arena, str_skip(value, STR("file:").len), &secret.file, err) &&
           secret_read(arena, &secret, out, err);
}

bool secret_of_setting(struct arena *arena, const char *name, struct str value, struct str *out,
                       struct error *err)
{
    if (!secret_of_password(arena, name, value, &value, err))
        return false;
    const struct str trimmed = str_trim(value);
    for (size_t i = 0; i < trimmed.len; i++)
        if (trimmed.ptr[i] <= ' ' || trimmed.ptr[i] > '~')
            return fail(err, ERR_INVALID, "%s has a space or a character that is not ASCII", name);
    return (trimmed.len || !value.len || fail(err, ERR_INVALID, "%s is blank", name)) &&
           arena_copy(arena, trimmed, out, err);
}
