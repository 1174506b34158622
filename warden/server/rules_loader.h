/* rules_loader - the rules of `warden serve` as they are on disk, at its start and after each
 * change.
 *
 * Rules that do not load, or that name an agent who cannot be told from others, never come into
 * force: the start fails, and later the old rules stay. Changed rules that may be incomplete come
 * into force only beside the old ones, until SIGHUP or a whole set ends that.
 *
 * Threads: the main one.
 */
#pragma once
#include "warden/runtime/service.h"

#include <signal.h>

/* From `warden dev`, which follows the files for its warden: they have changed, perhaps by half. */
#define RULES_LOADER_LOOK_SIGNAL SIGUSR1

struct rules_loader {
    struct reloader *reloader;
    struct rules *first; /* until the caller has put them in force */
    bool dev;            /* `auth: topic` is accepted without ACLs */
    int signals;
};

/* Takes SIGHUP and RULES_LOADER_LOOK_SIGNAL over. Call it before any other thread exists, so that
 * all inherit that. */
struct rules_loader rules_loader_new(bool dev);
void rules_loader_release(struct rules_loader *loader); /* for CLEANUP */

MUST_CHECK bool rules_loader_load_first(struct rules_loader *loader, const struct config *config,
                                        struct error *err);
/* Reloads whenever the files change or SIGHUP comes, until the program stops. */
void rules_loader_follow(const struct rules_loader *loader, const struct service *service);
