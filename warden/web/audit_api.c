/* docs/audit.md is the manual. An event's line is that of `warden audit export`, whose hashes can
 * be checked, so json.h writes it. */
#include "warden/web/audit_api.h"
#include "common/log.h"
#include "warden/audit/csv.h"
#include "warden/web/handlers.h"

#include <inttypes.h>

#define CUT_SHORT "This export is incomplete: an error cut it short. The warden's log says why."

/* "json" is one object, which has the lines of "jsonl" as a list. */
struct reply {
    struct buf *out;
    enum render_form form;
    bool is_wrapped, has_items;
};

static bool begin_reply(struct exchange *x, const char *list, struct reply *reply,
                        struct error *err)
{
    struct str format = {0};
    if (!exchange_query(x, "format", &format, err))
        return false;
    if (format.len && !str_is_among(format, "json jsonl csv"))
        return fail(err, ERR_INVALID, "\"format\" takes json, jsonl or csv");
    const bool is_csv = str_is(format, "csv");
    reply->form = is_csv ? RENDER_CSV : RENDER_JSON;
    reply->is_wrapped = !is_csv && !str_is(format, "jsonl");
    reply->out = exchange_reply(x, MHD_HTTP_OK,
                                is_csv              ? "text/csv; charset=utf-8"
                                : reply->is_wrapped ? MEDIA_JSON
                                                    : "application/x-ndjson");
    if (reply->is_wrapped) {
        json_open(reply->out, NULL, '{');
        json_open(reply->out, list, '[');
    }
    return reply->is_wrapped ||
           exchange_add_header(x, "Content-Disposition", err, "attachment; filename=audit-%s.%.*s",
                               list, STR_ARG(format));
}

/* A line ends in a newline, after which the writer of JSON would put no comma. */
static void begin_item(struct reply *reply)
{
    if (reply->is_wrapped && reply->has_items)
        buf_add_text(reply->out, ",\n");
    reply->has_items = true;
}

/* `next` is an event's number, a request's id, or empty. */
static void end_reply(const struct reply *reply, struct str next, bool is_id)
{
    if (!reply->is_wrapped)
        return;
    json_close(reply->out, ']');
    if (next.len)
        (is_id ? json_put_string : json_put_raw)(reply->out, "next", next);
    json_close(reply->out, '}');
}

static bool end_page(struct exchange *x, const struct reply *reply, struct str next, bool is_id,
                     struct error *err)
{
    end_reply(reply, next, is_id);
    return !next.len || exchange_add_header(x, "Warden-Next", err, "%.*s", STR_ARG(next));
}

static size_t put_event(void *context, const struct stored_event *event)
{
    struct reply *reply = context;
    begin_item(reply);
    render_event(reply->out, event, reply->form);
    return reply->out->len;
}

static size_t put_request(void *context, const struct request_record *record)
{
    struct reply *reply = context;
    begin_item(reply);
    render_request(reply->out, record, reply->form);
    return reply->out->len;
}

static bool begin_list(struct exchange *x, const struct search_filter *filter, struct reply *reply,
                       struct error *err)
{
    if (!begin_reply(x, render_unit(filter), reply, err))
        return false;
    (filter->of_requests ? render_request_heading : render_heading)(reply->out, reply->form);
    return true;
}

static bool add_page(struct exchange *x, struct audit_query *query, struct reply *reply,
                     size_t limit, struct error *err)
{
    struct audit_query_page page = {reply, put_event, put_request, .limit = limit};
    return audit_query_fill(x, query, &page, err) && buf_finish(reply->out, &(struct str){0}, err);
}

struct download {
    struct audit_query query;
    struct reply reply;
};

static handler_fn export_more;

static bool add_piece(struct exchange *x, struct error *err)
{
    struct download *download = x->state;
    if (!add_page(x, &download->query, &download->reply, AUDIT_QUERY_MAX_LIMIT, err))
        return false;
    if (audit_query_is_over(&download->query))
        end_reply(&download->reply, STR(""), false);
    else
        x->reply.more = export_more;
    return true;
}

/* The status has been sent. So a failure is told in a last line, for whoever opens the file, and by
 * breaking the transfer off, for programs. */
