/* sandbox_spec - what one job may use: the `sandbox` of an action (docs/messages.md).
 *
 * Trust:   the form is checked in full. A key that this version does not know refuses the job,
 *          since it may be a restriction.
 * Memory:  a spec points into the JSON tree and the arena. A NUL follows its strings.
 */
#pragma once
#include "executor/sandbox/pinned.h"

enum { SANDBOX_SPEC_MAX_MOUNTS = 64, SANDBOX_SPEC_MAX_STAGED = 32 };

struct sandbox_mount {
    struct str host, at; /* absolute */
    bool write;
    bool staged;      /* the job may change it, but its changes go to a layer. Never with `write` */
    struct str layer; /* that layer's folder, once the session is taken; no action can name it */
    /* Nor these, from staging/hide.h: paths from its top, each followed by a NUL. */
    struct str hidden, held;
    struct str stand_ins; /* for some of the hidden: the path, a NUL, the text and a NUL */
    /* Nor these, of a linked worktree's repository: the job's path of the ".git" that leads here,
     * and the worktree's name (staging/worktree_mounts.h). */
    struct str git_file, worktree;
};

struct sandbox_spec {
    struct str isolation;
    int64_t time_ms, memory, processes, disk, output;
    int64_t cpu_ms;                                       /* 0 if only its time bounds that */
    struct sandbox_mount mounts[SANDBOX_SPEC_MAX_MOUNTS]; /* each after any that it lies in */
    size_t mount_count;
    bool has_workspace;
    /* Its staged changes go to the disk as it makes them, and are kept however it ends. */
    bool is_durable;
    struct str work_alias;   /* a path at which it finds a link to /work, or empty */
    bool leaves_files;       /* its /work is no workspace, but is read once it has ended */
    const struct json *hide; /* a list of globs, or NULL */
    const struct json *env;  /* an object of strings, or NULL */
    const struct json *path; /* a list of folders for the front of PATH, or NULL */
    struct pinned pinned;
};

MUST_CHECK bool sandbox_spec_parse(const struct json *sandbox, struct sandbox_spec *out,
                                   struct error *err);
void sandbox_spec_write(struct buf *out, const char *key, const struct sandbox_spec *spec);
MUST_CHECK bool sandbox_spec_add_mount(struct sandbox_spec *spec, struct sandbox_mount mount,
                                       struct error *err);

bool sandbox_spec_may_write(const struct sandbox_mount *mount); /* directly or not */
/* Where rules and people know it to be. */
struct str sandbox_spec_shown_at(const struct sandbox_mount *mount);
size_t sandbox_spec_count_staged(const struct sandbox_spec *spec);
/* The innermost mount that holds this path of the job's, or NULL. */
const struct sandbox_mount *sandbox_spec_mount_of(const struct sandbox_spec *spec, struct str path);
/* Whether this path of the job's is its working directory, or lies in it. */
bool sandbox_spec_is_in_work(struct str path);
/* Whether `path` is `folder` or lies in it, by their spelling alone. */
bool sandbox_spec_lies_in(struct str path, struct str folder);
/* Absolute and not "/" itself, with no NUL and no empty, "." or ".." segment. */
bool sandbox_spec_is_plain_path(struct str path);
