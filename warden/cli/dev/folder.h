/* folder - where `warden dev` keeps everything. docs/install.md lists what is in it.
 *
 * folder_enter() makes it the working directory, so all other paths in warden/cli/dev/ are
 * relative. Every file appears whole or not at all, so a start that was killed can be repeated.
 * `warden setup` works in /etc/warden, and has the same keys/, agents/ and env there.
 */
#pragma once
#include "common/arena.h"

#define FOLDER_ENV "env"
#define FOLDER_RULES "rules.yaml"
#define FOLDER_WORKSPACES "workspaces"
#define FOLDER_CHECKPOINTS "checkpoints.jsonl"
#define FOLDER_PASSWORD "keys/postgres.password"
#define FOLDER_KAFKA_CONFIG "keys/kafka.properties"
#define FOLDER_ADMIN_TOKEN "keys/admin.token"
#define FOLDER_WARDEN_KEY "keys/warden.key"
#define FOLDER_EXECUTOR_KEY "keys/executor.key"

/* Creates it if need be, and locks it for as long as we live. Removes a stale FOLDER_ENV. */
MUST_CHECK bool folder_enter(const char *path, struct error *err);
/* Makes what is missing of the subfolders, keys and password, and writes the scripts. */
MUST_CHECK bool folder_prepare(struct error *err);
MUST_CHECK bool folder_add_password(struct error *err); /* unless it is there */
/* Writes FOLDER_RULES and makes the folder that it mounts, unless they are there. */
MUST_CHECK bool folder_add_starter_rules(struct error *err);

/* Many private files, which are written with one wait for the disk. */
struct folder_files {
    struct arena arena; /* callers may use it too */
    struct str *paths;
    size_t count;
};
struct folder_files folder_files_new(void);
void folder_files_release(struct folder_files *files); /* removes those that were not committed */
MUST_CHECK bool folder_files_add(struct folder_files *files, const char *path, struct str content,
                                 struct error *err);
/* Only now do they appear, in place of those that were there. */
MUST_CHECK bool folder_files_commit(struct folder_files *files, struct error *err);

bool folder_has(const char *path);
/* Links are not followed, since host paths in the rules are relative to the file as it was named.
 */
MUST_CHECK bool folder_absolute(struct arena *arena, const char *path, struct str *out,
                                struct error *err);
/* A small file without its line end. A NUL follows. */
MUST_CHECK bool folder_read(struct arena *arena, const char *path, struct str *out,
                            struct error *err);
