#include "warden/cli/cell/secrets.h"

#include <stdlib.h>
#include <unistd.h>

static bool is_needed(const struct json *sandbox, struct str name)
{
    JSON_EACH (item, json_get(sandbox, "network"))
        if (str_equal(json_get_string(json_get(item, "auth"), "secret"), name))
            return true;
    JSON_EACH (item, json_get(sandbox, "secrets"))
        if (str_equal(item->text, name))
            return true;
    return false;
}

static bool is_here(const struct secret *secret)
{
    return secret->file.len ? access(secret->file.ptr, R_OK) == 0
                            : str_from(secure_getenv(secret->variable.ptr)).len > 0;
}

bool cell_secrets(struct arena *arena, const struct config *config, const struct json *terms,
                  struct secret_list own, struct secret_list *out, struct error *err)
{
    const struct str text = json_get_string(terms, "secrets");
    const struct node *map = config_map(config, "executor.secrets");
    struct secret_list all;
    if ((text.len && !node_parse(arena, "the rules' secrets", text, &map, err)) ||
        !secret_list_load(arena, map, &all, err))
        return false;
    struct secret *kept = ARENA_NEW(arena, struct secret, own.count + all.count, err);
    if (!kept)
        return false;
    *out = (struct secret_list){kept, 0};
    for (size_t i = 0; i < own.count; i++)
        kept[out->count++] = own.items[i];
    for (const struct secret *each = all.items; each < all.items + all.count; each++)
        if (is_here(each) || (own.items && is_needed(json_get(terms, "sandbox"), each->name)))
            kept[out->count++] = *each;
    return true;
}
