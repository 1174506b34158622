#include "warden/cli/args.h"
#include "common/config.h"
#include "warden/policy/hint.h"
#include "warden/policy/request.h"

enum { MAX_FLAGS = 32 };

struct args args_parse(const char *usage, const struct option_spec *own, int min_operands,
                       int max_operands, int argc, char **argv)
{
    struct args args = {0};
    struct option_spec specs[MAX_FLAGS + 1] = {{"config", .value = &args.config_path}};
    for (size_t count = 1; own && own->name; own++) {
        REQUIRE(count < MAX_FLAGS);
        specs[count++] = *own;
    }
    const struct options options = {usage, specs, min_operands, max_operands};
    args.operands = options_parse(&options, argc, argv);
    return args;
}

struct args args_parse_printing(const char *usage, int operands, int argc, char **argv)
{
    bool as_json = false;
    const struct option_spec own[] = {{"json", .given = &as_json}, {0}};
    struct args args = args_parse(usage, own, operands, operands, argc, argv);
    args.as_json = as_json;
    return args;
}

bool args_check_agent(struct str name, struct error *err)
{
    return str_is_name(name, "_-", 64) ||
           fail(err, ERR_INVALID, "an agent's name is 1 to 64 characters of A-Z a-z 0-9 _ -");
}

bool args_check_session(const char *id, struct error *err)
{
    return !id || request_is_session(str_from(id)) ||
           fail(err, ERR_INVALID, "--session is 1 to 64 characters of A-Z a-z 0-9 _ -");
}

bool args_find_rules(struct arena *arena, const char *given, const char *config_path,
                     struct str *out, struct error *err)
{
    CLEANUP(config_freep) struct config *config = NULL;
    if (!given && !config_load(config_path, &config, err))
        return false;
    const char *path = given ? given : config_text(config, "rules");
    return path ? arena_copy(arena, str_from(path), out, err)
                : fail(err, ERR_INVALID, "name the rules with --rules PATH, or set WARDEN_RULES");
}

bool args_find_agent(const struct rules *rules, const char *path, const char *name,
                     const struct agent **out, struct error *err)
{
    *out = rules_agent(rules, str_from(name));
    return *out || fail(err, ERR_INVALID, "%s has no agent %s", path,
                        hint_unknown(str_from(name), "agent", rules_agent_names(rules)).text);
}
