#include "warden/web/page.h"
#include "common/clock.h"
#include "warden/policy/set/pair.h"
#include "warden/store/visibility.h"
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
static void put_place(struct doc data, struct str path)
{
    const struct str place = str_is(path, "/") ? STR("inbox") : str_skip(path, 1);
    if (!str_is_name(place, "", 16))
        return;
    char key[32];
    snprintf(key, sizeof key, "at_%.*s", STR_ARG(place));
    doc_bool(data, key, true);
}

struct doc page_begin(const struct exchange *x, const char *title)
{
    const struct doc data = doc_new_object(EXCHANGE_REPLY_BYTES);
    doc_text(data, "title", title);
    if (x->account) {
        const struct doc user = doc_object(data, "user");
        doc_string(user, "name", x->account->name);
        doc_text(user, "role", role_name(x->account->role));
        doc_bool(user, "by_proxy", x->sso_name.len > 0);
        doc_bool(data, "sees_all", visibility_is_total(x->account));
        doc_text(data, "csrf", session_csrf(x).hex);
        put_place(data, x->path);
    }
    return data;
}

bool page_send(struct exchange *x, unsigned status, const char *page, struct doc data,
               struct error *err)
{
    const struct rules *rules = NULL;
    if (x->account) {
        if (!active_rules_borrow(x->service->active_rules, &x->arena, &rules, err))
            return false;
        doc_optional(data, "rules_notice", pair_notification(rules));
    }
    if (!doc_check(data, err))
        return fail(err, ERR_INTERNAL, "the data of the page \"%s\": %s", page, err->text);
    return template_render(exchange_reply(x, status, MEDIA_HTML), STR("{{>layout}}"), page,
                           data.node, err);
}

bool page_message(struct exchange *x, unsigned status, const char *title, const char *text,
                  struct str back, struct error *err)
{
    CLEANUP(doc_release) struct doc data = page_begin(x, title);
    doc_text(data, "text", text);
    doc_optional(data, "back", back);
    return page_send(x, status, "message", data, err);
}

void page_put_time(struct doc data, const char *key, int64_t ms)
{
    const struct clock_text exact = clock_format(ms);
    const struct doc time = doc_object(data, key);
    doc_printf(time, "text", "%.10s %.8s UTC", exact.text, exact.text + sizeof "2026-12-25");
    doc_text(time, "exact", exact.text);
}

void page_put_time_left(struct doc data, const char *key, int64_t due_at, int64_t now)
{
    const int64_t left = MAX(due_at - now, 0);
    const int64_t shown = left - left % (left >= 2 * MINUTE_MS ? MINUTE_MS : SECOND_MS);
    const struct doc time = doc_object(data, key);
    doc_text(time, "text", shown ? clock_format_span(shown).text : "no time");
    doc_text(time, "exact", clock_format(due_at).text);
    doc_int(time, "ms", left);
    doc_bool(time, "soon", left < 5 * MINUTE_MS);
}
