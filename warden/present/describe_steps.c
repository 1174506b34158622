#include "warden/present/describe_steps.h"

#include <inttypes.h>

static size_t has(const struct json *object, const char *key)
{
    return json_get(object, key) != NULL;
}

static void add_word(struct buf *out, struct str word, bool is_program)
{
    /* A bare A=1 in the program's place would read as a variable. */
    if (str_is_name(word, is_program ? "_-./:,@%+" : "_-./:,@%+=", SIZE_MAX)) {
        buf_add(out, word);
        return;
    }
    buf_add_byte(out, '\'');
    for (size_t i = 0; i < word.len; i++)
        buf_add(out, word.ptr[i] == '\'' ? STR("'\\''") : str_slice(word, i, i + 1));
    buf_add_byte(out, '\'');
}

static bool is_strings(const struct json *list)
{
    JSON_EACH (item, list)
        if (item->type != JSON_STRING)
            return false;
    return !list || list->type == JSON_ARRAY;
}

static bool add_redirect(struct buf *out, const struct json *redirect)
{
    const struct str mode = json_get_string(redirect, "mode");
    const struct str path = json_get_string(redirect, "path");
    int64_t fd = 0, from = 0;
    if (redirect->count != 3 || !json_get_int(redirect, "fd", &fd))
        return false;
    if (str_is(mode, "copy") && json_get_int(redirect, "from", &from)) {
        buf_printf(out, " %" PRId64 ">&%" PRId64, fd, from);
        return true;
    }
    const bool reads = str_is(mode, "read"), appends = str_is(mode, "append");
    if (!path.ptr || !(reads || appends || str_is(mode, "write")))
        return false;
    buf_add_byte(out, ' ');
    if (fd != (reads ? 0 : 1))
        buf_printf(out, "%" PRId64, fd);
    buf_add_text(out, reads ? "< " : appends ? ">> " : "> ");
    add_word(out, path, false);
    return true;
}

static bool add_simple_command(struct buf *out, const struct json *command)
{
    const struct json *env = json_get(command, "env"), *words = json_get(command, "words");
    if (!words || !is_strings(env) || !is_strings(words))
        return false;
    JSON_EACH (setting, env) {
        struct str name = {0}, value = {0};
        if (!str_cut(setting->text, '=', &name, &value) || !str_is_name(name, "_", SIZE_MAX))
            return false;
        buf_printf(out, "%.*s=", STR_ARG(name));
        add_word(out, value, false);
        buf_add_byte(out, ' ');
    }
    JSON_EACH (word, words) {
        add_word(out, word->text, word == words->first);
        buf_add_text(out, word->next ? " " : "");
    }
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): json_parse() has capped the depth
static bool add_element(struct buf *out, const struct json *element)
{
    const struct json *steps = json_get(element, "steps");
    const struct json *redirects = json_get(element, "redirects");
    const size_t known = 1 + has(element, "redirects") + (steps ? 0 : has(element, "env"));
    if (element->count != known || (redirects && redirects->type != JSON_ARRAY))
        return false;

    buf_add_text(out, steps ? "( " : "");
    if (!(steps ? describe_steps(out, steps) : add_simple_command(out, element)))
        return false;
    buf_add_text(out, steps ? " )" : "");
    JSON_EACH (redirect, redirects)
        if (!add_redirect(out, redirect))
            return false;
    return true;
}

static const char *joint_before(const struct json *step, bool is_first)
{
    const struct str when = json_get_string(step, "when");
    if (str_is(when, "always"))
        return is_first ? "" : "; ";
    if (is_first)
        return NULL;
    return str_is(when, "success") ? " && " : str_is(when, "failure") ? " || " : NULL;
}

// NOLINTNEXTLINE(misc-no-recursion): json_parse() has capped the depth
bool describe_steps(struct buf *out, const struct json *steps)
{
    if (!json_is(steps, JSON_ARRAY))
        return false;
    JSON_EACH (step, steps) {
        const char *joint = joint_before(step, step == steps->first);
        const struct json *pipeline = json_get(step, "pipeline");
        if (!joint || step->count != 2 || !json_is(pipeline, JSON_ARRAY))
            return false;
        buf_add_text(out, joint);
        JSON_EACH (element, pipeline) {
            if (!add_element(out, element))
                return false;
            buf_add_text(out, element->next ? " | " : "");
        }
    }
    return true;
}
