#include "warden/cli/request_file.h"

#include "common/io.h"

#include <string.h>

#define FILE_MAX_BYTES (1024 * MIB)
#define BYTE_ORDER_MARK STR("\xEF\xBB\xBF")

/* Follows brackets and strings, to find where a value ends. Whether it is JSON shows later. */
struct nesting {
    int64_t depth;
    bool in_string, escaped;
};

static void follow(struct nesting *n, char c)
{
    if (n->in_string) {
        n->in_string = c != '\n' && (n->escaped || c != '"');
        n->escaped = n->in_string && !n->escaped && c == '\\';
    } else {
        n->in_string = c == '"';
        n->depth += (c == '{' || c == '[') - (c == '}' || c == ']');
    }
}

/* Whether the bracket that the text starts with is closed by its last byte. */
static bool is_one_value(struct str text)
{
    struct nesting nesting = {0};
    size_t len = 0;
    while (len < text.len && (len == 0 || nesting.depth > 0))
        follow(&nesting, text.ptr[len++]);
    return len > 1 && len == text.len && nesting.depth == 0;
}

/* What is between the brackets of an array. False for anything else. */
static bool open_array(struct str text, struct str *items)
{
    if (!str_starts(text, STR("[")) || !str_ends(text, STR("]")) || !is_one_value(text))
        return false;
    *items = str_trim(str_slice(text, 1, text.len - 1));
    return true;
}

static void take_item(struct request_file *file)
{
    struct nesting nesting = {0};
    size_t len = 0;
    while (len < file->items.len &&
           (nesting.depth > 0 || nesting.in_string || file->items.ptr[len] != ','))
        follow(&nesting, file->items.ptr[len++]);
    buf_add(&file->line, str_trim(str_slice(file->items, 0, len)));
    file->items = str_trim(str_skip(file->items, len + 1));
}

/* Up to where its bracket closes, or a line starts that is no part of such a layout. */
static void read_spread(struct request_file *file, struct str first_line)
{
    const char *goes_on = first_line.ptr[0] == '[' ? " \t\r\n\"{}]," : " \t\r\n\"}";
    struct nesting nesting = {.depth = (int64_t)first_line.len};
    buf_clear(&file->spread);
    buf_printf(&file->spread, "%.*s\n", STR_ARG(first_line));
    for (int c = 0, last = '\n'; (c = getc_unlocked(file->lines)) != EOF; last = c) {
        if (last == '\n' && !str_has(str_from(goes_on), (char)c)) {
            (void)ungetc(c, file->lines);
            break;
        }
        buf_add_byte(&file->spread, (char)c);
        follow(&nesting, (char)c);
        if (c == '\n' && nesting.depth <= 0)
            break;
    }
    buf_clear(&file->line);
    struct error ignored;
    struct str text;
    if (!buf_finish(&file->spread, &text, &ignored))
        file->line.state = file->spread.state;
    else if (!open_array(str_trim(text), &file->items))
        buf_add(&file->line, str_trim(text));
}

static bool is_utf16(struct str text)
{
    return str_starts(text, STR("\xFF\xFE")) || str_starts(text, STR("\xFE\xFF"));
}

bool request_file_open(const char *path, struct request_file *out, struct error *err)
{
    *out = (struct request_file){
        .name = "standard input",
        .line = buf_with_limit(REQUEST_MAX_BYTES),
        .spread = buf_with_limit(FILE_MAX_BYTES),
        .arena = arena_with_limit(2 * FILE_MAX_BYTES),
    };
    if (!path || strcmp(path, "-") == 0) {
        out->lines = stdin;
        return true;
    }
    out->name = path;
    struct str text;
    if (!io_read_file(&out->arena, path, FILE_MAX_BYTES, &text, err))
        return false;
    out->is_utf16 = is_utf16(text);
    if (out->is_utf16)
        return request_file_finish(out, err);
    if (str_starts(text, BYTE_ORDER_MARK))
        text = str_skip(text, BYTE_ORDER_MARK.len);
    text = str_trim(text);
    if (text.len == 0 || open_array(text, &out->items))
        return true;
    if (is_one_value(text)) {
        out->items = text;
        return true;
    }
    out->lines = fmemopen((void *)text.ptr, text.len, "r");
    return out->lines || fail_errno(err, "cannot read %s", path);
}

void request_file_close(struct request_file *file)
{
    if (file->lines && file->lines != stdin)
        fclose(file->lines);
    buf_release(&file->line);
    buf_release(&file->spread);
    arena_release(&file->arena);
}

static bool read_line(struct request_file *file)
{
    if (!file->lines || !io_next_line(file->lines, &file->line) || ferror(file->lines))
        return false;
    struct error ignored;
    struct str line = {0};
    if (!buf_finish(&file->line, &line, &ignored))
        return true;
    file->is_utf16 = !file->has_begun && is_utf16(line);
    file->has_begun = true;
    if (str_is_among(str_trim(line), "{ [ [{"))
        read_spread(file, str_trim(line));
    return !file->is_utf16;
}

bool request_file_next(struct request_file *file)
{
    buf_clear(&file->line);
    while (file->items.len == 0) { /* again only after an empty array */
        if (!read_line(file))
            return false;
        if (file->line.len > 0 || file->line.state != BUF_OK)
            return true;
    }
    take_item(file);
    return true;
}

/* What files bring along that the JSON reader's words do not name, or NULL. */
static const char *likely_fix(struct str body)
{
    struct str items;
    if (open_array(body, &items))
        return "give an array as a file of its own, or pass it through jq -c '.[]'";
    if (str_starts(body, STR("```")))
        return "remove the Markdown code fence";
    if (str_starts(body, STR("//")) || str_starts(body, STR("#")))
        return "JSON has no comments";
    if (str_find(body, STR("}\r{")) < body.len)
        return "end lines with LF or CRLF, not with CR alone";
    return NULL;
}

bool request_file_parse(struct request_file *file, struct arena *arena, struct request *out,
                        struct error *err)
{
    *out = (struct request){0};
    if (file->line.state == BUF_OVER_LIMIT)
        return fail(err, ERR_INVALID, "the request is over %zu KiB; send less at a time",
                    REQUEST_MAX_BYTES / KIB);
    struct str body;
    if (!buf_finish(&file->line, &body, err))
        return false;
    if (request_parse(arena, body, out, err))
        return true;
    const char *fix = likely_fix(str_trim(body));
    return fix && fail(err, err->kind, "%s; %s", err->text, fix);
}

bool request_file_finish(const struct request_file *file, struct error *err)
{
    if (file->is_utf16)
        return fail(err, ERR_INVALID, "%s is in UTF-16; save it as UTF-8", file->name);
    return !file->lines || !ferror(file->lines) || fail_errno(err, "cannot read %s", file->name);
}
