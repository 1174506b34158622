#include "executor/egress/refusals.h"

#include "common/text.h"

#include <string.h>

enum { EXPLANATION_BYTES = 500 };

void refusals_add(struct refusals *refusals, const struct error *why)
{
    pthread_mutex_lock(&refusals->lock);
    size_t i = 0;
    while (i < refusals->count && strcmp(refusals->items[i].text, why->text) != 0)
        i++;
    if (i == refusals->count && i < ARRAY_LEN(refusals->items))
        refusals->items[refusals->count++] = *why;
    pthread_mutex_unlock(&refusals->lock);
}

void refusals_put(const struct refusals *of_proxy, const struct refusals *of_sandbox,
                  struct filter *filter, struct buf *out)
{
    const size_t count = of_proxy ? of_proxy->count : 0;
    if (!count && !of_sandbox->count)
        return;
    json_open(out, "refused", '[');
    for (size_t i = 0; i < count + of_sandbox->count; i++) {
        const struct error *item = i < count ? &of_proxy->items[i] : &of_sandbox->items[i - count];
        filter_put_string(filter, out, NULL, str_from(item->text));
    }
    json_close(out, ']');
}

static void explain(const char *opening, const struct error *why, struct filter *filter,
                    struct buf *reason)
{
    CLEANUP(buf_release) struct buf text = buf_with_limit(16 * KIB);
    filter_text(filter, str_from(why->text), &text);
    buf_printf(reason, " %s %.*s", opening,
               STR_ARG(text_prefix((struct str){text.ptr, text.len}, EXPLANATION_BYTES)));
}

void refusals_explain(const struct refusals *of_proxy, const struct refusals *of_sandbox,
                      struct filter *filter, struct buf *reason)
{
    if (of_proxy && of_proxy->count) {
        explain("Network:", &of_proxy->items[0], filter, reason);
        buf_add_text(reason, of_proxy->count > 1 ? " (and more, in output.refused)." : ".");
    }
    for (size_t i = 0; i < of_sandbox->count; i++) {
        explain(i ? "It also refused" : "The sandbox refused", &of_sandbox->items[i], filter,
                reason);
        buf_add_byte(reason, '.');
    }
}
