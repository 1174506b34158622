#include "warden/cli/local/environment.h"

#include <unistd.h>

static bool is_withheld(struct str entry)
{
    const struct str name = str_slice(entry, 0, str_find(entry, STR("=")));
    return str_is_among(name, "WARDEN_POSTGRES WARDEN_POSTGRES_OWNER PGPASSWORD WARDEN_TOKEN "
                              "WARDEN_START_TOKEN") ||
           str_starts(name, STR("WARDEN_SLACK_")) || str_starts(name, STR("WARDEN_ALERTS_")) ||
           str_starts(name, STR("WARDEN_WEBHOOK_")) || str_starts(name, STR("WARDEN_EMAIL_"));
}

bool environment_for_executor(struct arena *arena, struct str_list added, const char *const **out,
                              struct error *err)
{
    size_t count = 0;
    while (environ[count])
        count++;
    const char **kept = ARENA_NEW(arena, const char *, added.count + count + 1, err);
    if (!kept)
        return false;
    *out = kept;
    for (size_t i = 0; i < added.count; i++)
        *kept++ = added.items[i].ptr;
    for (char **at = environ; *at; at++)
        if (!is_withheld(str_from(*at)))
            *kept++ = *at;
    return true;
}
