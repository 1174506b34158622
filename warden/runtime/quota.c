#include "warden/runtime/quota.h"
#include "common/clock.h"
#include "common/log.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/statvfs.h>

enum { LOOK_AT_DISK_MS = 100 };
#define ALLOWANCES_BYTES (256 * MIB)

struct allowance {
    struct str agent; /* first, so that a name can stand for its allowance in the tree */
    double spent;
    int64_t at; /* on the monotonic clock */
};

struct quota {
    int64_t bytes_per_hour, reserve;
    const char *folder;

    pthread_mutex_t lock;
    struct arena arena;
    void *allowances; /* a tsearch() tree */
    int64_t next_look;
    bool is_low;
};

bool quota_new(const struct config *config, struct quota **out, struct error *err)
{
    *out = malloc(sizeof **out);
    if (!*out)
        return fail(err, ERR_RETRY, "out of memory");
    **out = (struct quota){.bytes_per_hour = config_number(config, "agent_quota"),
                           .reserve = config_number(config, "database_reserve"),
                           .folder = config_text(config, "database_folder"),
                           .lock = PTHREAD_MUTEX_INITIALIZER,
                           .arena = arena_with_limit(ALLOWANCES_BYTES)};
    return true;
}

static void leave_to_arena(void *allowance)
{
    (void)allowance;
}

void quota_free(struct quota *quota)
{
    if (!quota)
        return;
    tdestroy(quota->allowances, leave_to_arena);
    arena_release(&quota->arena);
    free(quota);
}

static void look_at_disk(struct quota *quota)
{
    struct statvfs disk;
    const bool is_low = statvfs(quota->folder, &disk) == 0 &&
                        disk.f_bavail * disk.f_frsize < (uint64_t)quota->reserve;
    if (is_low && !quota->is_low)
        log_warning("the disk of %s has less room than `database_reserve`: large requests are "
                    "denied, and others are taken slowly",
                    quota->folder);
    if (!is_low && quota->is_low)
        log_info("the disk of %s has room again", quota->folder);
    quota->is_low = is_low;
    quota->next_look = clock_monotonic_ms() + LOOK_AT_DISK_MS;
}

bool quota_disk_is_low(struct quota *quota)
{
    pthread_mutex_lock(&quota->lock);
    if (clock_monotonic_ms() >= quota->next_look)
        look_at_disk(quota);
    const bool is_low = quota->is_low;
    pthread_mutex_unlock(&quota->lock);
    return is_low;
}

static int by_agent(const void *a, const void *b)
{
    return str_compare(*(const struct str *)a, *(const struct str *)b);
}

static struct allowance *allowance_of(struct quota *quota, struct str agent)
{
    struct allowance **found = tfind(&agent, &quota->allowances, by_agent);
    if (found)
        return *found;
    struct error ignored = {0};
    struct allowance *added = ARENA_NEW(&quota->arena, struct allowance, 1, &ignored);
    return added && arena_copy(&quota->arena, agent, &added->agent, &ignored) &&
                   tsearch(added, &quota->allowances, by_agent)
               ? added
               : NULL;
}

/* ERR_INVALID if the agent would then have spent more than `most`. */
static bool spend_locked(struct quota *quota, struct str agent, size_t bytes, int64_t most,
                         struct error *why)
{
    struct allowance *allowance = allowance_of(quota, agent);
    if (!allowance)
        return fail(why, ERR_RETRY, "no memory for an agent's quota");
    const int64_t now = clock_monotonic_ms();
    const double per_ms = (double)quota->bytes_per_hour / HOUR_MS;
    allowance->spent = MAX(allowance->spent - (double)(now - allowance->at) * per_ms, 0);
    allowance->at = now;
    if (allowance->spent + (double)bytes > (double)most)
        return fail(why, ERR_INVALID, "over the quota");
    allowance->spent += (double)bytes;
    return true;
}

static bool spend(struct quota *quota, struct str agent, size_t bytes, int64_t most,
                  struct error *why)
{
    pthread_mutex_lock(&quota->lock);
    const bool has_room = spend_locked(quota, agent, bytes, most, why);
    pthread_mutex_unlock(&quota->lock);
    return has_room;
}

bool quota_take(struct quota *quota, struct str agent, size_t bytes, struct error *why)
{
    if (bytes <= QUOTA_FREE_BYTES)
        return true;
    if (quota_disk_is_low(quota))
        return fail(why, ERR_INVALID,
                    "The database's disk is down to its reserve, so no request over 4 KiB is "
                    "taken. Send it again later, with a new id.");
    return spend(quota, agent, bytes, quota->bytes_per_hour, why) ||
           (why->kind == ERR_INVALID &&
            fail(why, ERR_INVALID,
                 "The agent has used up its quota of %g MiB an hour for requests over 4 KiB "
                 "(the setting `agent_quota`). Send it again later, with a new id.",
                 (double)quota->bytes_per_hour / MIB));
}

bool quota_take_kept(struct quota *quota, struct str agent, size_t bytes, struct error *why)
{
    if (quota_disk_is_low(quota))
        return fail(why, ERR_INVALID, "The database's disk is down to its reserve.");
    return spend(quota, agent, bytes, quota->bytes_per_hour / 2, why) ||
           (why->kind == ERR_INVALID &&
            fail(why, ERR_INVALID,
                 "It would leave the agent less than half of its quota of %g MiB an hour (the "
                 "setting `agent_quota`).",
                 (double)quota->bytes_per_hour / MIB));
}