static bool export_more(struct exchange *x, struct error *err)
{
    if (add_piece(x, err))
        return true;
    log_error("%s %.*s: %s", x->method, STR_ARG(x->path), err->text);
    const struct reply *reply = &((struct download *)x->state)->reply;
    buf_clear(reply->out);
    if (reply->form == RENDER_CSV)
        csv_add_row(reply->out, &STR(CUT_SHORT), 1);
    else
        buf_add_text(reply->out, "{\"error\":\"" CUT_SHORT "\"}\n");
    x->reply.is_broken_off = true;
    return true;
}

bool audit_api_export(struct exchange *x, const struct audit_query *query, struct error *err)
{
    struct download *download = x->state = ARENA_NEW(&x->arena, struct download, 1, err);
    if (!download)
        return false;
    *download = (struct download){.query = *query};
    x->reply.more_may_block = true;
    return begin_list(x, &query->filter, &download->reply, err) &&
           exchange_add_header(x, "X-Accel-Buffering", err, "no") && add_piece(x, err);
}

static bool list(struct exchange *x, bool of_requests, int64_t limit, struct error *err)
{
    struct audit_query query = {.filter.of_requests = of_requests};
    if (!exchange_query_int(x, "limit", 0, AUDIT_QUERY_MAX_LIMIT, &limit, err) ||
        !audit_query_read(x, &query, err))
        return false;
    if (query.filter.of_requests != of_requests)
        return fail(err, ERR_INVALID, "\"of\" is for counts; see /v1/audit/%s",
                    render_unit(&query.filter));
    if (!audit_query_read_place(x, &query, err))
        return false;
    if (limit == 0)
        return audit_api_export(x, &query, err);
    struct reply reply = {0};
    return begin_list(x, &query.filter, &reply, err) &&
           add_page(x, &query, &reply, (size_t)limit, err) &&
           end_page(x, &reply, str_from(audit_query_next(&query).text), of_requests, err);
}

bool audit_api_events(struct exchange *x, struct error *err)
{
    return list(x, false, 50, err);
}

bool audit_api_requests(struct exchange *x, struct error *err)
{
    struct str format = {0};
    return exchange_query(x, "format", &format, err) &&
           list(x, true, str_is_among(format, "csv jsonl") ? 0 : 50, err);
}

bool audit_api_story(struct exchange *x, struct error *err)
{
    struct reply reply = {0};
    struct audit_query_page page = {&reply, .put_event = put_event};
    struct audit_story story = {0};
    struct str next = {0};
    if (!begin_list(x, &(struct search_filter){0}, &reply, err) ||
        !audit_query_fill_story(x, &page, &story, err))
        return false;
    if (page.count == 0) {
        x->reply.header_count = 0;
        return exchange_json_error(x, MHD_HTTP_NOT_FOUND, REQUEST_VIEW_NOT_FOUND);
    }
    return (!story.next || arena_printf(&x->arena, &next, err, "%" PRId64, story.next)) &&
           end_page(x, &reply, next, false, err);
}

struct counting {
    const struct audit_query *query;
    struct reply reply;
    size_t groups;
};

static bool put_group(const struct str *values, int64_t count, void *context, struct error *err)
{
    struct counting *counting = context;
    if (++counting->groups > AUDIT_QUERY_MAX_GROUPS)
        return fail(err, ERR_INVALID,
                    "there are over %d groups; narrow the filter, or use `warden audit count`",
                    AUDIT_QUERY_MAX_GROUPS);
    begin_item(&counting->reply);
    render_count(counting->reply.out, render_unit(&counting->query->filter), &counting->query->by,
                 values, count, counting->reply.form);
    return true;
}

bool audit_api_count(struct exchange *x, const struct audit_query *query, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct counting counting = {.query = query};
    if (!begin_reply(x, "counts", &counting.reply, err))
        return false;
    render_count_heading(counting.reply.out, render_unit(&query->filter), &query->by,
                         counting.reply.form);
    return txn_begin_snapshot(x->service->store, &txn, err) &&
           search_count(&txn, &query->filter, &query->by, AUDIT_QUERY_MAX_GROUPS + 1, put_group,
                        &counting, err) &&
           end_page(x, &counting.reply, STR(""), false, err);
}

bool audit_api_counts(struct exchange *x, struct error *err)
{
    struct audit_query query = {0};
    return audit_query_read(x, &query, err) && audit_api_count(x, &query, err);
}
