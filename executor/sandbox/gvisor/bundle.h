/* bundle - the OCI bundle of the `gvisor` level. It is the same for every job, so that the runtime
 * can start before the job is known. */
#pragma once
#include "common/document.h"

/* As the runtime sees them, in a root of its own. */
#define BUNDLE_FOLDER "/bundle"
#define BUNDLE_ROOT BUNDLE_FOLDER "/rootfs"
#define BUNDLE_PEER BUNDLE_FOLDER "/peer" /* a second mount of that root */
#define BUNDLE_STATE "/run"
/* As the job sees it: a copy of warden-launcher, which is the bundle's process. */
#define BUNDLE_INIT "/job/init"
#define BUNDLE_INIT_ARGUMENT "guest"

/* An empty file, until a mount that was made after the runtime's start shows there. */
#define BUNDLE_WITNESS "/job/.mounted"
/* Runtimes like crun cut a root off from later mounts. They are given BUNDLE_PEER at this place
 * too, which the guest then takes for its root. */
#define BUNDLE_INNER_ROOT "/job/.root"

/* Fills an empty object. */
void bundle_fill_config(struct doc config, bool with_inner_root);

/* Parts of any config.json. Lists are our own words, with a space between them. The first adds a
 * process that runs as root. */
void bundle_begin_config(struct doc config, const char *words, const char *capabilities);
void bundle_add_mount(struct doc mounts, const char *at, const char *type, const char *source,
                      const char *options);
/* Returns the member "linux". */
struct doc bundle_add_linux(struct doc config, const char *namespaces);
