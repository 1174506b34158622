#include "executor/host/secrets.h"

#include "common/digest.h"
#include "common/http_tool_limits.h"
#include "common/text.h"

struct secrets {
    struct secret_list list;
    struct str *values; /* in the order of the list */
};

bool secrets_load(struct arena *arena, const struct config *config, const struct secrets **out,
                  struct error *err)
{
    struct secrets *secrets = ARENA_NEW(arena, struct secrets, 1, err);
    if (!secrets ||
        !secret_list_load(arena, config_map(config, "executor.secrets"), &secrets->list, err) ||
        !(secrets->values = ARENA_NEW(arena, struct str, secrets->list.count, err)))
        return false;
    for (size_t i = 0; i < secrets->list.count; i++)
        if (!secret_read(arena, &secrets->list.items[i], &secrets->values[i], err))
            return false;
    *out = secrets;
    return true;
}

struct secret_list secrets_list(const struct secrets *secrets)
{
    return secrets->list;
}

struct str_list secrets_values(const struct secrets *secrets)
{
    return (struct str_list){secrets->values, secrets->list.count};
}

static const struct secret *require(const struct secrets *secrets, struct str name,
                                    struct error *err)
{
    const struct secret *secret = secret_find(secrets->list, name);
    if (!secret)
        error_set(err, ERR_INVALID,
                  "this executor has no secret \"%.*s\"; add it to the setting executor.secrets, "
                  "or to the rule file's secrets for `warden dev` and `warden exec`",
                  STR_ARG(name));
    return secret;
}

bool secrets_find(const struct secrets *secrets, struct str name, const struct secret **out,
                  struct str *value, struct error *err)
{
    if ((*out = require(secrets, name, err)))
        *value = secrets->values[*out - secrets->list.items];
    return *out != NULL;
}

bool secrets_for_host(const struct secrets *secrets, struct str name, struct str host,
                      struct str *value, struct error *err)
{
    const struct secret *secret = require(secrets, name, err);
    if (!secret)
        return false;
    if (!secret_may_go_to(secret, host))
        return fail(err, ERR_INVALID,
                    "the secret \"%.*s\" may not be sent to %.*s, which is not among its hosts",
                    STR_ARG(name), STR_ARG(host));
    *value = secrets->values[secret - secrets->list.items];
    return true;
}

bool secrets_for_job(const struct secrets *secrets, const struct json *wanted, struct buf *room,
                     struct str *variables, struct error *err)
{
    if (wanted && !json_is(wanted, JSON_OBJECT))
        return fail(err, ERR_INVALID, "sandbox.secrets must name a secret for each variable");
    JSON_EACH (name, wanted) {
        if (!secret_is_variable(name->key) || !json_is(name, JSON_STRING))
            return fail(err, ERR_INVALID, "sandbox.secrets must name a secret for each variable");
        const struct secret *secret = require(secrets, name->text, err);
        if (!secret)
            return false;
        if (!secret->hand_to_jobs)
            return fail(err, ERR_INVALID,
                        "the secret \"%s\" may not be handed to a job; that needs "
                        "hand_to_jobs: true where the secret is listed",
                        secret->name.ptr);
        buf_printf(room, "%s=%s", name->key.ptr, secrets->values[secret - secrets->list.items].ptr);
        buf_add_byte(room, '\0');
    }
    return buf_finish(room, variables, err);
}

static bool add_basic(struct str user, struct str password, struct buf *line, struct error *err)
{
    if (str_has(user, ':') || text_has_control(user))
        return fail(err, ERR_INVALID, "a user name cannot hold a colon or a control character");
    CLEANUP(buf_wipe) struct buf pair = buf_with_limit(2 * (size_t)SECRET_MAX_BYTES);
    buf_printf(&pair, "%.*s:%.*s", STR_ARG(user), STR_ARG(password));
    struct str text;
    if (!buf_finish(&pair, &text, err))
        return false;
    buf_add_text(line, "Authorization: Basic ");
    digest_add_base64(line, text);
    return true;
}

bool secrets_add_header(const struct secrets *secrets, const struct json *auth, struct str host,
                        struct buf *line, struct error *err)
{
    const struct str name = json_get_string(auth, "secret"), user = json_get_string(auth, "user"),
                     header = json_get_string(auth, "header");
    if (!name.ptr || (user.ptr && header.ptr) || auth->count != (user.ptr || header.ptr ? 2 : 1))
        return fail(err, ERR_INVALID, "auth must have a secret, and may have a user or a header");
    struct str value;
    if (!secrets_for_host(secrets, name, host, &value, err))
        return false;
    if (user.ptr)
        return add_basic(user, value, line, err);
    if (text_has_control(value))
        return fail(err, ERR_INVALID,
                    "the secret \"%.*s\" has a line break or another control character, so it "
                    "cannot go into a header",
                    STR_ARG(name));
    if (header.ptr && !str_is_name(header, HTTP_TOOL_TOKEN_MARKS, 128))
        return fail(err, ERR_INVALID, "\"%.*s\" is not the name of a header", STR_ARG(header));
    if (header.ptr)
        buf_printf(line, "%.*s: ", STR_ARG(header));
    else
        buf_add_text(line, "Authorization: Bearer ");
    buf_add(line, value);
    return true;
}
