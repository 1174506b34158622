#include "executor/staging/git_settings.h"

#include "common/regex.h"
#include "executor/staging/git_view.h"
#include "executor/system/beneath.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

static const struct regex *credential;

static void compile(void)
{
    static const char source[] =
        "(?im)(?<=http://|https://)[^/\\s]+@|(?<=://)[^/\\s:@]*:[^/\\s]+@|"
        "[?&][\\w-]*token=[^&\\s\"]*|"
        "(^[ \\t]*([\\w-]*(token|secret|password|api-?key)|(smtp)?pass)[ \\t]*=|"
        "\\b(extraheader[ \\t]*=|password[ \\t]*=|helper.*password=))(.*\\\\\\n)*.*";
    static struct arena arena;
    struct error ignored;
    arena = arena_with_limit(MIB);
    REQUIRE(regex_new(&arena, str_from(source), REGEX_MASK, &credential, &ignored));
}

/* The search needs UTF-8, and settings may be in any encoding. */
static bool as_ascii(struct str text, struct arena *arena, struct str *out, struct error *err)
{
    char *bytes = ARENA_NEW(arena, char, text.len + 1, err);
    for (size_t i = 0; bytes && i < text.len; i++)
        bytes[i] = (char)(text.ptr[i] & 0x80 ? 'x' : text.ptr[i]);
    *out = (struct str){bytes, text.len};
    return bytes != NULL;
}

static bool add_clean(struct str text, struct arena *arena, struct buf *clean, struct error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, compile);
    struct str ascii, found = {0};
    if (!as_ascii(text, arena, &ascii, err))
        return false;
    size_t at = 0;
    do {
        if (!regex_find_before(credential, ascii, at, ascii.len, &found, err))
            return false;
        const size_t end = found.ptr ? (size_t)(found.ptr - ascii.ptr) : text.len;
        buf_add(clean, str_slice(text, at, end));
        at = end + found.len;
    } while (found.ptr);
    return true;
}

/* A folder of git's data can have any name, but it has a HEAD. A job that writes directly can
 * delete that, so the line that git puts into every `config` counts too. */
static bool read_settings(struct str path, struct arena *arena, struct str *out, struct error *err)
{
    const struct str folder = git_path_parent(path), name = str_skip(path, folder.len + 1);
    CLEANUP(closep)
    const int real = beneath_root(folder.len ? git_path_join(folder, STR("")).text : "/", O_PATH);
    const struct git_view view = {.layer = -1, .real = real};
    struct stat status;
    CLEANUP(closep) const int file = real < 0 ? -1 : git_view_find(view, name, &status);
    if (file < 0)
        return errno == ENOENT || fail_errno(err, "cannot reach it");
    const bool is_certain = !str_is(name, "config") || git_view_type(view, STR("HEAD"));
    if (!S_ISREG(status.st_mode) ||
        (!is_certain && ((size_t)status.st_size > MIB || faccessat(real, "config", R_OK, 0) < 0)))
        return true;
    if (!git_view_read(view, name, MIB, arena, out, err))
        return false;
    if (!is_certain && str_find(*out, STR("repositoryformatversion")) == out->len)
        *out = (struct str){0};
    return true;
}

bool git_settings_is_name(struct str name)
{
    return str_is(name, "config") || str_is(name, "config.worktree");
}

bool git_settings_clean(struct str path, struct arena *arena, struct str *out, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(4 * MIB);
    CLEANUP(buf_release) struct buf clean = buf_with_limit(2 * MIB);
    struct str text = {0};
    *out = text;
    if (!read_settings(path, &scratch, &text, err) ||
        (text.len && !add_clean(text, &scratch, &clean, err)))
        return fail_context(err, "looking for credentials in %s", path.ptr);
    if (clean.len == text.len)
        return true;
    if (!arena_copy_buf(arena, &clean, out, err))
        return false;
    *out = str_from(out->ptr);
    return true;
}
