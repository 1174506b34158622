#include "warden/cli/dev/logins.h"

#include "common/io.h"

#include <stdlib.h>

bool login_find(struct arena *arena, const char *name, struct login *out, struct error *err)
{
    struct str authority = {0};
    struct str own = {0};
    if (!folder_absolute(arena, LOGIN_AUTHORITY, &authority, err) ||
        !arena_printf(arena, &own, err, LOGIN_FILE("%s"), name) ||
        !folder_absolute(arena, own.ptr, &own, err))
        return false;
    *out = (struct login){{{"security.protocol", "SSL"},
                           {"ssl.ca.location", authority.ptr},
                           {"ssl.certificate.location", own.ptr},
                           {"ssl.key.location", own.ptr}}};
    return true;
}

bool login_save(const char *name, const char *path, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    struct login login;
    if (!login_find(&arena, name, &login, err))
        return false;
    CLEANUP(buf_release) struct buf lines = buf_with_limit(MIB);
    buf_printf(&lines, "bootstrap.servers=%s\n", getenv("WARDEN_KAFKA"));
    for (size_t i = 0; i < ARRAY_LEN(login.properties); i++)
        buf_printf(&lines, "%s=%s\n", login.properties[i].name, login.properties[i].value);
    struct str text = {0};
    return buf_finish(&lines, &text, err) && io_write_file(path, text, 0600, IO_REPLACE, err);
}
