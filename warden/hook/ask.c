#include "warden/hook/ask.h"

#include "common/json.h"
#include "common/text.h"
#include "warden/hook/ticket.h"
#include "warden/policy/request.h"

#include <inttypes.h>
#include <sys/param.h>

enum { POLL_MAX_SECONDS = 25, JUSTIFICATION_BYTES = 1024, BUSY_PAUSE_MS = 200 };

struct question {
    struct ticket *ticket;
    enum { UNASKED, PENDING, ALLOWED, REFUSED } state;
    struct str reason;
    const struct json *asked;      /* the request, without its id */
    const struct json *changed_to; /* NULL, or the request that a person has made of it */
    struct digest name;            /* of its ticket */
};

struct asking {
    struct arena *arena;
    const struct hook_server *server;
    struct error unkept; /* why a ticket could not be stored; its text is empty if all were */
};

/* Posts `body`, or gets if that is zeroed, and notes the answer. A refusal is an error too. */
static bool exchange(const struct asking *a, struct question *q, const char *path, struct str body,
                     int64_t wait_ms, struct error *err)
{
    const struct http_call call = {.base_url = a->server->url,
                                   .ca_file = a->server->ca_file,
                                   .token = a->server->token,
                                   .path = path,
                                   .json = body,
                                   .timeout_ms = wait_ms + ASK_REPLY_MS};
    struct http_reply reply;
    const struct json *result = NULL;
    if (!a->server->send(a->arena, &call, &reply, err))
        return false;
    if (!json_parse(a->arena, reply.body, JSON_MESSAGE_DEPTH, &result, err))
        return fail(err, ERR_RETRY, "%s answered %ld, and not as a warden does", call.base_url,
                    reply.status);
    const struct str status = json_get_string(result, "status");
    if (reply.status == 409) {
        q->state = REFUSED;
        return fail(err, ERR_INVALID, "%.*s", STR_ARG(json_get_string(result, "error")));
    }
    if ((reply.status != 200 && reply.status != 202) || status.len == 0)
        return fail(err, ERR_RETRY, "the warden answered %ld%s: %.*s", reply.status,
                    reply.status == 401 ? " (see WARDEN_AGENT_TOKEN)" : "",
                    STR_ARG(json_get_string(result, "error")));
    q->reason = json_get_string(result, "reason");
    q->changed_to = json_get(result, "changed_to");
    if (str_is(status, "pending"))
        q->state = PENDING;
    else
        q->state = reply.status == 200 && str_is(status, "allowed") ? ALLOWED : REFUSED;
    if (str_is(status, "denied") && json_get(result, "rule"))
        return fail(err, ERR_INVALID, "denied: %.*s [rule: %.*s]", STR_ARG(q->reason),
                    STR_ARG(json_get_string(result, "rule")));
    return q->state != REFUSED ||
           fail(err, ERR_INVALID, "%.*s: %s%.*s", STR_ARG(status),
                q->changed_to ? "To go on, make the call again with this change. " : "",
                STR_ARG(q->reason));
}

/* Of the request, if it had those parameters. */
static bool name_ticket(const struct asking *a, const struct json *asked,
                        const struct json *parameters, struct digest *out, struct error *err)
{
    CLEANUP(buf_release) struct buf text = buf_with_limit(8 * REQUEST_MAX_BYTES);
    struct str call;
    JSON_EACH (member, asked)
        json_put_sorted(&text, member->key.ptr,
                        str_is(member->key, "parameters") ? parameters : member);
    if (!buf_finish(&text, &call, err))
        return false;
    *out = DIGEST_OF_LINES(str_from(digest_of(str_from(a->server->token)).hex),
                           str_from(digest_of(str_from(a->server->url)).hex), call);
    return true;
}

/* So that the call, when it is made as the person wants it, takes up the request that they made. If
 * this fails, they are asked again. */
static void keep_changed(const struct asking *a, const struct question *all, size_t count,
                         const struct question *q)
{
    const struct json *parameters = json_get(q->changed_to, "parameters");
    struct ticket *ticket = NULL;
    struct digest name;
    struct error ignored;
    if (!parameters || !name_ticket(a, q->asked, parameters, &name, &ignored))
        return;
    for (size_t i = 0; i < count; i++)
        if (str_is(str_from(all[i].name.hex), name.hex)) /* we hold its lock already */
            return;
    if (!ticket_find(a->arena, name, &ticket, &ignored))
        return;
    ticket->request_id = json_get_string(q->changed_to, "request_id");
    (void)!ticket_keep(ticket, &ignored);
}

static bool refuse_size(struct error *err)
{
    return fail(err, ERR_INVALID, "it is over %zu KiB; do it in smaller steps",
                REQUEST_MAX_BYTES / KIB);
}

