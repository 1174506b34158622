/* config - the settings: one YAML file, overridden by WARDEN_* variables.
 *
 * The table in config.c lists every setting with its type and default. "executor.jobs" is the key
 * `jobs` under `executor`, and the variable WARDEN_EXECUTOR_JOBS. Values are checked when they are
 * loaded, so reading one cannot fail; asking for a name or type that the table lacks is a crash.
 *
 * Memory:  what is read lives as long as the config.
 * Threads: never changes once loaded.
 */
#pragma once
#include "common/yaml_node.h"

struct config;

/* With a NULL path, the file that WARDEN_CONFIG names, if any. */
MUST_CHECK bool config_load(const char *path, struct config **out, struct error *err);
void config_free(struct config *config);
DEFINE_CLEANUP(struct config *, config_free)

/* Text or a path; NULL if it is not set. A path in the file is relative to the file. */
const char *config_text(const struct config *config, const char *name);
/* The same, or an error that says how to set it. */
MUST_CHECK bool config_require(const struct config *config, const char *name, const char **out,
                               struct error *err);
/* The file of settings in which it stands, or NULL. */
const char *config_file_of(const struct config *config, const char *name);
bool config_flag(const struct config *config, const char *name);
int64_t config_number(const struct config *config, const char *name); /* or ms, or bytes */
struct str_list config_list(const struct config *config, const char *name);
const struct node *config_map(const struct config *config, const char *name); /* or NULL */
