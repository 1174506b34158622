#include "executor/report/denied.h"

#include "executor/sandbox/container/syscalls.h"

static void add(struct refusals *out, const char *before, const struct buf *list, const char *after)
{
    struct error sentence;
    error_set(&sentence, ERR_INVALID, "%s%.*s%s", before, list ? (int)list->len : 0,
              list ? list->ptr : "", after);
    refusals_add(out, &sentence);
}

void denied_describe(const struct denials *denials, bool has_network, struct refusals *out)
{
    const char *cause = has_network ? ". A job has no DNS and no route: it connects only through "
                                      "its doors and the proxy in HTTPS_PROXY"
                                    : ". This tool has no network grant";
    /* A name that does not fit is left out whole: the filter would not know half a secret. */
    CLEANUP(buf_release) struct buf list = buf_with_limit(DENIALS_NAME_BYTES + 16);
    for (size_t i = 0; i < DENIALS_NAMES; i++) {
        const struct denials_name name = denials_name(denials, i);
        if (name.text[0] && list.len + str_from(name.text).len < DENIALS_NAME_BYTES)
            buf_printf(&list, "%s%s", list.len ? ", " : "", name.text);
    }
    if (list.len)
        add(out, "a look-up of ", &list, cause);
    if (denials->no_route)
        add(out, "a connection to an address outside", NULL, list.len ? "" : cause);
    if (denials->no_listener)
        add(out, "a connection to localhost, which is the job's own and not the host's", NULL, "");

    buf_clear(&list);
    size_t count = 0;
    for (size_t i = 0; i < DENIALS_CALLS && denials->calls[i]; i++) {
        CLEANUP(freep) char *name = syscalls_name(denials->calls[i]);
        if (name)
            buf_printf(&list, "%s%s", count++ ? ", " : "", name);
    }
    if (count)
        add(out, count > 1 ? "the system calls " : "the system call ", &list, "");
    if (denials->set_id)
        add(out, "a set-user-ID or set-group-ID mode, which no program may get", NULL, "");
}
