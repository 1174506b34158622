#include "warden/policy/command/shell.h"

#include "warden/policy/command/parser.h"

#include <string.h>

bool shell_parse(struct arena *arena, struct str text, struct script *out, struct error *err)
{
    *out = (struct script){0};
    if (str_has(text, '\0'))
        return fail(err, ERR_INVALID, "the command holds a NUL character");

    struct parser p = {.arena = arena, .script = out, .err = err};
    if (!grammar_script(&p, text))
        return false;
    if (out->count == 0 && !out->opaque)
        return fail(err, ERR_INVALID, "the command is empty");
    return true;
}

bool shell_is_builtin(struct str name)
{
    return str_is_among(name,
                        ". : alias bg bind break builtin caller chdir command compgen "
                        "complete compopt continue coproc declare dirs disown enable eval exec "
                        "exit export fc fg getopts hash history jobs let local logout mapfile "
                        "popd pushd read readarray readonly return set shift shopt source "
                        "suspend times trap type typeset ulimit umask unalias unset wait");
}

void shell_add_quoted(struct buf *out, struct str text)
{
    const char *reserved = "case do done elif else esac fi for function if in select then time "
                           "until while";
    const bool assigns = str_has(text, '=') && !str_starts(text, STR("-"));
    if (str_is_name(text, "_-+./:,@%=", text.len) && !assigns && !str_is_among(text, reserved)) {
        buf_add(out, text);
        return;
    }
    buf_add_byte(out, '\'');
    for (size_t i = 0; i < text.len; i++) {
        if (text.ptr[i] == '\'')
            buf_add_text(out, "'\\''");
        else
            buf_add_byte(out, text.ptr[i]);
    }
    buf_add_byte(out, '\'');
}

struct str shell_take_variable(struct str *rest)
{
    struct str after = *rest;
    const bool is_braced = str_take_byte(&after, '{');
    size_t len = 0;
    while (len < after.len && parser_is_name_byte(after.ptr[len]))
        len++;
    const struct str name = str_slice(after, 0, len);
    after = str_skip(after, len);
    if (is_braced && !str_take_byte(&after, '}'))
        return STR("");
    *rest = after;
    return name;
}

const struct exec_context *shell_find_loop(const struct exec_context *context, struct str name)
{
    for (; name.len > 0 && context && context->is_compound; context = context->outer)
        if (str_equal(context->loop_name, name))
            return context;
    return NULL;
}

struct str word_base_name(struct str text)
{
    const char *slash = text.len > 0 ? memrchr(text.ptr, '/', text.len) : NULL;
    return slash ? str_skip(text, (size_t)(slash - text.ptr) + 1) : text;
}

bool words_add(struct arena *arena, struct words *words, struct word word, struct error *err)
{
    struct word *slot = ARENA_PUSH(arena, words->items, words->count, err);
    if (!slot)
        return false;
    *slot = word;
    return true;
}
