/* The audit API. docs/audit.md is its manual. Its lines are those of an export, whose hashes can be
 * checked, so json.h writes them. */
#include "warden/audit/render.h"
#include "warden/web/audit_query.h"
#include "warden/web/handlers.h"

#include <inttypes.h>

/* "json" is one object, which has the lines of "jsonl" as a list. */
struct reply {
    struct buf *out;
    enum render_form form;
    bool is_wrapped;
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
    return !is_csv ||
           exchange_add_header(x, "Content-Disposition", err, "attachment; filename=audit.csv");
}

/* A line ends in a newline, after which the writer of JSON would put no comma. */
static void begin_item(const struct reply *reply)
{
    if (reply->is_wrapped && reply->out->len && reply->out->ptr[reply->out->len - 1] == '\n')
        buf_add_text(reply->out, ",\n");
}

static size_t put_event(void *context, const struct stored_event *event)
{
    const struct reply *reply = context;
    begin_item(reply);
    render_event(reply->out, event, reply->form);
    return reply->out->len;
}

bool audit_api_events(struct exchange *x, struct error *err)
{
    const bool is_story = x->path_arg.len > 0;
    struct reply reply = {0};
    struct audit_query_page page = {.out = &reply, .put = put_event, .limit = 50};
    if (!exchange_query_int(x, "limit", 1, AUDIT_QUERY_MAX_EVENTS, &page.limit, err) ||
        !begin_reply(x, "events", &reply, err))
        return false;
    render_heading(reply.out, reply.form);
    if (!(is_story ? audit_query_fill_story : audit_query_fill_page)(x, &page, err))
        return false;
    if (is_story && page.count == 0)
        return exchange_json_error(x, MHD_HTTP_NOT_FOUND, REQUEST_VIEW_NOT_FOUND);
    if (reply.is_wrapped) {
        json_close(reply.out, ']');
        if (page.next >= 0)
            json_put_int(reply.out, "next", page.next);
        json_close(reply.out, '}');
    }
    return page.next < 0 || exchange_add_header(x, "Warden-Next", err, "%" PRId64, page.next);
}

struct counting {
    struct reply reply;
    struct grouping by;
    size_t groups;
};

static bool put_group(const struct str *values, int64_t events, void *context, struct error *err)
{
    struct counting *counting = context;
    if (++counting->groups > AUDIT_QUERY_MAX_GROUPS)
        return fail(err, ERR_INVALID,
                    "there are over %d groups; narrow the filter, or use `warden audit count`",
                    AUDIT_QUERY_MAX_GROUPS);
    begin_item(&counting->reply);
    render_count(counting->reply.out, &counting->by, values, events, counting->reply.form);
    return true;
}

bool audit_api_counts(struct exchange *x, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct search_filter filter = {0};
    struct counting counting = {0};
    if (!audit_query_read_filter(x, &filter, err) ||
        !audit_query_read_grouping(x, &counting.by, err) ||
        !begin_reply(x, "counts", &counting.reply, err))
        return false;
    render_count_heading(counting.reply.out, &counting.by, counting.reply.form);
    if (!txn_begin_snapshot(x->service->store, &txn, err) ||
        !search_count(&txn, &filter, &counting.by, AUDIT_QUERY_MAX_GROUPS + 1, put_group, &counting,
                      err))
        return false;
    if (counting.reply.is_wrapped) {
        json_close(counting.reply.out, ']');
        json_close(counting.reply.out, '}');
    }
    return true;
}
