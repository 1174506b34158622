#include "executor/filter/altered.h"

#include "executor/filter/filter.h"

static const struct {
    enum altered way;
    const char *name, *phrase;
} ways[] = {
    {ALTERED_MASKED, "masked", "secrets were replaced with " FILTER_MASK},
    {ALTERED_CONTROLS, "controls", "control characters were removed"},
    {ALTERED_ENCODING, "encoding", "bytes that are not UTF-8 text became U+FFFD"},
    {ALTERED_CUT, "cut", "the middle was cut out, so read a large file in ranges"},
    {ALTERED_PARTIAL, "partial", NULL},
};

void altered_put(struct buf *out, const char *key, unsigned altered)
{
    if (!altered)
        return;
    json_open(out, key, '[');
    for (size_t i = 0; i < ARRAY_LEN(ways); i++)
        if (altered & ways[i].way)
            json_put_text(out, NULL, ways[i].name);
    json_close(out, ']');
}

void altered_add_phrases(struct buf *out, unsigned altered)
{
    const size_t start = out->len;
    for (size_t i = 0; i < ARRAY_LEN(ways); i++)
        if ((altered & ways[i].way) && ways[i].phrase)
            buf_printf(out, "%s%s", out->len > start ? "; " : "", ways[i].phrase);
}
