#include "warden/policy/syntax/email.h"

#include "common/text.h"
#include "warden/policy/run/credential.h"
#include "warden/policy/run/kind.h"
#include "warden/policy/types/type.h"
#include "warden/policy/yaml_member.h"

enum { SUBMISSION_PORT = 587, SUBMISSIONS_PORT = 465, RECIPIENTS_MAX = 100 };

static const char *const field_names[] = {"to", "cc", "bcc"};

struct email_run {
    struct url server;
    struct template from, subject, body;
    struct recipients {
        struct template *items;
        size_t count;
    } fields[ARRAY_LEN(field_names)];
    struct credential credential;
};

static bool load_server(struct arena *arena, const struct node *map, struct url *out,
                        struct error *err)
{
    const struct node *node = NULL;
    if (!node_require(map, "server", &node, err) || !node_expect(node, NODE_SCALAR, err))
        return false;
    if (!url_parse(arena, node->text, out, err) || !str_is_among(out->scheme, "smtp smtps") ||
        !str_is(out->path.exact, "/") || str_has(out->text, '?') || str_has(out->text, '#'))
        return node_fail(node, err,
                         "expected a fixed server, like smtp://mail.example.org:587 (STARTTLS) or "
                         "smtps://mail.example.org:465");
    if (out->port == 0)
        out->port = str_is(out->scheme, "smtp") ? SUBMISSION_PORT : SUBMISSIONS_PORT;
    return arena_printf(arena, &out->text, err, "%.*s://%.*s:%d", STR_ARG(out->scheme),
                        STR_ARG(out->host), (int)out->port);
}

static bool parse_address(struct arena *arena, const char *field, struct str text, struct str *out,
                          struct error *err)
{
    return email_parse(arena, text, out, err) ||
           fail(err, err->kind, "an address in \"%s\" %s", field, err->text);
}

static bool check_fixed_address(struct arena *arena, const char *field, const struct node *node,
                                const struct template *template, struct error *err)
{
    struct str address;
    return !template_is_fixed(template) || parse_address(arena, field, node->text, &address, err) ||
           node_blame(node, err);
}

static bool load_recipients(struct arena *arena, const struct parameter *parameters,
                            const char *field, const struct node *given, struct recipients *out,
                            struct error *err)
{
    ONE_OR_EACH (node, given) {
        struct template *item = ARENA_PUSH(arena, out->items, out->count, err);
        if (!item || !template_load_optional(arena, parameters, node, item, err) ||
            !check_fixed_address(arena, field, node, item, err))
            return false;
    }
    return true;
}

static bool load_email(struct arena *arena, const struct parameter *parameters,
                       const struct node *map, void *self, struct error *err)
{
    struct email_run *run = self;
    if (!load_server(arena, map, &run->server, err) ||
        !kind_require_template(arena, parameters, map, "from", &run->from, err) ||
        !check_fixed_address(arena, "from", node_get(map, "from"), &run->from, err) ||
        !kind_require_template(arena, parameters, map, "subject", &run->subject, err) ||
        !kind_require_template(arena, parameters, map, "body", &run->body, err) ||
        !credential_load(arena, map, &run->credential, err))
        return false;
    if (text_has_control(node_get(map, "subject")->text))
        return node_fail(node_get(map, "subject"), err, "a subject is one line");
    if (run->credential.secret.len && !run->credential.user.len)
        return node_fail(node_get(map, "auth"), err,
                         "a mail server needs a user too, as in {secret: smtp, user: bot}");
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_LEN(field_names); i++) {
        if (!load_recipients(arena, parameters, field_names[i], node_get(map, field_names[i]),
                             &run->fields[i], err))
            return false;
        count += run->fields[i].count;
    }
    return count > 0 || node_fail(map, err, "the message has no recipient; add \"to\"");
}

/* Writes the member if it has an address, and adds their number to *total. */
static bool put_recipients(struct arena *arena, struct buf *out, const char *field,
                           const struct recipients *recipients, const struct value *parameters,
                           const struct scope *scope, size_t *total, struct error *err)
{
    struct str *addresses = NULL;
    size_t count = 0;
    for (size_t i = 0; i < recipients->count; i++) {
        const struct value *sole = template_sole_value(&recipients->items[i], parameters);
        const bool is_list = sole && sole->declared->type == &type_list;
        if (sole && !sole->present)
            continue;
        for (size_t k = 0; k < (is_list ? sole->count : 1); k++) {
            struct str text = is_list ? sole->items[k].text : (struct str){0};
            struct str *address = ARENA_PUSH(arena, addresses, count, err);
            if (!address ||
                !(is_list ||
                  template_fill(arena, &recipients->items[i], parameters, scope, &text, err)) ||
                !parse_address(arena, field, text, address, err))
                return false;
        }
    }
    if (count > 0)
        json_put_strings(out, field, (struct str_list){addresses, count});
    *total += count;
    return true;
}

static bool put_email(struct arena *arena, struct buf *out, const void *self,
                      const struct value *parameters, const struct scope *scope, struct error *err)
{
    const struct email_run *run = self;
    struct str from, subject, body;
    if (!template_fill(arena, &run->from, parameters, scope, &from, err) ||
        !parse_address(arena, "from", from, &from, err) ||
        !template_fill(arena, &run->subject, parameters, scope, &subject, err) ||
        !template_fill(arena, &run->body, parameters, scope, &body, err))
        return false;
    if (text_has_control(subject))
        return fail(err, ERR_INVALID, "the subject must be one line, with no control character");

    json_put_string(out, "server", run->server.text);
    json_put_string(out, "from", from);
    size_t total = 0;
    for (size_t i = 0; i < ARRAY_LEN(field_names); i++)
        if (!put_recipients(arena, out, field_names[i], &run->fields[i], parameters, scope, &total,
                            err))
            return false;
    if (total == 0 || total > RECIPIENTS_MAX)
        return fail(err, ERR_INVALID, "the message must have 1 to %d recipients, not %zu",
                    RECIPIENTS_MAX, total);
    json_put_string(out, "subject", subject);
    json_put_string(out, "body", body);
    credential_put(out, &run->credential);
    return true;
}

static const struct url *server_of_email(const void *self)
{
    return &((const struct email_run *)self)->server;
}

const struct run_kind kind_email = {
    .name = "email",
    .keys = "kind server from to cc bcc subject body auth ca",
    .size = sizeof(struct email_run),
    .load = load_email,
    .put = put_email,
    .server = server_of_email,
};
