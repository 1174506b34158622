/* describe_changes - a change set (`changes` in docs/api.md) in the form in which people read it.
 * The page, Slack and the terminal only lay this out.
 *
 * Trust:   names, commits and diffs are hostile, and are not escaped. Headings and the summary are
 *          ours alone.
 * Memory:  a description points into the arena and the change set.
 */
#pragma once
#include "common/json.h"

/* In the order in which they are shown. A changed file is in one group only. */
enum change_group_name {
    GROUP_CONFLICTS,
    GROUP_DELETED,
    GROUP_EXECUTABLES,
    GROUP_LINKS,
    GROUP_MODES,
    GROUP_ADDED,
    GROUP_MODIFIED,
    GROUP_COMMITS,
    GROUP_REFS,
    GROUP_OMITTED,
    GROUP_SKIPPED,
    CHANGE_GROUP_COUNT
};

struct change_item {
    struct str name;     /* a file's path, a commit's id and subject, or a ref */
    struct str remark;   /* "a link to /etc", "mode 644 → 600"; may be empty */
    int64_t plus, minus; /* lines */
    struct str diff;     /* may be empty */
};

struct change_group {
    const char *heading;
    bool stands_out;
    bool can_be_omitted; /* its items are files that would be applied */
    struct change_item *items;
    size_t count;
};

struct changes_description {
    struct str summary; /* as from describe_changes_briefly() */
    int64_t plus, minus;
    bool has_content; /* something is written that names and remarks do not show */
    struct change_group groups[CHANGE_GROUP_COUNT];
    struct str *notes; /* sentences on what is ignored, masked or cut */
    size_t note_count;
};

#define CHANGES_HAVE_CHANGED                                                                   \
    "These changes are not those that people were first asked about, so earlier approvals no " \
    "longer count."
#define CHANGES_IN_PLACE                                                                       \
    "This job will run with these changes in place, and so may run whatever the agent put in " \
    "them. Approving does not apply them."

MUST_CHECK bool describe_changes(struct arena *arena, const struct json *changes,
                                 struct changes_description *out, struct error *err);
/* "3 files: 1 deleted, 2 modified; 1 new executable; 2 commits". It names no file. */
MUST_CHECK bool describe_changes_briefly(struct arena *arena, const struct json *changes,
                                         struct str *out, struct error *err);
/* Adds a line for each of the first `most` items, "+3 -1 /work/a.c (remark)", and one that counts
 * the rest. Their hidden characters are spelled out. */
void describe_change_group(struct buf *out, const struct change_group *group, const char *indent,
                           size_t most);

/* For looking up each of thousands of files among as many. */
void describe_sort_names(struct str *names, size_t count);
bool describe_has_name(struct str_list sorted, struct str name);
