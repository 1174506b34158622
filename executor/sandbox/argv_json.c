#include "executor/sandbox/argv_json.h"

void argv_json_put(struct buf *out, const char *line)
{
    for (struct str word, rest = str_from(line); rest.len;) {
        str_cut(rest, ' ', &word, &rest);
        json_put_string(out, NULL, word);
    }
}

void argv_json_put_array(struct buf *out, const char *key, const char *line)
{
    json_open(out, key, '[');
    argv_json_put(out, line);
    json_close(out, ']');
}

void argv_json_begin_run(struct buf *out, const char *variables)
{
    buf_add_text(out, "{\"kind\":\"command\",\"steps\":[{\"when\":\"always\",\"pipeline\":[{");
    argv_json_put_array(out, "env", variables);
    json_open(out, "words", '[');
}

bool argv_json_end_run(struct buf *out, struct arena *arena, const struct json **run,
                       struct error *err)
{
    struct str text;
    buf_add_text(out, "]}]}]}");
    return buf_finish(out, &text, err) && json_parse(arena, text, JSON_MESSAGE_DEPTH, run, err);
}
