/* source - the texts that a rule set is made of: rule files, packs and program tables.
 *
 * Each is read once and kept, so the digest covers exactly what was parsed.
 *
 * Memory:  everything lives in the arena.
 * Errors:  ERR_INVALID, starting with the place that names the text.
 */
#pragma once
#include "common/digest.h"
#include "common/yaml_node.h"

#include <sys/types.h>

#define SOURCE_PACKS "rules/packs/"
#define SOURCE_TABLES "rules/programs/"
#define SOURCE_CASES ".cases.yaml"

struct source {
    struct str name; /* its path, as errors give it. A NUL follows */
    struct str text;
    const struct node *root;
    bool built_in;
    bool in_folder; /* it was read with all of its folder, as a new file there would be */
    dev_t device;
    ino_t inode;
};

/* Hears of each file and folder just before it is read, also of one that is missing. */
struct source_observer {
    void (*reading)(void *context, const char *path);
    void *context;
};

/* Set the first two. */
struct sources {
    struct arena *arena;
    const struct source_observer *observer; /* or NULL */
    struct source *items;                   /* in the order read */
    size_t count;
};

/* An item of `include` or `programs` names a file if it has a "/" or a ".". */
bool source_is_path(struct str name);

/* These give the same tree again for a text that was read before. */
MUST_CHECK bool source_read_file(struct sources *sources, const char *path, const struct node **out,
                                 struct error *err);
MUST_CHECK bool source_read_built_in(struct sources *sources, const char *folder, const char *what,
                                     const struct node *name, const struct node **out,
                                     struct error *err);

enum source_listing { SOURCE_RULE_FILES, SOURCE_CASE_FILES };
bool source_is_folder(const char *path);
/* The paths of a folder's own files of that kind, sorted. Hidden ones are left out. */
MUST_CHECK bool source_list(struct arena *arena, const char *folder, enum source_listing listing,
                            struct str_list *out, struct error *err);

/* The one that a node stands in. */
const struct source *source_of(const struct sources *sources, const struct node *node);
/* Of the texts alone, so that it is the same wherever they are kept. */
MUST_CHECK bool source_digest(const struct sources *sources, struct digest *out, struct error *err);
