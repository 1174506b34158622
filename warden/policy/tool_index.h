/* tool_index - find a tool by its name, in a time that does not grow with their number.
 *
 * Trust:   operators choose what is in it, so a hostile name cannot make a search long.
 * Memory:  it lives in the arena, and points at the tools. The zeroed one is empty.
 */
#pragma once
#include "common/arena.h"

struct tool;

struct tool_index {
    struct tool_slot *slots;
    size_t slot_count; /* a power of two */
};

MUST_CHECK bool tool_index_make(struct arena *arena, struct tool *tools, size_t count,
                                struct tool_index *out, struct error *err);
struct tool *tool_index_find(const struct tool_index *index, struct str name); /* or NULL */
