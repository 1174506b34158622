#include "common/http_tool_limits.h"
#include "warden/policy/policy.h"
#include "warden/policy/run/body.h"
#include "warden/policy/run/credential.h"
#include "warden/policy/run/form.h"
#include "warden/policy/run/kind.h"
#include "warden/policy/run/target.h"

struct http_run {
    struct template method;
    struct target target;
    struct template_map headers;
    const struct body *body; /* or NULL */
    const struct node *form; /* or NULL: the body is written here, and is sent as a form */
    struct credential credential;
    bool follow_redirects;
};

static bool check_method(struct str method, bool has_body, struct error *err)
{
    if (!str_is_among(method, HTTP_TOOL_METHODS))
        return fail(err, ERR_INVALID, "the method must be one of " HTTP_TOOL_METHODS);
    return !has_body || !str_is_among(method, "GET HEAD") ||
           fail(err, ERR_INVALID, "a %.*s request cannot have a body", STR_ARG(method));
}

static bool load_headers(struct arena *arena, const struct parameter *parameters,
                         const struct node *map, struct http_run *run, struct error *err)
{
    if (!template_load_map(arena, parameters, map, &run->headers, err))
        return false;
    NODE_EACH (header, map) {
        const struct str name = header->key->text;
        if (str_is_caseless(run->credential.header, name.ptr) ||
            str_is_caseless(name, "Authorization"))
            return node_fail(header->key, err, "a credential belongs in auth; remove the header");
        if (!http_tool_check_header(name, header->text, err))
            return node_blame(header->key, err);
    }
    return true;
}

static bool load_http(struct arena *arena, const struct parameter *parameters,
                      const struct node *map, void *self, struct error *err)
{
    struct http_run *run = self;
    run->form = node_get(map, "form");
    if (run->form && node_get(map, "body"))
        return node_fail(run->form, err, "a request has one body; remove either form or body");
    if (run->form && run->form->kind == NODE_LIST)
        return node_fail(run->form, err, "expected a map of fields, or one parameter");
    const struct node *method = node_get(map, "method"), *body = run->form ?: node_get(map, "body");
    if (!kind_require_template(arena, parameters, map, "method", &run->method, err) ||
        !target_load(arena, parameters, map, &run->target, err) ||
        !credential_load(arena, map, &run->credential, err) ||
        !load_headers(arena, parameters, node_get(map, "headers"), run, err) ||
        (body && !body_load(arena, parameters, body, &run->body, err)) ||
        !node_bool(node_get(map, "follow_redirects"), &run->follow_redirects, err))
        return false;
    if (!credential_check_url(map, node_get(map, "url")->text, err))
        return false;
    return !template_is_fixed(&run->method) || check_method(method->text, body != NULL, err) ||
           node_blame(method, err);
}

static bool put_headers(struct arena *arena, struct buf *out, const struct template_map *headers,
                        const struct value *parameters, const struct scope *scope,
                        struct error *err)
{
    if (headers->count == 0)
        return true;
    json_open(out, "headers", '{');
    for (size_t i = 0; i < headers->count; i++) {
        const struct template_entry *header = &headers->entries[i];
        const struct value *sole = template_sole_value(&header->value, parameters);
        struct str text;
        if (sole && !sole->present)
            continue;
        if (!template_fill(arena, &header->value, parameters, scope, &text, err) ||
            !http_tool_check_header(header->key->text, text, err))
            return false;
        json_put_string(out, header->key->text.ptr, text);
    }
    json_close(out, '}');
    return true;
}

static bool put_body(struct arena *arena, struct buf *out, const struct http_run *run,
                     const struct value *parameters, const struct scope *scope, struct error *err)
{
    if (!run->form) {
        json_put_key(out, STR("body"));
        return body_put(arena, out, run->body, parameters, scope, err);
    }
    CLEANUP(buf_release) struct buf json = buf_with_limit(ACTION_MAX_BYTES);
    CLEANUP(buf_release) struct buf form = buf_with_limit(ACTION_MAX_BYTES);
    const struct json *fields = NULL;
    struct str text;
    if (!body_put(arena, &json, run->body, parameters, scope, err) ||
        !buf_finish(&json, &text, err) ||
        !json_parse(arena, text, JSON_MESSAGE_DEPTH, &fields, err) ||
        !form_encode(&form, fields, run->form->kind == NODE_MAP, err))
        return false;
    if (!buf_finish(&form, &text, err))
        return fail_context(err, "the form");
    json_put_string(out, "form", text);
    return true;
}

static bool put_http(struct arena *arena, struct buf *out, const void *self,
                     const struct value *parameters, const struct scope *scope, struct error *err)
{
    const struct http_run *run = self;
    const bool has_body = !body_is_absent(run->body, parameters);
    struct str method, url;
    if (!template_fill(arena, &run->method, parameters, scope, &method, err) ||
        !check_method(method, has_body, err) ||
        !target_fill(arena, &run->target, parameters, scope, &url, err))
        return false;
    /* Only the operator may have a secret sent in the clear. */
    if (run->credential.secret.len && template_sole_parameter(&run->target.url) &&
        !str_starts(url, STR("https://")))
        return fail(err, ERR_INVALID, "the URL must start with https://");

    json_put_string(out, "method", method);
    json_put_string(out, "url", url);
    if (!put_headers(arena, out, &run->headers, parameters, scope, err) ||
        (has_body && !put_body(arena, out, run, parameters, scope, err)))
        return false;
    credential_put(out, &run->credential);
    if (run->follow_redirects)
        json_put_bool(out, "follow_redirects", true);
    return true;
}

static const struct url *server_of_http(const void *self)
{
    return ((const struct http_run *)self)->target.origin;
}

const struct run_kind kind_http = {
    .name = "http",
    .keys = "kind method url query headers body form auth ca follow_redirects",
    .size = sizeof(struct http_run),
    .load = load_http,
    .put = put_http,
    .server = server_of_http,
};
