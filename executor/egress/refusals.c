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

void refusals_put(const struct refusals *refusals, struct filter *filter, struct buf *out)
{
    if (!refusals || !refusals->count)
        return;
    json_open(out, "refused", '[');
    for (size_t i = 0; i < refusals->count; i++)
        filter_put_string(filter, out, NULL, str_from(refusals->items[i].text));
    json_close(out, ']');
}

static bool found_no_way_out(struct str complaint)
{
    static const struct str signs[] = {
        STR_INIT("Could not resolve host"),    STR_INIT("failure in name resolution"),
        STR_INIT("Name or service not known"), STR_INIT("Network is unreachable"),
        STR_INIT("network is unreachable"),    STR_INIT("no such host"),
    };
    for (size_t i = 0; i < ARRAY_LEN(signs); i++)
        if (str_find(complaint, signs[i]) < complaint.len)
            return true;
    return false;
}

void refusals_explain(const struct refusals *refusals, struct filter *filter, struct str complaint,
                      struct buf *reason)
{
    if (refusals && refusals->count) {
        CLEANUP(buf_release) struct buf first = buf_with_limit(16 * KIB);
        filter_text(filter, str_from(refusals->items[0].text), &first);
        buf_printf(reason, " Network: %.*s%s.",
                   STR_ARG(text_prefix((struct str){first.ptr, first.len}, EXPLANATION_BYTES)),
                   refusals->count > 1 ? " (and more, in output.refused)" : "");
    } else if (found_no_way_out(complaint)) {
        buf_add_text(reason, refusals
                                 ? " A job has no DNS and no route: it connects only through "
                                   "its doors and the proxy in HTTPS_PROXY."
                                 : " This tool has no network grant, so it has no DNS either.");
    }
}
