#include "executor/database/address.h"

#include "common/host.h"

#include <libpq-fe.h>

DEFINE_CLEANUP(PQconninfoOption *, PQconninfoFree)

bool db_is_address(struct str value)
{
    CLEANUP(PQconninfoFreep) PQconninfoOption *options = PQconninfoParse(value.ptr, NULL);
    return options != NULL;
}

/* With no host in the string, the environment or a service file would choose one. */
static bool goes_only_to_hosts(const struct secret *secret, struct str address)
{
    CLEANUP(PQconninfoFreep) PQconninfoOption *options = PQconninfoParse(address.ptr, NULL);
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    size_t count = 0;
    for (const PQconninfoOption *option = options; option && option->keyword; option++) {
        if (!str_is_among(str_from(option->keyword), "host hostaddr"))
            continue;
        for (struct str rest = str_from(option->val), host; rest.len; count++) {
            struct error ignored;
            str_cut(rest, ',', &host, &rest);
            if (!host_parse(&arena, host, &host, &ignored) || !secret_may_go_to(secret, host))
                return false;
        }
    }
    return count > 0;
}

bool db_address_of(const struct secrets *secrets, struct str name, struct str *out,
                   struct error *err)
{
    const struct secret *secret = NULL;
    if (!secrets_find(secrets, name, &secret, out, err))
        return false;
    if (!db_is_address(*out))
        return fail(err, ERR_INVALID,
                    "the secret \"%s\" is no libpq connection string, which starts with "
                    "postgresql:// or is like host=HOST dbname=DATABASE",
                    secret->name.ptr);
    return secret->any_host || goes_only_to_hosts(secret, *out) ||
           fail(err, ERR_INVALID, "the secret \"%s\" names a server that is not among its hosts",
                secret->name.ptr);
}
