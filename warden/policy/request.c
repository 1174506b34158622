#include "warden/policy/request.h"
#include "common/clock.h"
#include "warden/policy/syntax/path.h"

#include <ctype.h>
#include <limits.h>

enum { IF_DECLARED_MAX = 16 };

bool request_is_id(struct str s)
{
    return str_is_name(s, "_.:-", REQUEST_ID_BYTES);
}

bool request_is_session(struct str s)
{
    return str_is_name(s, "_-", 64);
}

bool request_unwrap(struct arena *arena, struct str text, const struct json **out,
                    struct error *err)
{
    const struct str fence = STR("```");
    text = str_trim(text);
    if (text.len >= 2 * fence.len && str_starts(text, fence) && str_ends(text, fence)) {
        text = str_slice(text, fence.len, text.len - fence.len);
        while (text.len && isalnum((unsigned char)text.ptr[0]))
            text = str_skip(text, 1); /* the language's name */
    }
    return json_parse(arena, text, JSON_REQUEST_DEPTH - 1, out, err);
}

/* Models write null for what they leave out. */
static const struct json *given(const struct json *root, const char *key)
{
    const struct json *value = json_get(root, key);
    return json_is(value, JSON_NULL) ? NULL : value;
}

static bool read_text(const struct json *root, const char *key, struct str *out, struct error *err)
{
    const struct json *value = given(root, key);
    if (value && value->type != JSON_STRING)
        return fail(err, ERR_INVALID, "\"%s\" must be a string, not %s", key,
                    json_type_name(value->type));
    *out = value ? value->text : (struct str){0};
    return true;
}

static bool read_name(const struct json *root, const char *key, bool (*fits)(struct str),
                      const char *form, struct str *out, struct error *err)
{
    struct str text = {0};
    if (!read_text(root, key, &text, err))
        return false;
    if (text.ptr && !fits(text))
        return fail(err, ERR_INVALID, "\"%s\" must be %s", key, form);
    *out = text;
    return true;
}

static bool read_issued_at(const struct json *root, struct request *out, struct error *err)
{
    struct str text = {0};
    if (!read_text(root, "issued_at", &text, err))
        return false;
    if (text.ptr && !clock_parse(text, &out->issued_at, err))
        return fail_context(err, "\"issued_at\"");
    out->has_issued_at = text.ptr != NULL;
    return true;
}

static bool fold_folder(struct arena *arena, const char *key, struct str text, struct str *out,
                        struct error *err)
{
    if (text.len >= PATH_MAX)
        return fail(err, ERR_INVALID, "\"%s\" must have fewer than %d bytes", key, PATH_MAX);
    return !text.ptr || path_fold(arena, (struct str){0}, text, out, err) ||
           fail(err, err->kind, "\"%s\" %s", key, err->text);
}

bool caller_set_folders(struct arena *arena, struct str workdir, struct str cwd,
                        struct caller *caller, struct error *err)
{
    if (!fold_folder(arena, "workdir", workdir, &workdir, err) ||
        !fold_folder(arena, "cwd", cwd, &cwd, err))
        return false;
    caller->workdir = workdir.len ? workdir : cwd;
    caller->cwd = cwd.len ? cwd : workdir;
    return !str_has(caller->workdir, '*') ||
           fail(err, ERR_INVALID,
                "the project folder must not have a * in its name, which a glob would take for a "
                "wildcard");
}

void caller_put(struct buf *out, const struct caller *caller)
{
    if (caller->runs) {
        json_open(out, "caller", '{');
        json_put_optional(out, "workdir", caller->workdir);
        json_put_optional(out, "cwd", caller->cwd);
        json_close(out, '}');
    }
    if (caller->in_cell)
        json_put_bool(out, "in_cell", true);
}

static bool read_if_declared(const struct json *root, struct request *out, struct error *err)
{
    const struct json *names = out->if_declared = given(root, "if_declared");
    bool fits = !names || (names->type == JSON_ARRAY && names->count <= IF_DECLARED_MAX);
    JSON_EACH (name, names)
        fits = fits && name->type == JSON_STRING;
    return fits || fail(err, ERR_INVALID, "\"if_declared\" must be a list of up to %d names",
                        IF_DECLARED_MAX);
}

