/* What a cell gets: its terms, as far as the flags may change them. */
#include "common/clock.h"
#include "warden/cli/cell/profile.h"
#include "warden/policy/cell_spec.h"

#include <stdlib.h>

static bool refuse_widening(const struct cell_plan *plan, const char *what, const char *key,
                            struct error *err)
{
    return fail(err, ERR_INVALID,
                "%s would give %s more than the rules do; that takes `%s` in the agent's `cell`",
                what, plan->agent.ptr, key);
}

static bool settle_limits(struct cell_plan *plan, struct error *err)
{
    const struct cell_flags *flags = &plan->flags;
    const struct {
        const char *flag, *text, *member, *form;
        bool (*read)(const struct node *node, int64_t *out, struct error *err);
        int64_t *value;
    } limits[] = {
        {"--time", flags->time, "time_ms", "a time, like 30m or 8h", node_duration, &plan->time_ms},
        {"--memory", flags->memory, "memory", "a size, like 512MiB or 2GiB", node_size,
         &plan->memory},
        {"--processes", flags->processes, "processes", "a number above zero", node_count,
         &plan->processes},
        {"--disk", flags->disk, "disk", "a size, like 512MiB or 2GiB", node_size, &plan->disk},
    };
    for (size_t i = 0; i < ARRAY_LEN(limits); i++) {
        int64_t declared = 0;
        if (!json_get_int(json_get(plan->terms, "sandbox"), limits[i].member, &declared))
            return fail(err, ERR_INTERNAL, "the cell's terms have no %s", limits[i].member);
        *limits[i].value = declared;
        const struct node given = {.text = str_from(limits[i].text), .file = limits[i].flag};
        if (limits[i].text && !limits[i].read(&given, limits[i].value, err))
            return fail(err, ERR_INVALID, "%s takes %s", limits[i].flag, limits[i].form);
        if (*limits[i].value > declared && !plan->may_widen)
            return refuse_widening(plan, limits[i].flag, limits[i].flag + 2, err);
    }
    return true;
}

static bool settle_isolation(struct cell_plan *plan, struct error *err)
{
    const struct str declared = json_get_string(json_get(plan->terms, "sandbox"), "isolation");
    plan->isolation = plan->flags.isolation ? str_from(plan->flags.isolation) : declared;
    if (!str_is_among(plan->isolation, "container gvisor microvm"))
        return fail(err, ERR_INVALID, "--isolation takes container, gvisor or microvm");
    return str_is(declared, "container") || str_equal(declared, plan->isolation) ||
           refuse_widening(plan, "--isolation", "isolation", err);
}

const struct json *cell_declared_model(const struct json *terms)
{
    int64_t port = 0;
    JSON_EACH (item, json_get(json_get(terms, "sandbox"), "network"))
        if (json_get_int(item, "door", &port) && port == CELL_MODEL_PORT)
            return item;
    return NULL;
}

static bool check_key_flags(const struct cell_flags *flags, struct error *err)
{
    if (flags->key_file && flags->key_variable)
        return fail(err, ERR_INVALID, "give --model-key-file or --model-key-env, not both");
    if (flags->key_header && !flags->key_file && !flags->key_variable)
        return fail(err, ERR_INVALID,
                    "--model-key-header needs --model-key-file or --model-key-env");
    if (flags->key_header && !str_is_name(str_from(flags->key_header), "_-", 64))
        return fail(err, ERR_INVALID, "--model-key-header takes a header's name, like x-api-key");
    return !flags->key_variable || str_is_name(str_from(flags->key_variable), "_", 128) ||
           fail(err, ERR_INVALID, "--model-key-env takes the name of a variable, not its value");
}

static const char *text_of(const struct node *model, const char *key)
{
    return node_get(model, key) ? node_get(model, key)->text.ptr : NULL;
}

static bool is_set(const char *variable)
{
    return str_from(secure_getenv(variable)).len > 0;
}

/* A known agent goes where it would go outside the cell, with the key that it would use there. */
static bool take_usual_model(struct arena *arena, struct cell_plan *plan, bool is_declared,
                             struct error *err)
{
    struct cell_flags *flags = &plan->flags;
    const struct node *model = NULL;
    if (!profile_model(arena, plan->profile, &model, err))
        return false;
    const char *url_variable = text_of(model, "url_variable"),
               *key = text_of(model, "key_variable");
    const bool is_elsewhere = !is_declared && is_set(url_variable);
    if (is_elsewhere && !plan->may_widen)
        return refuse_widening(plan, url_variable, "model", err);
    if (!is_declared)
        flags->model_url = is_elsewhere ? secure_getenv(url_variable) : text_of(model, "url");
    if (flags->key_file || flags->key_variable)
        return true;
    if (!is_set(key))
        return is_declared || is_elsewhere ||
               fail(err, ERR_INVALID, "%s needs an API key; set %s, which stays outside the cell",
                    plan->command[0], key);
    flags->key_variable = key;
    flags->key_header = text_of(model, "header");
    return true;
}

static bool settle_model(struct arena *arena, struct cell_plan *plan, struct error *err)
{
    const struct cell_flags *flags = &plan->flags;
    const struct json *declared = cell_declared_model(plan->terms);
    const bool has_key = flags->key_file || flags->key_variable;
    if ((flags->model_url || flags->model_ca) && !plan->may_widen)
        return refuse_widening(plan, flags->model_url ? "--model-url" : "--model-ca", "model", err);
    if (has_key && json_get(declared, "auth"))
        return fail(err, ERR_INVALID, "the rules name the key of %s's model; leave its flags out",
                    plan->agent.ptr);
    if (!check_key_flags(flags, err) ||
        (plan->profile && !flags->model_url && !json_get(declared, "auth") &&
         !take_usual_model(arena, plan, declared != NULL, err)))
        return false;
    plan->has_model = declared || flags->model_url;
    return plan->has_model || !(has_key || flags->model_ca) ||
           fail(err, ERR_INVALID, "the flags for a model need --model-url");
}

bool cell_settle(struct arena *arena, struct cell_plan *plan, struct error *err)
{
    if (plan->flags.inputs.count && !plan->may_widen)
        return refuse_widening(plan, "--input", "mounts", err);
    return settle_limits(plan, err) && settle_isolation(plan, err) &&
           settle_model(arena, plan, err) &&
           cell_program_find(arena, plan->command[0], plan->profile != NULL, plan->folder,
                             &plan->program, err);
}
