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

bool login_open_authority(struct arena *arena, struct authority **out, struct error *err)
{
    return authority_open(arena, "keys/ca.key", LOGIN_AUTHORITY, out, err);
}

bool login_add(const struct authority *authority, struct folder_files *files, const char *name,
               struct error *err)
{
    CLEANUP(buf_wipe) struct buf pem = buf_with_limit(MIB);
    struct str path = {0}, text = {0};
    return arena_printf(&files->arena, &path, err, LOGIN_FILE("%s"), name) &&
           (folder_has(path.ptr) ||
            (authority_issue(authority, str_from(name), str_is(str_from(name), LOGIN_BROKER), &pem,
                             err) &&
             buf_finish(&pem, &text, err) && folder_files_add(files, path.ptr, text, err)));
}

bool login_add_servers(struct error *err)
{
    static const char *const names[] = {LOGIN_BROKER, LOGIN_OPERATOR, LOGIN_WARDEN, LOGIN_EXECUTOR};
    CLEANUP(folder_files_release) struct folder_files files = folder_files_new();
    struct authority *authority = NULL;
    bool ok = login_open_authority(&files.arena, &authority, err);
    for (size_t i = 0; ok && i < ARRAY_LEN(names); i++)
        ok = login_add(authority, &files, names[i], err);
    return ok && folder_files_commit(&files, err);
}

bool login_describe(struct arena *arena, const char *name, struct str *out, struct error *err)
{
    struct login login;
    if (!login_find(arena, name, &login, err))
        return false;
    CLEANUP(buf_release) struct buf lines = buf_with_limit(MIB);
    buf_printf(&lines, "bootstrap.servers=%s\n", getenv("WARDEN_KAFKA"));
    for (size_t i = 0; i < ARRAY_LEN(login.properties); i++)
        buf_printf(&lines, "%s=%s\n", login.properties[i].name, login.properties[i].value);
    return arena_copy_buf(arena, &lines, out, err);
}

bool login_save(const char *name, const char *path, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    struct str text = {0};
    return login_describe(&arena, name, &text, err) &&
           io_write_file(path, text, 0600, IO_REPLACE, err);
}
