#include "warden/web/preview_card.h"
#include "warden/present/describe.h"

/* Only the lines of a hunk count as changes, or a list in YAML would look deleted. */
static const char *kind_of(struct str line, bool *in_hunk)
{
    if (str_starts(line, STR("@@ "))) {
        *in_hunk = true;
        return "hunk";
    }
    *in_hunk = *in_hunk && line.len && str_has(STR("+- \\"), line.ptr[0]);
    if (*in_hunk && line.ptr[0] == '+')
        return "added";
    return *in_hunk && line.ptr[0] == '-' ? "removed" : "same";
}

/* A stretch is as many lines as are of one kind. */
static void put_stretches(struct buf *data, struct str text)
{
    json_open(data, "stretches", '[');
    const char *kind = NULL;
    bool in_hunk = false;
    size_t from = 0;
    for (struct str rest = text, line; from < text.len;) {
        const size_t at = text.len - rest.len;
        str_cut(rest, '\n', &line, &rest);
        const char *next = at < text.len ? kind_of(line, &in_hunk) : NULL;
        if (kind && !str_equal(str_from(kind), str_from(next))) {
            json_open(data, NULL, '{');
            json_put_text(data, "kind", kind);
            json_put_string(data, "text", str_slice(text, from, at));
            json_close(data, '}');
            from = at;
        }
        kind = next;
    }
    json_close(data, ']');
}

void preview_card_put(struct buf *data, const struct json *preview)
{
    const struct json *action = json_get(preview, "action"), *output = json_get(preview, "output");
    if (!preview)
        return;
    int64_t exit_code = 0;
    const bool succeeded = json_get_int(output, "exit_code", &exit_code) && exit_code == 0 &&
                           !json_get(output, "limit");
    json_open(data, "preview_card", '{');
    json_put_bool(data, "ran", output);
    json_put_string(data, "why_missing", json_get_string(preview, "missing"));
    json_put_string(data, "by_tool", json_get_string(action, "tool"));
    json_put_string(data, "brief", json_get_string(preview, "summary"));
    json_put_string(data, "trouble", succeeded ? STR("") : json_get_string(preview, "reason"));
    json_put_bool(data, "binds", json_get(preview, "digest"));
    json_put_bool(data, "has_changed", json_get_bool(preview, "changed"));
    json_put_bool(data, "was_cut", json_get(output, "cut"));
    json_put_bool(data, "was_masked", json_get(output, "masked"));
    json_put_bool(data, "lost_characters", describe_lost_characters(output));
    json_put_bool(data, "printed", json_get_string(output, "stdout").len);
    put_stretches(data, json_get_string(output, "stdout"));
    json_put_string(data, "complaints", json_get_string(output, "stderr"));
    json_close(data, '}');
}
