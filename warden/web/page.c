#include "warden/web/page.h"
#include "common/clock.h"
#include "warden/policy/set/pair.h"
#include "warden/store/audience.h"
#include "warden/web/session.h"
#include "warden/web/template.h"

#include <stdio.h>
#include <sys/param.h>

const char *page_headline(enum status status)
{
    static const char *const headlines[] = {
        [STATUS_DENIED] = "Denied by the rules",
        [STATUS_INVALID] = "Not a valid request",
        [STATUS_REJECTED] = "Denied by a person",
        [STATUS_EXPIRED] = "Expired",
        [STATUS_CANCELLED] = "Cancelled",
        [STATUS_ALLOWED] = "Allowed",
        [STATUS_SUCCEEDED] = "Succeeded",
        [STATUS_FAILED] = "Failed",
        [STATUS_UNKNOWN] = "It may have run",
        [STATUS_NEW] = "Not decided yet",
        [STATUS_CHECKING] = "Being checked",
        [STATUS_PENDING] = "Waiting for approval",
        [STATUS_QUEUED] = "Waiting for an executor",
        [STATUS_RUNNING] = "Running",
    };
    return headlines[status];
}

/* For the navigation: "/agents" sets `at_agents`. */
static void put_place(struct buf *data, struct str path)
{
    const struct str place = str_is(path, "/") ? STR("inbox") : str_skip(path, 1);
    if (!str_is_name(place, "", 16))
        return;
    char key[32];
    snprintf(key, sizeof key, "at_%.*s", STR_ARG(place));
    json_put_bool(data, key, true);
}

struct buf page_begin(const struct exchange *x, const char *title)
{
    struct buf data = buf_with_limit(EXCHANGE_REPLY_BYTES);
    json_open(&data, NULL, '{');
    json_put_text(&data, "title", title);
    if (x->account) {
        json_open(&data, "user", '{');
        json_put_string(&data, "name", x->account->name);
        json_put_text(&data, "role", role_name(x->account->role));
        json_put_bool(&data, "by_proxy", x->vouched_name.len > 0);
        json_close(&data, '}');
        json_put_bool(&data, "sees_all", audience_sees_all(x->account));
        json_put_text(&data, "csrf", session_csrf(x).hex);
        put_place(&data, x->path);
    }
    return data;
}

bool page_send(struct exchange *x, unsigned status, const char *page, struct buf *data,
               struct error *err)
{
    const struct rules *rules = NULL;
    if (x->account) {
        if (!active_rules_borrow(x->service->active_rules, &x->arena, &rules, err))
            return false;
        json_put_optional(data, "rules_notice", pair_notification(rules));
    }
    json_close(data, '}');
    struct str text = {0};
    const struct json *tree = NULL;
    if (!buf_finish(data, &text, err) ||
        !json_parse(&x->arena, text, 2 * JSON_MESSAGE_DEPTH, &tree, err))
        return fail(err, ERR_INTERNAL, "the data of the page \"%s\": %s", page, err->text);
    return template_render(exchange_reply(x, status, MEDIA_HTML), STR("{{>layout}}"), page, tree,
                           err);
}

bool page_message(struct exchange *x, unsigned status, const char *title, const char *text,
                  struct str back, struct error *err)
{
    CLEANUP(buf_release) struct buf data = page_begin(x, title);
    json_put_text(&data, "text", text);
    json_put_optional(&data, "back", back);
    return page_send(x, status, "message", &data, err);
}

static void open_moment(struct buf *data, const char *key, const char *text, int64_t ms)
{
    json_open(data, key, '{');
    json_put_text(data, "text", text);
    json_put_text(data, "exact", clock_format(ms).text);
}

void page_put_time(struct buf *data, const char *key, int64_t ms)
{
    const struct clock_text exact = clock_format(ms);
    char text[32];
    snprintf(text, sizeof text, "%.10s %.8s UTC", exact.text, exact.text + sizeof "2026-12-25");
    open_moment(data, key, text, ms);
    json_close(data, '}');
}

void page_put_time_left(struct buf *data, const char *key, int64_t due_at, int64_t now)
{
    const int64_t left = MAX(due_at - now, 0);
    const int64_t shown = left - left % (left >= 2 * MINUTE_MS ? MINUTE_MS : SECOND_MS);
    open_moment(data, key, shown ? clock_format_span(shown).text : "no time", due_at);
    json_put_int(data, "ms", left);
    json_put_bool(data, "soon", left < 5 * MINUTE_MS);
    json_close(data, '}');
}
