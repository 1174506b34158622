/* files - the first settings, keys and rules, for `warden init` and `warden setup`. */
#pragma once
#include "common/sign.h"

enum party { PARTY_WARDEN, PARTY_EXECUTOR, PARTY_AGENT, PARTY_COUNT, PARTY_EVERYBODY };

/* In the files that this party reads, `put` takes the place of `found`. */
struct init_change {
    enum party reader;
    const char *found, *put;
};

/* Starts zeroed but for the first three. */
struct init_files {
    bool system;                       /* for the systemd units */
    const struct init_change *changes; /* or NULL */
    size_t change_count;
    struct sign_key keys[PARTY_COUNT];
};

/* Makes the keys, and writes into the working directory, which errors call `dir`. It writes all
 * the files or none, so that the keys and the files that name them always agree. */
MUST_CHECK bool init_files_write(struct init_files *setup, const char *dir, struct error *err);
void init_files_wipe(struct init_files *setup);
void init_files_print_names(void);

/* Leaves the file to its owner, and lets the group read it. */
MUST_CHECK bool init_give_to_group(const char *path, const char *group_name, struct error *err);
