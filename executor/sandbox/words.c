#include "executor/sandbox/words.h"

void words_put(struct buf *out, const char *line)
{
    for (struct str word, rest = str_from(line); rest.len;) {
        str_cut(rest, ' ', &word, &rest);
        json_put_string(out, NULL, word);
    }
}

void words_put_array(struct buf *out, const char *key, const char *line)
{
    json_open(out, key, '[');
    words_put(out, line);
    json_close(out, ']');
}

void words_begin_run(struct buf *out, const char *variables)
{
    buf_add_text(out, "{\"kind\":\"command\",\"steps\":[{\"when\":\"always\",\"pipeline\":[{");
    words_put_array(out, "env", variables);
    json_open(out, "words", '[');
}

bool words_end_run(struct buf *out, struct arena *arena, const struct json **run, struct error *err)
{
    struct str text;
    buf_add_text(out, "]}]}]}");
    return buf_finish(out, &text, err) && json_parse(arena, text, JSON_MESSAGE_DEPTH, run, err);
}
