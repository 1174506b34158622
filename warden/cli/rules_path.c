#include "warden/cli/rules_path.h"

#include "common/config.h"

bool rules_path_find(struct arena *arena, const char *given, struct str *out, struct error *err)
{
    CLEANUP(config_freep) struct config *config = NULL;
    if (!given && !config_load(NULL, &config, err))
        return false;
    const char *path = given ? given : config_text(config, "rules");
    return path ? arena_copy(arena, str_from(path), out, err)
                : fail(err, ERR_INVALID, "name the rules with --rules PATH, or set WARDEN_RULES");
}
