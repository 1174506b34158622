/* agents - what we know of each coding agent: its settings, its event and its built-in tools. */
#pragma once
#include "common/str.h"

enum hook_use {
    USE_NOTHING, /* bookkeeping, or a subagent, whose own calls come to the hook */
    USE_SHELL,   /* `key` is the command, and `second` its folder */
    USE_READ,    /* `key` is a file */
    USE_LIST,    /* `key` is a folder, and `second` a glob for the names that are listed */
    USE_SEARCH,  /* the same, for one or more globs whose files are read */
    USE_WRITE,   /* `key` is a file, and `second` its new text */
    USE_EDIT,    /* `key` is a file, in which old_string becomes new_string */
    USE_PATCH,   /* `key` is a patch: see patch.h */
    USE_FETCH,   /* `key` is a URL, and `second` a text with any number of them */
    USE_WEB_SEARCH,
};

struct hook_tool {
    const char *names; /* separated by spaces */
    enum hook_use use;
    const char *key, *second; /* members of its input. The latter may be NULL */
};

struct hook_agent {
    const char *name, *title;
    const char *event; /* the one before a tool runs */
    const struct hook_tool *tools;
    const char *namespaces;       /* which it puts before a tool's name, with nothing between */
    const char *project_variable; /* names the project's folder, or NULL */
    bool mends_paths;             /* it decodes a path, and looks for a file that is not there */
    bool starts_in_project;       /* its hooks do, while the model chooses the event's `cwd` */

    const char *folder;          /* of its settings, from the home folder */
    const char *folder_variable; /* names another such folder, or NULL */
    const char *home_variable;   /* names another home folder, or NULL */
    const char *settings_file;
    const char *trust_file; /* where it wants a hook's hash before it runs it, or NULL */
    int64_t timeout_unit_ms;
    const char *caution; /* for whoever installs the hook, or NULL */
};

extern const struct hook_agent hook_agents[3];

const struct hook_agent *hook_agent_named(const char *name); /* or NULL */
const struct hook_tool *hook_agent_tool(const struct hook_agent *agent, struct str name); /* same */
