#include "warden/policy/code/findings.h"

#include "common/clock.h"
#include "warden/policy/run/run.h"

#include <inttypes.h>

#define FAILED(why) STR("{\"failed\":\"" why "\"}")
#define NOT_CARRIED_OUT \
    FAILED("no executor carried the check out; tell an operator if this goes on")

static void put_sandbox(struct buf *out)
{
    json_open(out, "sandbox", '{');
    json_put_text(out, "isolation", "container");
    json_put_int(out, "time_ms", 20 * SECOND_MS);
    json_put_int(out, "memory", 512 * MIB);
    json_put_int(out, "processes", 8);
    json_put_int(out, "disk", 16 * MIB);
    json_put_int(out, "output", 256 * KIB);
    json_put_raw(out, "mounts", STR("[]"));
    json_put_raw(out, "network", STR("[]"));
    json_close(out, '}');
}

bool findings_action(struct arena *arena, const struct tool *tool, const struct value *parameters,
                     const struct scope *scope, const struct action **out, struct error *err)
{
    struct str source;
    struct action *action = ARENA_NEW(arena, struct action, 1, err);
    if (!action || !template_fill(arena, run_python(tool->run), parameters, scope, &source, err))
        return false;

    CLEANUP(buf_release) struct buf json = buf_with_limit(ACTION_MAX_BYTES);
    json_open(&json, NULL, '{');
    json_put_string(&json, "agent", scope->agent);
    json_put_string(&json, "tool", tool->name);
    json_put_raw(&json, "parameters", STR("{}"));
    json_open(&json, "run", '{');
    json_put_text(&json, "kind", "inspect");
    json_put_text(&json, "language", "python");
    json_put_string(&json, "source", source);
    json_close(&json, '}');
    put_sandbox(&json);
    json_close(&json, '}');

    *action = (struct action){.runs = true, .idempotent = true, .pool = tool->pool};
    if (!arena_copy_buf(arena, &json, &action->json, err))
        return false;
    action->digest = digest_of(action->json);
    *out = action;
    return true;
}

/* The agent is told why, so the words are ours and not the job's. */
struct str findings_from_report(const struct json *report)
{
    const struct json *output = json_get(report, "output");
    const struct str printed = json_get_string(output, "stdout");
    if (!output)
        return NOT_CARRIED_OUT;
    if (json_get(output, "limit") || json_get(output, "cut"))
        return FAILED("it is too large or too tangled; send less at a time");
    if (json_get(output, "masked"))
        return FAILED("a name in it looks like a secret; rename it");
    if (!str_is(json_get_string(report, "status"), "succeeded") || printed.len == 0)
        return FAILED("Python's parser gave up on it; nest it less deeply");
    return printed;
}

bool findings_are_missing(struct str text)
{
    return str_equal(text, NOT_CARRIED_OUT);
}

static bool is_table_of_lines(const struct json *table)
{
    JSON_EACH (name, table)
        if (!str_to_int(name->text, &(int64_t){0}))
            return false;
    return json_is(table, JSON_OBJECT);
}

bool findings_read(struct arena *arena, struct str text, const struct json **out, struct error *err)
{
    if (!json_parse(arena, text, JSON_REQUEST_DEPTH, out, err))
        *out = NULL;
    int64_t line = 0;
    if (json_get_int(*out, "line", &line))
        return fail(err, ERR_INVALID, "the code does not parse: line %" PRId64 ": %.*s", line,
                    STR_ARG(json_get_string(*out, "error")));
    if (is_table_of_lines(json_get(*out, "imports")) && is_table_of_lines(json_get(*out, "calls")))
        return true;
    return fail(err, ERR_INTERNAL, "the code could not be checked: %s",
                json_get_string(*out, "failed").ptr ?: "the check's answer is malformed");
}