/* Under the id of its ticket, if it has one, to which the warden gives the stored answer. */
static bool submit(struct asking *a, struct question *q, struct str members,
                   struct str justification, struct error *err)
{
    struct str whole;
    if (members.len > REQUEST_MAX_BYTES)
        return refuse_size(err);
    if (!arena_printf(a->arena, &whole, err, "{%.*s}", STR_ARG(members)) ||
        !json_parse(a->arena, whole, JSON_MESSAGE_DEPTH, &q->asked, err) ||
        !name_ticket(a, q->asked, json_get(q->asked, "parameters"), &q->name, err) ||
        !ticket_find(a->arena, q->name, &q->ticket, err))
        return false;
    struct str *id = &q->ticket->request_id;
    if (id->len == 0 && !arena_printf(a->arena, id, err, "hook-%012" PRIx64 "-%.24s",
                                      (uint64_t)clock_now(), digest_random().hex))
        return false;

    CLEANUP(buf_release) struct buf body = buf_with_limit(REQUEST_MAX_BYTES);
    json_open(&body, NULL, '{');
    buf_add(&body, members);
    json_put_string(&body, "request_id", *id);
    json_put_optional(&body, "justification", text_prefix(justification, JUSTIFICATION_BYTES));
    json_close(&body, '}');
    struct str text;
    if (body.state == BUF_OVER_LIMIT)
        return refuse_size(err);
    if (!buf_finish(&body, &text, err) || !exchange(a, q, "/v1/requests", text, 0, err))
        return false;
    struct error why;
    if (q->state == PENDING && !ticket_keep(q->ticket, &why))
        a->unkept = why; /* an approval that comes in time can still be used */
    return true;
}

static bool give_up(const struct asking *a, const struct question *q, struct error *err)
{
    return fail(err, ERR_RETRY,
                "it waits for a person's approval. %.*s Tell the user, and make exactly the same "
                "call again to go on waiting%s%s",
                STR_ARG(q->reason),
                a->unkept.text[0] ? ". An approval that comes before that is lost: " : ".",
                a->unkept.text);
}

static bool wait_for(const struct asking *a, struct question *q, int64_t deadline,
                     struct error *err)
{
    while (q->state == PENDING) {
        const int64_t left = deadline - clock_monotonic_ms();
        if (left <= 0)
            return give_up(a, q, err);
        const int64_t seconds = MIN((left + SECOND_MS - 1) / SECOND_MS, POLL_MAX_SECONDS);
        struct str path;
        if (!arena_printf(a->arena, &path, err, "/v1/requests/%s?wait=%" PRId64,
                          q->ticket->request_id.ptr, seconds) ||
            !exchange(a, q, path.ptr, (struct str){0}, seconds * SECOND_MS, err))
            return false;
        if (q->state == PENDING) /* a busy warden answers at once */
            clock_sleep(BUSY_PAUSE_MS);
    }
    return true;
}

static bool post_verb(const struct asking *a, struct question *q, const char *verb,
                      struct error *err)
{
    struct str path;
    return arena_printf(a->arena, &path, err, "/v1/requests/%s/%s", q->ticket->request_id.ptr,
                        verb) &&
           exchange(a, q, path.ptr, STR("{}"), 0, err);
}

/* Nobody should be asked about the rest of a call that has been refused. */
static void withdraw(const struct asking *a, struct question *q)
{
    struct error ignored;
    if (q->state == PENDING)
        (void)post_verb(a, q, "cancel", &ignored);
    if (q->state == REFUSED) /* if this fails, the next try gets the same refusal */
        (void)!ticket_use_up(q->ticket, &ignored);
}

bool ask_for_call(struct arena *arena, const struct hook_server *server,
                  const struct hook_call *call, int64_t wait_ms, struct error *err)
{
    const int64_t deadline = clock_monotonic_ms() + wait_ms;
    struct asking a = {.arena = arena, .server = server};
    struct question *questions = ARENA_NEW(arena, struct question, call->count, err);
    if (!questions)
        return false;
    bool ok = true, is_refused = false;
    for (size_t i = 0; ok && i < call->count; i++)
        ok = submit(&a, &questions[i], call->requests[i], call->justification, err);
    for (size_t i = 0; ok && i < call->count; i++)
        ok = wait_for(&a, &questions[i], deadline, err);
    for (size_t i = 0; ok && i < call->count; i++) /* a stored ticket's yes may be hours old */
        ok = questions[i].ticket->fd < 0 || post_verb(&a, &questions[i], "confirm", err);
    for (size_t i = 0; ok && i < call->count; i++)
        ok = ticket_use_up(questions[i].ticket, err);

    for (size_t i = 0; i < call->count; i++)
        is_refused = is_refused || questions[i].state == REFUSED;
    for (size_t i = 0; is_refused && i < call->count; i++) {
        keep_changed(&a, questions, call->count, &questions[i]);
        withdraw(&a, &questions[i]);
    }
    return ok;
}
