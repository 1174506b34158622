#include "warden/web/template.h"
#include "common/embedded.h"
#include "common/text.h"
#include "warden/present/scripts.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { MAX_DEPTH = 32 };

struct scope {
    struct json_object *value;
    const struct scope *outer;
};

struct renderer {
    struct buf *out;
    const char *page;
    int depth;
    struct error *err;
};

enum style { STYLE_PLAIN, STYLE_LINE, STYLE_LINES, STYLE_AREA };
enum mark { MARK_NONE, MARK_HIDDEN, MARK_MIXED };

static const char *entity(uint32_t character)
{
    static const char *const entities[] = {
        ['&'] = "&amp;", ['<'] = "&lt;", ['>'] = "&gt;", ['"'] = "&quot;", ['\''] = "&#39;",
    };
    return character < ARRAY_LEN(entities) ? entities[character] : NULL;
}

static void change_mark(struct buf *out, enum mark *now, enum mark next)
{
    static const char *const tags[] = {
        [MARK_NONE] = "",
        [MARK_HIDDEN] = "<mark>",
        [MARK_MIXED] = "<mark class=\"mixed\" title=\"This name mixes scripts\">",
    };
    if (next != *now)
        buf_printf(out, "%s%s", *now == MARK_NONE ? "" : "</mark>", tags[next]);
    *now = next;
}

static void add_escaped(struct buf *out, struct str text, enum style style)
{
    const bool marks = style == STYLE_LINE || style == STYLE_LINES;
    enum mark mark = MARK_NONE;
    struct str mixed = marks ? scripts_find_mixed(text) : (struct str){0};
    while (text.len) {
        uint32_t c = 0;
        const size_t len = text_decode(text, &c);
        const struct str bytes = len ? str_slice(text, 0, len) : STR("\uFFFD");
        c = len ? c : 0xFFFD;
        const bool layout =
            (style == STYLE_LINES || style == STYLE_AREA) && (c == '\n' || c == '\t');
        const bool hidden = text_is_hidden(c) && !layout;
        if (mixed.len && text.ptr >= mixed.ptr + mixed.len)
            mixed = scripts_find_mixed(text);
        const bool is_foreign = mixed.len && text.ptr >= mixed.ptr && len > 1;
        if (marks)
            change_mark(out, &mark, hidden ? MARK_HIDDEN : is_foreign ? MARK_MIXED : MARK_NONE);
        if (hidden)
            text_add_visible(out, bytes, TEXT_ONE_LINE);
        else
            buf_add(out, entity(c) ? str_from(entity(c)) : bytes);
        text = str_skip(text, len ? len : 1);
    }
    change_mark(out, &mark, MARK_NONE);
}

static struct json_object *look_up(const struct scope *scope, struct str name)
{
    if (scope && str_is(name, "."))
        return scope->value;
    char key[64] = "";
    if (name.len && name.len < sizeof key)
        memcpy(key, name.ptr, name.len);
    struct json_object *found = NULL;
    for (; scope && !found; scope = scope->outer)
        found = json_object_object_get(scope->value, key);
    return found;
}

static bool is_set(const struct json_object *value)
{
    if (json_object_is_type(value, json_type_array))
        return json_object_array_length(value) > 0;
    if (json_object_is_type(value, json_type_object))
        return json_object_object_length(value) > 0;
    return json_object_get_boolean(value); /* false for 0 and "" too */
}

static bool add_value(const struct renderer *r, struct str tag, const struct scope *scope)
{
    enum style style = STYLE_PLAIN;
    struct str word = {0}, name = {0};
    if (!str_cut(tag, ' ', &word, &name))
        name = word;
    else if (str_is(word, "line") || str_is(word, "lines"))
        style = str_is(word, "line") ? STYLE_LINE : STYLE_LINES;
    else if (str_is(word, "area"))
        style = STYLE_AREA;
    else
        return fail(r->err, ERR_INTERNAL, "unknown tag {{%.*s}}", STR_ARG(tag));
    struct json_object *value = look_up(scope, name);
    if (json_object_is_type(value, json_type_int))
        buf_printf(r->out, "%" PRId64, json_object_get_int64(value));
    else if (json_object_is_type(value, json_type_string))
        add_escaped(
            r->out,
            (struct str){json_object_get_string(value), (size_t)json_object_get_string_len(value)},
            style);
    return true;
}

