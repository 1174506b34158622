#include "warden/policy/scope.h"

#include "warden/policy/syntax/path.h"

#define AGENT STR("${agent}")
#define SESSION STR("${session}")

const struct scope scope_example = {STR_INIT("example"), STR_INIT("example")};

bool scope_is_named(struct str text)
{
    return str_find(text, AGENT) < text.len || str_find(text, SESSION) < text.len;
}

bool scope_lacks(const struct scope *scope, struct str text)
{
    return scope->session.len == 0 && str_find(text, SESSION) < text.len;
}

bool scope_fill(struct arena *arena, const struct scope *scope, struct str text, struct str *out,
                struct error *err)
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
        const bool is_agent = str_starts(text, AGENT);
        if (!is_agent && !str_starts(text, SESSION))
            return fail(err, ERR_INVALID, "can name only ${session} and ${agent}");
        buf_add(&filled, is_agent ? scope->agent : scope->session);
        text = str_skip(text, is_agent ? AGENT.len : SESSION.len);
    }
    buf_add(&filled, text);
    return arena_copy_buf(arena, &filled, out, err);
}

bool scope_fill_path(struct arena *arena, const struct scope *scope, struct str text,
                     struct str *out, struct error *err)
{
    return scope_fill(arena, scope, text, &text, err) &&
           path_fold(arena, (struct str){0}, text, out, err);
}
