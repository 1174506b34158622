#include "executor/egress/forward.h"

#include "executor/egress/credential_redact.h"

#include <inttypes.h>

struct forward {
    struct relay *relay;
    struct http_message *request, response;
    struct buf piece, clean; /* of a body: as it was read, and without the credential */
    struct credential_redact redact;
    bool answered, answer_chunked;
};

static void add_field(struct buf *out, const struct http_message_field *field)
{
    buf_printf(out, "%.*s: %.*s\r\n", STR_ARG(field->name), STR_ARG(field->value));
}

static void end_head(struct buf *out, const struct http_message *message, bool chunked)
{
    if (chunked)
        buf_add_text(out, "Transfer-Encoding: chunked\r\n");
    else if (message->has_length)
        buf_printf(out, "Content-Length: %" PRIu64 "\r\n", message->length);
    buf_add_text(out, "Connection: close\r\n\r\n");
}

static bool add_body(struct buf *out, const struct buf *piece, bool chunked, bool last,
                     struct error *err)
{
    struct str bytes;
    if (!buf_finish(piece, &bytes, err))
        return false;
    if (chunked && bytes.len)
        buf_printf(out, "%zx\r\n", bytes.len);
    buf_add(out, bytes);
    if (chunked && bytes.len)
        buf_add_text(out, "\r\n");
    if (chunked && last)
        buf_add_text(out, "0\r\n\r\n");
    return true;
}

static bool is_dropped(const struct forward_plan *plan, const struct http_message_field *field)
{
    return http_message_name_among(field->name, plan->dropped) ||
           (plan->placeholder.len && str_find(field->value, plan->placeholder) < field->value.len);
}

static void add_request_head(struct buf *out, const struct forward_plan *plan,
                             const struct http_message *request)
{
    struct str ours, value;
    str_cut(plan->credential, ':', &ours, &value);
    buf_printf(out, "%s %.*s%.*s HTTP/1.1\r\nHost: %.*s\r\n", request->method, STR_ARG(plan->base),
               STR_ARG(plan->target), STR_ARG(plan->authority));
    for (size_t i = 0; i < request->field_count; i++) {
        const struct str name = request->fields[i].name;
        if (!http_message_is_hop_field(request, name) &&
            !http_message_name_among(name, "Host Expect") &&
            !is_dropped(plan, &request->fields[i]) && !http_message_same_name(name, ours) &&
            !(ours.len && http_message_name_among(name, "Accept-Encoding")))
            add_field(out, &request->fields[i]);
    }
    /* An echo could not be found in a compressed answer. */
    if (ours.len)
        buf_printf(out, "%.*s\r\nAccept-Encoding: identity\r\n", STR_ARG(plan->credential));
    end_head(out, request, request->chunked);
}

static bool pass_request(void *context, struct str bytes, struct error *err)
{
    struct forward *forward = context;
    struct http_message *request = forward->request;
    if (!bytes.len)
        forward->relay->down.ended = true; /* the job has given up, as on a watch */
    if (!bytes.len || request->state == HTTP_MESSAGE_DONE)
        return true;
    buf_clear(&forward->piece);
    if (!http_message_read_body(request, &bytes, &forward->piece, err))
        return fail(err, ERR_INVALID, "the request %s", err->text);
    return add_body(&forward->relay->up.pending, &forward->piece, request->chunked,
                    request->state == HTTP_MESSAGE_DONE, err);
}

static void await_response(struct forward *forward)
{
    http_message_release(&forward->response);
    http_message_init(&forward->response, HTTP_RESPONSE);
    forward->response.answers_head = forward->request->parser.method == HTTP_HEAD;
}

static bool add_response_head(struct forward *forward, struct error *err)
{
    const struct http_message *response = &forward->response;
    struct buf *head = &forward->piece, *out = &forward->relay->down.pending;
    buf_clear(head);
    buf_printf(head, "HTTP/1.1 %u %.*s\r\n", response->status, STR_ARG(response->line));
    for (size_t i = 0; i < response->field_count; i++)
        if (!http_message_is_hop_field(response, response->fields[i].name))
            add_field(head, &response->fields[i]);
    struct str text;
    if (!buf_finish(head, &text, err))
        return false;
    credential_redact_pass(&forward->redact, text, true, out);
    forward->answer_chunked =
        response->has_body && !response->has_length && !forward->request->is_old;
    end_head(out, response, forward->answer_chunked);
    forward->answered = true;
    return true;
}

static bool pass_response_head(struct forward *forward, struct str *bytes, struct error *err)
{
    struct http_message *response = &forward->response;
    do {
        if (!http_message_read_head(response, bytes, err))
            return false;
        if (response->state == HTTP_MESSAGE_IN_HEAD)
            return true;
        if (response->status >= HTTP_STATUS_OK)
            return add_response_head(forward, err);
        await_response(forward); /* that was an interim one */
    } while (bytes->len);
    return true;
}

static bool pass_response_body(struct forward *forward, struct str bytes, struct error *err)
{
    struct str piece;
    buf_clear(&forward->piece);
    buf_clear(&forward->clean);
    if (!http_message_read_body(&forward->response, &bytes, &forward->piece, err) ||
        !buf_finish(&forward->piece, &piece, err))
        return false;
    const bool last = forward->response.state == HTTP_MESSAGE_DONE;
    credential_redact_pass(&forward->redact, piece, last, &forward->clean);
    return add_body(&forward->relay->down.pending, &forward->clean, forward->answer_chunked, last,
                    err);
}

static bool pass_response(void *context, struct str bytes, struct error *err)
{
    struct forward *forward = context;
    const bool closed = !bytes.len;
    if ((!forward->answered && !pass_response_head(forward, &bytes, err)) ||
        (forward->answered && (bytes.len || closed) && !pass_response_body(forward, bytes, err)))
        return fail(err, ERR_RETRY, "the answer %s", err->text);
    forward->relay->down.ended |= forward->response.state == HTTP_MESSAGE_DONE;
    return true;
}

static void forward_release(struct forward *forward)
{
    http_message_release(&forward->response);
    buf_wipe(&forward->piece);
    buf_release(&forward->clean);
    credential_redact_release(&forward->redact);
}

bool forward_run(struct relay *relay, const struct forward_plan *plan, struct http_message *request,
                 struct str early, bool *answered, struct error *err)
{
    CLEANUP(forward_release)
    struct forward forward = {.relay = relay,
                              .request = request,
                              .piece = buf_with_limit(relay->down.pending.limit),
                              .clean = buf_with_limit(relay->down.pending.limit),
                              .redact = credential_redact_of(plan->secrets)};
    await_response(&forward);
    relay->context = &forward;
    relay->up.filter = pass_request;
    relay->down.filter = pass_response;
    add_request_head(&relay->up.pending, plan, request);
    if (str_is_caseless(http_message_get(request, "Expect"), "100-continue") && !request->is_old)
        buf_add_text(&relay->down.pending, "HTTP/1.1 100 Continue\r\n\r\n");

    struct str head;
    const bool done = buf_finish(&relay->up.pending, &head, err) &&
                      (!early.len || pass_request(&forward, early, err)) && relay_run(relay, err);
    *answered = forward.answered;
    return done;
}
