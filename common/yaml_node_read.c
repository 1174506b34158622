/* From libyaml's events, since its own loader takes duplicate keys, cycles and any depth. */
#include "common/io.h"
#include "common/yaml_node.h"

#include <yaml.h>

enum { MAX_DEPTH = 64 };
#define NO_BREAK_SPACE STR("\xC2\xA0")
#define MAX_FILE_BYTES (16 * MIB)

struct reader {
    yaml_parser_t parser;
    yaml_event_t event; /* the one being looked at */
    struct arena *arena;
    const char *file;
    struct str text;
    struct error *err;
};

static void reader_release(struct reader *r)
{
    yaml_event_delete(&r->event);
    yaml_parser_delete(&r->parser);
}

static struct node place_of(const struct reader *r, yaml_mark_t mark)
{
    return (struct node){.file = r->file, .line = mark.line + 1, .column = mark.column + 1};
}

static bool refuse(const struct reader *r, const char *why)
{
    const struct node place = place_of(r, r->event.start_mark);
    return node_fail(&place, r->err, "%s", why);
}

/* What pasting brings along, and libyaml's words do not name. It may be a line before the error. */
static const char *likely_fix(const struct reader *r)
{
    const size_t at = r->parser.problem_mark.line;
    struct str rest = r->text, line = {0}, before = {0};
    for (size_t number = 0; number <= at; number++) {
        before = line;
        str_cut(rest, '\n', &line, &rest);
    }
    if (str_starts(str_trim(line), STR("```")))
        return "remove the Markdown code fence";
    if (str_find(line, NO_BREAK_SPACE) < line.len || str_find(before, NO_BREAK_SPACE) < before.len)
        return "replace the no-break space (U+00A0) on this line or the one before with a space";
    if (str_has(line, '\t'))
        return "indent with spaces, not tabs";
    return "indent with spaces, and put text with special characters in single quotes";
}

static bool refuse_syntax(const struct reader *r)
{
    const yaml_parser_t *parser = &r->parser;
    if (parser->error == YAML_MEMORY_ERROR)
        return fail(r->err, ERR_RETRY, "out of memory");
    if (parser->error == YAML_READER_ERROR) { /* these come with a byte offset only */
        yaml_mark_t mark = {0};
        for (size_t i = 0; i < parser->problem_offset && i < r->text.len; i++) {
            mark.line += r->text.ptr[i] == '\n';
            mark.column = r->text.ptr[i] == '\n' ? 0 : mark.column + 1;
        }
        const struct node place = place_of(r, mark);
        return node_fail(&place, r->err, "%s; save the file as UTF-8 text", parser->problem);
    }
    const struct node place = place_of(r, parser->problem_mark);
    return node_fail(&place, r->err, "%s%s%s; %s", parser->problem, parser->context ? " " : "",
                     parser->context ? parser->context : "", likely_fix(r));
}

static bool advance(struct reader *r)
{
    yaml_event_delete(&r->event);
    return yaml_parser_parse(&r->parser, &r->event) || refuse_syntax(r);
}

static bool has_decoration(const yaml_event_t *event)
{
    switch (event->type) {
    case YAML_SCALAR_EVENT:
        return event->data.scalar.anchor || event->data.scalar.tag;
    case YAML_SEQUENCE_START_EVENT:
        return event->data.sequence_start.anchor || event->data.sequence_start.tag;
    case YAML_MAPPING_START_EVENT:
        return event->data.mapping_start.anchor || event->data.mapping_start.tag;
    default:
        return true; /* an alias */
    }
}

static bool read_scalar(const struct reader *r, struct node *node)
{
    const struct str text = {(const char *)r->event.data.scalar.value, r->event.data.scalar.length};
    if (str_has(text, '\0'))
        return refuse(r, "the text holds a NUL character");
    node->quoted = r->event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
    return arena_copy(r->arena, text, &node->text, r->err);
}

static bool check_key(const struct node *map, const struct node *key, struct error *err)
{
    if (key->kind != NODE_SCALAR)
        return node_fail(key, err, "a key must be plain text; put braces in single quotes");
    const struct node *earlier = node_get(map, key->text.ptr);
    if (earlier)
        return node_fail(key, err, "duplicate key \"%s\", first on line %zu; merge the two",
                         key->text.ptr, earlier->key->line);
    return true;
}

/* Reads the node that starts at the current event, and moves past it. */
// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static bool read_node(struct reader *r, int depth, struct node **out)
{
    if (has_decoration(&r->event))
        return refuse(r, "anchors, aliases and tags are not supported; put text that starts with "
                         "&, * or ! in single quotes");
    if (depth > MAX_DEPTH)
        return refuse(r, "this is nested too deeply");
    struct node *node = *out = ARENA_NEW(r->arena, struct node, 1, r->err);
    if (!node)
        return false;
    *node = place_of(r, r->event.start_mark);
    if (r->event.type == YAML_SCALAR_EVENT)
        return read_scalar(r, node) && advance(r);

    node->kind = r->event.type == YAML_MAPPING_START_EVENT ? NODE_MAP : NODE_LIST;
    if (!advance(r))
        return false;
    const struct node **link = &node->first;
    while (r->event.type != YAML_MAPPING_END_EVENT && r->event.type != YAML_SEQUENCE_END_EVENT) {
        struct node *key = NULL;
        struct node *child = NULL;
        if (node->kind == NODE_MAP &&
            !(read_node(r, depth + 1, &key) && check_key(node, key, r->err)))
            return false;
        if (!read_node(r, depth + 1, &child))
            return false;
        child->key = key;
        *link = child;
        link = &child->next;
        node->count++;
    }
    return advance(r);
}

bool node_parse(struct arena *arena, const char *name, struct str text, const struct node **out,
                struct error *err)
{
    struct str file = {0};
    if (!arena_copy(arena, str_from(name), &file, err))
        return false;
    CLEANUP(reader_release)
    struct reader r = {.arena = arena, .file = file.ptr, .text = text, .err = err};
    if (!yaml_parser_initialize(&r.parser))
        return fail(err, ERR_RETRY, "out of memory");
    yaml_parser_set_input_string(&r.parser, (const unsigned char *)(text.len ? text.ptr : ""),
                                 text.len);

    do {
        if (!advance(&r))
            return false;
    } while (r.event.type == YAML_STREAM_START_EVENT);
    if (r.event.type == YAML_STREAM_END_EVENT)
        return refuse(&r, "the file is empty");
    struct node *root = NULL;
    if (!advance(&r) || !read_node(&r, 0, &root) || !advance(&r))
        return false;
    if (r.event.type != YAML_STREAM_END_EVENT)
        return refuse(&r, "a second document starts here; remove the '---' and merge the two");
    *out = root;
    return true;
}

bool node_load(struct arena *arena, const char *path, const struct node **out, struct error *err)
{
    struct str text = {0};
    return io_read_file(arena, path, MAX_FILE_BYTES, &text, err) &&
           node_parse(arena, path, text, out, err);
}
