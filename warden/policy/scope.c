#include "warden/policy/scope.h"

#include "warden/policy/syntax/path.h"

#include <ctype.h>

#define AGENT STR("${agent}")
#define SESSION STR("${session}")
#define WORKDIR STR("${workdir}")
#define WORK STR("/work")

const struct scope scope_example = {.agent = STR_INIT("example"), .session = STR_INIT("example")};

struct scope scope_of(struct str agent, const struct request *request)
{
    return (struct scope){agent, request->session_id, request->caller};
}

struct str scope_workdir(const struct scope *scope)
{
    return scope->caller.workdir.len ? scope->caller.workdir : WORK;
}

struct str scope_cwd(const struct scope *scope)
{
    return scope->caller.cwd.len ? scope->caller.cwd : WORK;
}

bool scope_is_named(struct str text)
{
    return str_find(text, AGENT) < text.len || str_find(text, SESSION) < text.len ||
           str_find(text, WORKDIR) < text.len;
}

bool scope_lacks(const struct scope *scope, struct str text)
{
    return scope->session.len == 0 && str_find(text, SESSION) < text.len;
}

static void add_workdir(struct buf *out, struct str workdir, struct str rest, bool quoted)
{
    if (str_is(workdir, "/") && str_starts(rest, STR("/")))
        return;
    for (size_t i = 0; i < workdir.len; i++) {
        if (quoted && (ispunct((unsigned char)workdir.ptr[i]) || workdir.ptr[i] == ' '))
            buf_add_byte(out, '\\');
        buf_add_byte(out, workdir.ptr[i]);
    }
}

static bool take(struct str *text, struct str name)
{
    const bool starts = str_starts(*text, name);
    if (starts)
        *text = str_skip(*text, name.len);
    return starts;
}

static bool fill(struct arena *arena, const struct scope *scope, struct str text, bool quoted,
                 struct str *out, struct error *err)
{
    size_t at = str_find(text, STR("${"));
    if (at == text.len) {
        *out = text;
        return true;
    }
    if (scope_lacks(scope, text))
        return fail(err, ERR_INVALID, "depends on the session, so the request needs a session_id");

    CLEANUP(buf_release) struct buf filled = buf_with_limit(MIB);
    for (; at < text.len; at = str_find(text, STR("${"))) {
        buf_add(&filled, str_slice(text, 0, at));
        text = str_skip(text, at);
        if (take(&text, AGENT))
            buf_add(&filled, scope->agent);
        else if (take(&text, SESSION))
            buf_add(&filled, scope->session);
        else if (take(&text, WORKDIR))
            add_workdir(&filled, scope_workdir(scope), text, quoted);
        else
            return fail(err, ERR_INVALID, "can name only ${session}, ${agent} and ${workdir}");
    }
    buf_add(&filled, text);
    return arena_copy_buf(arena, &filled, out, err);
}

bool scope_fill(struct arena *arena, const struct scope *scope, struct str text, struct str *out,
                struct error *err)
{
    return fill(arena, scope, text, false, out, err);
}

bool scope_fill_regex(struct arena *arena, const struct scope *scope, struct str text,
                      struct str *out, struct error *err)
{
    return fill(arena, scope, text, true, out, err);
}

bool scope_fold(struct arena *arena, struct str base, struct str text, struct str *out,
                struct error *err)
{
    const struct str later = str_skip(text, 1);
    if (str_find(later, WORKDIR) < later.len)
        return fail(err, ERR_INVALID, "can have ${workdir} only at its start");
    const bool has_workdir = str_starts(text, WORKDIR);
    if (!path_fold(arena, has_workdir ? STR("/") : base, text, out, err))
        return false;
    *out = str_skip(*out, has_workdir); /* it brings its own slash */
    return true;
}

bool scope_fill_path(struct arena *arena, const struct scope *scope, struct str text,
                     struct str *out, struct error *err)
{
    return scope_fill(arena, scope, text, &text, err) &&
           path_fold(arena, (struct str){0}, text, out, err);
}