static bool read_caller(struct arena *arena, const struct json *root, struct request *request,
                        struct error *err)
{
    struct caller *out = &request->caller;
    const struct json *runs = given(root, "caller_runs");
    if (runs && runs->type != JSON_BOOL)
        return fail(err, ERR_INVALID, "\"caller_runs\" must be true or false, not %s",
                    json_type_name(runs->type));
    out->runs = runs && runs->truth;
    struct str workdir = {0}, cwd = {0};
    return !out->runs ||
           (read_text(root, "workdir", &workdir, err) && read_text(root, "cwd", &cwd, err) &&
            caller_set_folders(arena, workdir, cwd, out, err) &&
            read_if_declared(root, request, err));
}

/* The member that has one of the spellings, the first of which is ours. */
static bool find_spelling(const struct json *root, const char *const *spellings,
                          const struct json **out, struct error *err)
{
    *out = NULL;
    for (const char *const *key = spellings; *key; key++) {
        const struct json *value = json_get(root, *key);
        if (value && *out)
            return fail(err, ERR_INVALID, "\"%s\" and \"%s\" mean the same; send only one",
                        (*out)->key.ptr, *key);
        *out = value ? value : *out;
    }
    return *out || fail(err, ERR_INVALID,
                        "\"%s\" is missing; send {\"tool_name\": \"...\", \"parameters\": {...}}",
                        spellings[0]);
}

static bool read_tool_name(const struct json *root, struct request *out, struct error *err)
{
    const struct json *name = NULL;
    if (!find_spelling(root, (const char *const[]){"tool_name", "name", NULL}, &name, err))
        return false;
    if (name->type != JSON_STRING || name->text.len == 0)
        return fail(err, ERR_INVALID, "\"%s\" must be a string that names a tool", name->key.ptr);
    out->tool_name = name->text;
    return true;
}

static bool read_parameters(struct arena *arena, const struct json *root, struct request *out,
                            struct error *err)
{
    const struct json *value = NULL;
    if (!find_spelling(root, (const char *const[]){"parameters", "arguments", "input", NULL},
                       &value, err))
        return false;
    const char *key = value->key.ptr;
    out->parameters_were_text = value->type == JSON_STRING;
    if (out->parameters_were_text && !request_unwrap(arena, value->text, &value, err))
        return fail_context(err, "\"%s\" must be an object, and is a string that holds none", key);
    if (value->type != JSON_OBJECT)
        return fail(err, ERR_INVALID, "\"%s\" must be an object, not %s", key,
                    json_type_name(value->type));
    out->parameters = value;
    return true;
}

static bool read_action(struct arena *arena, const struct json *root, struct request *out,
                        struct error *err)
{
    out->cancels =
        json_get_bool(root, "cancel") && !json_get(root, "tool_name") && !json_get(root, "name");
    if (!out->cancels)
        return read_tool_name(root, out, err) && read_parameters(arena, root, out, err);
    return out->request_id.len ||
           fail(err, ERR_INVALID, "\"cancel\" needs the \"request_id\" of what it withdraws");
}

bool request_parse(struct arena *arena, struct str body, struct request *out, struct error *err)
{
    *out = (struct request){0};
    if (body.len > REQUEST_MAX_BYTES)
        return fail(err, ERR_INVALID, "the request has %zu bytes, and the limit is %zu KiB",
                    body.len, REQUEST_MAX_BYTES / KIB);
    if (str_trim(body).len == 0)
        return fail(err, ERR_INVALID, "the request is empty; send a JSON object");
    const struct json *root = NULL;
    if (!json_parse(arena, body, JSON_REQUEST_DEPTH, &root, err))
        return false;
    if (root->type != JSON_OBJECT)
        return fail(err, ERR_INVALID, "a request must be a JSON object, not %s",
                    json_type_name(root->type));

    out->output = given(root, "output");
    /* The id comes first, so that the answer to any later mistake can carry it. */
    return read_name(root, "request_id", request_is_id,
                     "1 to 128 characters of A-Z a-z 0-9 _ . : -", &out->request_id, err) &&
           read_name(root, "session_id", request_is_session,
                     "1 to 64 characters of A-Z a-z 0-9 _ -", &out->session_id, err) &&
           read_issued_at(root, out, err) &&
           read_text(root, "justification", &out->justification, err) &&
           read_text(root, "source_log_line", &out->source_log_line, err) &&
           read_caller(arena, root, out, err) && read_action(arena, root, out, err);
}
