#include "warden/policy/syntax/email.h"

#include "common/host.h"

enum { LOCAL_MAX_BYTES = 64 };

static bool is_local_part(struct str rest)
{
    /* "=?" opens an encoded word, in which mail libraries have found a second "@". */
    if (rest.len == 0 || rest.len > LOCAL_MAX_BYTES || str_find(rest, STR("=?")) < rest.len)
        return false;
    for (bool more = true; more;) {
        struct str atom;
        more = str_cut(rest, '.', &atom, &rest);
        if (!str_is_name(atom, "#$&'*+-/=?^_`{|}~", LOCAL_MAX_BYTES))
            return false;
    }
    return true;
}

bool email_parse(struct arena *arena, struct str text, struct str *out, struct error *err)
{
    struct str local, domain;
    if (!str_cut(text, '@', &local, &domain) || !is_local_part(local) ||
        !str_is_name(domain, "-_.", domain.len))
        return fail(err, ERR_INVALID,
                    "must be one bare e-mail address in ASCII, like name@example.org");
    if (!host_parse(arena, domain, &domain, err))
        return false;
    if (host_is_address(domain))
        return fail(err, ERR_INVALID, "must have a domain name after its \"@\"");
    return arena_printf(arena, out, err, "%.*s@%.*s", STR_ARG(local), STR_ARG(domain));
}

struct str email_domain(struct str address)
{
    struct str local, domain;
    str_cut(address, '@', &local, &domain);
    return domain;
}
