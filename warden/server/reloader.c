#include "warden/server/reloader.h"

#include "common/clock.h"
#include "common/log.h"
#include "warden/policy/rules.h"
#include "warden/policy/set/truncation.h"
#include "warden/server/file_watch.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define REST_MS SECOND_MS
#define RETRY_MS (5 * SECOND_MS)
#define PATHS_BYTES (16 * MIB)

struct reloader {
    const char *path;
    bool on_change;
    struct file_watch watch;

    /* What the last attempt read, whether or not it succeeded, and a stamp of how it was then. */
    struct arena arena;
    struct str *paths;
    size_t path_count;
    struct digest as_read;

    struct digest as_seen; /* at the last poll */
    int64_t due;           /* no attempt before this */
    enum trigger { UNASKED, TOLD_TO_LOOK, ASKED } trigger, last_trigger;
    bool told_of_writer;
};

/* A folder counts by its rule files alone, so that a log in it keeps nothing from resting. */
static struct digest stamp_of(struct digest so_far, const char *path)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(PATHS_BYTES);
    struct error ignored;
    struct str_list files = {0};
    if (source_is_folder(path) && source_list(&arena, path, SOURCE_RULE_FILES, &files, &ignored)) {
        for (size_t i = 0; i < files.count; i++)
            so_far = DIGEST_OF_LINES(str_from(so_far.hex), files.items[i]);
        return so_far;
    }
    struct stat s = {0};
    if (stat(path, &s) != 0 || !S_ISREG(s.st_mode)) /* a pipe has nothing more to give */
        s = (struct stat){0};
    const int64_t facts[] = {(int64_t)s.st_dev, (int64_t)s.st_ino, s.st_size,
                             s.st_mtim.tv_sec,  s.st_mtim.tv_nsec, s.st_ctim.tv_sec,
                             s.st_ctim.tv_nsec};
    return DIGEST_OF_LINES(str_from(so_far.hex), {(const char *)facts, sizeof facts});
}

static struct digest stamp_all(const struct reloader *r)
{
    struct digest stamp = {0};
    for (size_t i = 0; i < r->path_count; i++)
        stamp = stamp_of(stamp, r->paths[i].ptr);
    return stamp;
}

static bool same(struct digest a, struct digest b)
{
    return strcmp(a.hex, b.hex) == 0;
}

bool reloader_is_current(const struct reloader *r)
{
    return same(stamp_all(r), r->as_read);
}

/* A path that cannot be kept still goes into the stamp, so that the attempt counts as disturbed. */
static void note_reading(void *context, const char *path)
{
    struct reloader *r = context;
    struct error ignored;
    struct str copy;
    file_watch_add(&r->watch, path);
    r->as_read = stamp_of(r->as_read, path);
    if (arena_copy(&r->arena, str_from(path), &copy, &ignored) &&
        ARENA_PUSH(&r->arena, r->paths, r->path_count, &ignored))
        r->paths[r->path_count - 1] = copy;
}

static bool attempt(struct reloader *r, struct rules **out, struct error *err)
{
    arena_release(&r->arena);
    r->paths = NULL;
    r->path_count = 0;
    r->as_read = (struct digest){0};
    return rules_load_observed(r->path, &(struct source_observer){note_reading, r}, out, err);
}

static bool has_writer(struct reloader *r)
{
    file_watch_update(&r->watch);
    for (size_t i = 0; i < r->path_count; i++) {
        if (!file_watch_is_open(&r->watch, r->paths[i].ptr))
            continue;
        if (!r->told_of_writer)
            log_info("the rules wait until %s is closed; if nothing has it open, touch it",
                     r->paths[i].ptr);
        r->told_of_writer = true;
        return true;
    }
    r->told_of_writer = false;
    return false;
}

static bool is_due(struct reloader *r)
{
    if (r->trigger == UNASKED) {
        if (!r->on_change)
            return false;
        const struct digest stamp = stamp_all(r);
        if (!same(stamp, r->as_seen))
            r->due = clock_monotonic_ms() + REST_MS;
        r->as_seen = stamp;
        if (same(stamp, r->as_read))
            return false;
    }
    return clock_monotonic_ms() >= r->due && !has_writer(r);
}

static void try_again_in(struct reloader *r, int64_t ms)
{
    r->trigger = r->last_trigger;
    r->as_read = (struct digest){"none"};
    r->as_seen = stamp_all(r);
    r->due = clock_monotonic_ms() + ms;
}

bool reloader_poll(struct reloader *r, const struct rules *current, struct rules **next,
                   struct error *doubt, struct error *err)
{
    *next = NULL;
    file_watch_update(&r->watch);
    if (!is_due(r))
        return true;
    r->last_trigger = r->trigger;
    r->trigger = UNASKED;
    CLEANUP(rules_freep) struct rules *rules = NULL;
    const bool loaded = attempt(r, &rules, err);
    if (!reloader_is_current(r) || has_writer(r)) {
        try_again_in(r, REST_MS);
        return true;
    }
    if (!loaded)
        return false;
    if (r->last_trigger == ASKED ||
        truncation_check(rules_sources(current), rules_sources(rules), doubt))
        doubt->text[0] = '\0';
    *next = TAKE(rules);
    return true;
}

void reloader_ask(struct reloader *r)
{
    r->trigger = ASKED;
    r->due = 0;
}

void reloader_look(struct reloader *r)
{
    if (r->trigger == UNASKED)
        r->trigger = TOLD_TO_LOOK;
}

void reloader_retry(struct reloader *r)
{
    try_again_in(r, RETRY_MS);
}

bool reloader_start(const char *path, bool on_change, struct reloader **out, struct rules **first,
                    struct error *err)
{
    CLEANUP(reloader_freep) struct reloader *r = calloc(1, sizeof *r);
    if (!r)
        return fail(err, ERR_RETRY, "out of memory");
    r->path = path;
    r->on_change = on_change;
    r->arena = arena_with_limit(PATHS_BYTES);
    file_watch_open(&r->watch);
    if (!attempt(r, first, err))
        return false;
    *out = TAKE(r);
    return true;
}

void reloader_free(struct reloader *r)
{
    if (r) {
        file_watch_close(&r->watch);
        arena_release(&r->arena);
    }
    free(r);
}