/* Moves the text before `mark` from *rest to *before, and drops the mark. */
static bool take_until(struct str *rest, const char mark[static 2], struct str *before)
{
    const char *found = rest->len ? memmem(rest->ptr, rest->len, mark, 2) : NULL;
    *before = str_slice(*rest, 0, found ? (size_t)(found - rest->ptr) : rest->len);
    *rest = str_skip(*rest, before->len + 2);
    return found;
}

static bool render(struct renderer *r, struct str *rest, struct str section,
                   const struct scope *scope);

// NOLINTNEXTLINE(misc-no-recursion): render() stops at MAX_DEPTH
static bool add_section(struct renderer *r, struct str *rest, struct str tag,
                        const struct scope *scope)
{
    const struct str name = str_skip(tag, 1), start = *rest;
    struct json_object *value = look_up(scope, name);
    if (tag.ptr[0] == '^')
        return render(r, rest, name, is_set(value) ? NULL : scope);
    if (!is_set(value))
        return render(r, rest, name, NULL);
    if (!json_object_is_type(value, json_type_array))
        return render(r, rest, name, &(struct scope){value, scope});
    for (size_t i = 0; i < json_object_array_length(value); i++) {
        *rest = start;
        if (!render(r, rest, name, &(struct scope){json_object_array_get_idx(value, i), scope}))
            return false;
    }
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): render() stops at MAX_DEPTH
static bool add_file(struct renderer *r, struct str name, const struct scope *scope)
{
    char path[128];
    name = name.len ? name : str_from(r->page);
    snprintf(path, sizeof path, "warden/web/pages/%.*s.html", STR_ARG(name));
    struct str source = embedded_find(str_from(path));
    if (!source.ptr)
        return fail(r->err, ERR_INTERNAL, "there is no template %s", path);
    return render(r, &source, (struct str){0}, scope) || fail_context(r->err, "%s", path);
}

/* Up to the end of `section`, or of the file if that is empty. With no scope it only skips. */
// NOLINTNEXTLINE(misc-no-recursion): it stops at MAX_DEPTH
static bool render(struct renderer *r, struct str *rest, struct str section,
                   const struct scope *scope)
{
    if (++r->depth > MAX_DEPTH)
        return fail(r->err, ERR_INTERNAL, "templates are nested too deeply");
    struct str text = {0}, tag = {0}, closed = {0};
    for (bool ok = true; !closed.ptr;) {
        const bool more = take_until(rest, "{{", &text);
        if (scope)
            buf_add(r->out, text);
        if (!more)
            break;
        if (!take_until(rest, "}}", &tag) || tag.len == 0)
            return fail(r->err, ERR_INTERNAL, "a tag is empty or has no end");
        if (tag.ptr[0] == '/')
            closed = str_skip(tag, 1);
        else if (tag.ptr[0] == '#' || tag.ptr[0] == '^')
            ok = add_section(r, rest, tag, scope);
        else if (tag.ptr[0] == '>')
            ok = !scope || add_file(r, str_skip(tag, 1), scope);
        else
            ok = add_value(r, tag, scope);
        if (!ok)
            return false;
    }
    r->depth--;
    return str_equal(closed, section) ||
           fail(r->err, ERR_INTERNAL, "the section \"%.*s\" ends as \"%.*s\"", STR_ARG(section),
                STR_ARG(closed));
}

bool template_render(struct buf *out, struct str source, const char *page, struct json_object *data,
                     struct error *err)
{
    struct renderer r = {.out = out, .page = page, .err = err};
    return render(&r, &source, (struct str){0}, &(struct scope){data, NULL});
}
