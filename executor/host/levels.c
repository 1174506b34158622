#include "executor/host/levels.h"

#include "common/log.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

static const struct sandbox_level *const known[] = {
    &sandbox_container, /* first */
    &sandbox_gvisor,
    &sandbox_microvm,
    &sandbox_wasm,
};

struct slot {
    pthread_mutex_t opening;
    _Atomic(struct sandbox_pool *) pool;
};

struct levels {
    struct sandbox_options options;
    bool on_demand;
    struct slot slots[ARRAY_LEN(known)];
};

static bool find(struct str name, size_t *index, struct error *err)
{
    for (*index = 0; *index < ARRAY_LEN(known); ++*index)
        if (str_is(name, known[*index]->name))
            return true;
    return fail(err, ERR_INVALID, "this executor has no isolation level \"%.*s\"", STR_ARG(name));
}

static bool open_level(struct levels *levels, size_t index, struct error *err)
{
    struct slot *slot = &levels->slots[index];
    pthread_mutex_lock(&slot->opening);
    struct sandbox_pool *pool = slot->pool;
    const bool is_open = pool || known[index]->open(&levels->options, &pool, err);
    if (is_open)
        slot->pool = pool;
    pthread_mutex_unlock(&slot->opening);
    if (!is_open && known[index] != &sandbox_container)
        error_add_context(err, "isolation: %s is not available", known[index]->name);
    return is_open;
}

static bool open_listed(struct levels *levels, struct error *err)
{
    const struct str_list names = config_list(levels->options.config, "executor.isolation");
    if (!names.count)
        return fail(err, ERR_INVALID, "executor.isolation must name a level, such as container");
    for (size_t i = 0, index = 0; i < names.count; i++) {
        if (!find(names.items[i], &index, err))
            return fail_context(err, "executor.isolation");
        if (levels->options.findings || open_level(levels, index, err))
            continue;
        if (!levels->on_demand || known[index] == &sandbox_container)
            return false;
        log_warning("%s", err->text);
    }
    return !levels->options.findings || open_level(levels, 0, err);
}

bool levels_new(const struct sandbox_options *options, struct levels **out, struct error *err)
{
    struct levels *levels = calloc(1, sizeof *levels);
    if (!levels)
        return fail(err, ERR_RETRY, "no memory for sandboxes");
    levels->options = *options;
    levels->on_demand = options->findings || config_flag(options->config, "executor.trust_rules");
    for (size_t i = 0; i < ARRAY_LEN(known); i++)
        pthread_mutex_init(&levels->slots[i].opening, NULL);
    if (!open_listed(levels, err)) {
        levels_free(levels);
        return false;
    }
    *out = levels;
    return true;
}

void levels_free(struct levels *levels)
{
    for (size_t i = 0; levels && i < ARRAY_LEN(known); i++)
        if (levels->slots[i].pool)
            levels->slots[i].pool->level->close(levels->slots[i].pool);
    free(levels);
}

bool levels_pool(struct levels *levels, struct str name, struct sandbox_pool **out,
                 struct error *err)
{
    size_t index = 0;
    if (!find(name, &index, err))
        return false;
    const struct slot *slot = &levels->slots[index];
    if (!slot->pool && !levels->on_demand)
        return fail(err, ERR_INVALID,
                    "this executor does not offer isolation: %s. Add it to executor.isolation, or "
                    "give the tool a pool whose executors have it",
                    known[index]->name);
    if (!slot->pool && !open_level(levels, index, err))
        return false;
    *out = slot->pool;
    return true;
}

size_t levels_open_count(struct levels *levels)
{
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_LEN(known); i++)
        count += levels->slots[i].pool != NULL;
    return count;
}

void levels_put(struct levels *levels, struct buf *out, const char *key)
{
    json_open(out, key, '[');
    for (size_t i = 0; i < ARRAY_LEN(known); i++)
        if (levels->slots[i].pool)
            json_put_text(out, NULL, known[i]->name);
    json_close(out, ']');
}

const char *levels_name(size_t index)
{
    return index < ARRAY_LEN(known) ? known[index]->name : NULL;
}
