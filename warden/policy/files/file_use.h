/* file_use - the files that each part of a command names, and whether that is all it does.
 *
 * This is read from the words alone, by the programs' tables. The file system is never asked.
 *
 * Trust:   commands are hostile. Whatever is not understood, or is past a cap, leaves its part
 *          incomplete, which is no error.
 * Memory:  everything lives in the arena.
 */
#pragma once
#include "common/glob.h"
#include "warden/policy/command/command.h"

struct file_use {
    enum file_access { ACCESS_NAME, ACCESS_READ, ACCESS_WRITE } access;
    struct path_set paths; /* absolute and folded */
};

struct file_uses {
    struct file_use *items;
    size_t count;
    bool is_complete; /* the part changes nothing else, shows nothing else and runs nothing else */
};

/* Nothing says where the home folder is, so this stands for it in paths. */
#define FILE_USE_HOME "/home/~"

/* A program is looked up in `own` first. */
struct file_tables {
    const struct programs *own, *built_in;
};

/* (*out)[n] is for part n. Parts of one simple command share their items. */
MUST_CHECK bool file_uses_find(struct arena *arena, struct file_tables tables,
                               const struct command *command, struct str cwd,
                               const struct file_uses **out, struct error *err);
