#include "warden/policy/tool_index.h"

#include "warden/policy/tool.h"

struct tool_slot {
    struct tool *tool;
    uint32_t hash;
};

/* FNV-1a. */
static uint32_t hash_of(struct str name)
{
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i < name.len; i++)
        hash = (hash ^ (unsigned char)name.ptr[i]) * 16777619U;
    return hash;
}

/* The slot that has the name, or else the free one where it belongs. */
static struct tool_slot *find_slot(const struct tool_index *index, struct str name, uint32_t hash)
{
    for (size_t at = hash;; at++) {
        struct tool_slot *slot = &index->slots[at & (index->slot_count - 1)];
        if (!slot->tool || (slot->hash == hash && str_equal(slot->tool->name, name)))
            return slot;
    }
}

bool tool_index_make(struct arena *arena, struct tool *tools, size_t count, struct tool_index *out,
                     struct error *err)
{
    out->slot_count = 1;
    while (out->slot_count < 2 * count)
        out->slot_count *= 2;
    out->slots = ARENA_NEW(arena, struct tool_slot, out->slot_count, err);
    for (size_t i = 0; out->slots && i < count; i++) {
        const uint32_t hash = hash_of(tools[i].name);
        *find_slot(out, tools[i].name, hash) = (struct tool_slot){&tools[i], hash};
    }
    return out->slots != NULL;
}

struct tool *tool_index_find(const struct tool_index *index, struct str name)
{
    return index->slots ? find_slot(index, name, hash_of(name))->tool : NULL;
}
