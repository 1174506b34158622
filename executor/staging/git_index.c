#include "executor/staging/git_index.h"

#include "common/io.h"
#include "executor/system/path_fd.h"

#include <string.h>

enum { HEADER_BYTES = 12, MODE_AT = 24, ID_AT = 40, FLAGS_AT = 60, ENTRY_BYTES = 62 };
enum { ASSUME_VALID = 0x8000, EXTENDED = 0x4000, STAGE_SHIFT = 12, NAME_LEN = 0xfff };
enum { SKIP_WORKTREE = 0x40, INTENT_TO_ADD = 0x20 }; /* in the first byte of the extended flags */
enum { MAX_DEPTH = 64 };

static bool fail_damaged(struct error *err)
{
    return fail(err, ERR_INVALID, "the index is damaged, or not of a SHA-1 repository");
}

static bool is_entry_path(struct str path)
{
    struct str name;
    while (str_cut(path, '/', &name, &path))
        if (!git_is_entry_name(name))
            return false;
    return git_is_entry_name(name);
}

/* Version 4 says how much to drop from the end of the path before. */
static bool take_short_path(struct str *rest, struct str before, struct arena *arena,
                            struct str *path, struct error *err)
{
    size_t dropped = 0;
    for (bool more = true; more; *rest = str_skip(*rest, 1)) {
        if (!rest->len || dropped > PATH_MAX)
            return fail_damaged(err);
        more = rest->ptr[0] & 0x80;
        dropped = (dropped << 7 | (rest->ptr[0] & 0x7f)) + more;
    }
    struct str end;
    if (dropped > before.len || !str_cut(*rest, '\0', &end, rest))
        return fail_damaged(err);
    return arena_printf(arena, path, err, "%.*s%.*s",
                        STR_ARG(str_slice(before, 0, before.len - dropped)), STR_ARG(end));
}

static bool take_entry(struct str *rest, uint32_t version, const struct git_entry *before,
                       struct arena *arena, struct git_entry *entry, struct error *err)
{
    const struct str start = *rest;
    if (start.len < ENTRY_BYTES + 2)
        return fail_damaged(err);
    const unsigned flags = git_number(start.ptr + FLAGS_AT) >> 16;
    const unsigned more = flags & EXTENDED ? (unsigned char)start.ptr[ENTRY_BYTES] : 0;
    const size_t fixed = ENTRY_BYTES + (flags & EXTENDED ? 2 : 0);
    *entry = (struct git_entry){.id = git_id_from(start.ptr + ID_AT),
                                .mode = git_number(start.ptr + MODE_AT),
                                .stage = flags >> STAGE_SHIFT & 3,
                                .is_unchecked = (flags & ASSUME_VALID) || (more & SKIP_WORKTREE),
                                .is_promised = more & INTENT_TO_ADD};
    *rest = str_skip(start, fixed);
    if (version == 4) {
        if (!take_short_path(rest, before->path, arena, &entry->path, err))
            return false;
    } else {
        str_cut(*rest, '\0', &entry->path, rest);
        const size_t padded = (fixed + entry->path.len + 8) & ~(size_t)7;
        if (padded > start.len)
            return fail_damaged(err);
        *rest = str_skip(start, padded);
    }
    const int order = str_compare(before->path, entry->path);
    return (entry->path.len == (flags & NAME_LEN) && is_entry_path(entry->path) &&
            (order < 0 || (order == 0 && before->stage && before->stage < entry->stage))) ||
           fail_damaged(err);
}

static bool read_extensions(struct str rest, struct git_index *index, struct error *err)
{
    while (rest.len) {
        if (rest.len < 8 || git_number(rest.ptr + 4) > rest.len - 8)
            return fail_damaged(err);
        const struct str name = {rest.ptr, 4}, content = {rest.ptr + 8, git_number(rest.ptr + 4)};
        if (name.ptr[0] < 'A' || name.ptr[0] > 'Z')
            return fail(err, ERR_INVALID, "the index is split or sparse");
        if (str_is(name, "TREE"))
            index->trees = content;
        else if (!str_is(name, "REUC"))
            index->has_other_caches = true;
        rest = str_skip(rest, 8 + content.len);
    }
    return true;
}

bool git_index_parse(struct str bytes, struct arena *arena, struct git_index *out,
                     struct error *err)
{
    *out = (struct git_index){0};
    if (bytes.len < HEADER_BYTES + GIT_ID_BYTES || !str_starts(bytes, STR("DIRC")))
        return fail_damaged(err);
    const uint32_t version = git_number(bytes.ptr + 4), count = git_number(bytes.ptr + 8);
    if (version < 2 || version > 4 || count > bytes.len / ENTRY_BYTES)
        return fail_damaged(err);
    struct git_entry *entries = ARENA_NEW(arena, struct git_entry, (size_t)count + 1, err);
    if (!entries)
        return false;
    struct str rest = str_slice(bytes, HEADER_BYTES, bytes.len - GIT_ID_BYTES);
    for (size_t i = 0; i < count; i++) /* the first stays empty, to come before all */
        if (!take_entry(&rest, version, &entries[i], arena, &entries[i + 1], err))
            return false;
    struct git_index index = {.entries = entries + 1, .count = count};
    if (!read_extensions(rest, &index, err))
        return false;
    *out = index;
    return true;
}

bool git_index_read(struct git_view view, struct str path, struct arena *arena,
                    struct git_index *out, struct error *err)
{
    *out = (struct git_index){0};
    struct str bytes;
    return git_view_read(view, path, GIT_INDEX_BYTES, arena, &bytes, err) &&
           (!bytes.ptr || git_index_parse(bytes, arena, out, err));
}

struct digest git_index_digest_found(int handle)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(8 * GIT_INDEX_BYTES);
    struct git_index index;
    struct error ignored;
    struct sha256_ctx hash;
    struct stat status;
    struct str bytes;
    if (fstat(handle, &status) < 0 || !S_ISREG(status.st_mode) ||
        !io_read_file(&arena, path_fd_path(handle).text, GIT_INDEX_BYTES, &bytes, &ignored) ||
        !git_index_parse(bytes, &arena, &index, &ignored))
        return (struct digest){0};
    sha256_init(&hash);
    for (const struct git_entry *each = index.entries; each < index.entries + index.count; each++) {
        const uint32_t numbers[] = {each->mode, each->stage, each->is_unchecked, each->is_promised,
                                    (uint32_t)each->path.len};
        sha256_update(&hash, sizeof numbers, (const uint8_t *)numbers);
        sha256_update(&hash, sizeof each->id.bytes, each->id.bytes);
        sha256_update(&hash, each->path.len, (const uint8_t *)each->path.ptr);
    }
    return digest_finish(hash);
}

struct digest git_index_digest(struct git_view view, struct str path)
{
    struct stat status;
    CLEANUP(closep) const int handle = git_view_find(view, path, &status);
    return git_index_digest_found(handle);
}

/* The place of the first entry that does not come before this path. */
static size_t place_of(const struct git_index *index, struct str path)
{
    size_t low = 0;
    for (size_t high = index->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (str_compare(index->entries[middle].path, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct git_entry *git_index_find(const struct git_index *index, struct str path)
{
    const size_t at = place_of(index, path);
    return at < index->count && str_equal(index->entries[at].path, path) ? &index->entries[at]
                                                                         : NULL;
}

/* The entries in a folder, which is given with a slash at its end unless it is the top. */
static struct git_index part_of(const struct git_index *index, struct str prefix)
{
    if (!prefix.len || !index->count)
        return *index;
    struct git_path after = git_path_join(prefix, STR(""));
    after.text[prefix.len - 1] = '/' + 1;
    const size_t from = place_of(index, prefix), to = place_of(index, str_from(after.text));
    return (struct git_index){.entries = index->entries + from, .count = to > from ? to - from : 0};
}

static struct git_path with_slash(struct str prefix, struct str name)
{
    struct git_path path = git_path_join(prefix, STR(""));
    if (prefix.len + name.len + 2 <= sizeof path.text)
        memcpy(mempcpy(path.text + prefix.len, name.ptr, name.len), "/", 2);
    return path;
}

bool git_index_has_beneath(const struct git_index *index, struct str folder)
{
    return part_of(index, str_from(with_slash(STR(""), folder).text)).count > 0;
}

/* `skip` is the length of what all the paths start with. */
// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH
static bool add_up(struct git_index part, size_t skip, int depth, struct git_id *id,
                   struct error *err)
{
    CLEANUP(buf_release) struct buf tree = buf_with_limit(GIT_INDEX_BYTES);
    if (depth > MAX_DEPTH)
        return fail(err, ERR_INVALID, "the index has folders over %d deep", MAX_DEPTH);
    for (size_t i = 0, taken = 1; i < part.count; i += taken, taken = 1) {
        struct git_entry entry = part.entries[i];
        struct str name, beneath;
        if (str_cut(str_skip(entry.path, skip), '/', &name, &beneath)) {
            const struct str prefix = {entry.path.ptr, skip + name.len + 1};
            const struct git_index inner = part_of(&part, prefix);
            if (!add_up(inner, prefix.len, depth + 1, &entry.id, err))
                return false;
            entry.mode = GIT_MODE_TREE;
            taken = inner.count;
        }
        buf_printf(&tree, "%o %.*s%c", entry.mode, STR_ARG(name), '\0');
        buf_add(&tree, (struct str){(const char *)entry.id.bytes, GIT_ID_BYTES});
    }
    struct str content;
    if (!buf_finish(&tree, &content, err))
        return false;
    *id = git_id_of("tree", content);
    return true;
}

/* A node is "NAME\0ENTRIES FOLDERS\n", an id unless ENTRIES is -1, and the folders' nodes. */
// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH
static bool check_node(const struct git_index *index, struct str *rest, struct str above, int depth,
                       size_t *budget, struct error *err)
{
    struct str name, entries_text, folders_text;
    int64_t entries = 0, folders = 0;
    if (depth > MAX_DEPTH || !str_cut(*rest, '\0', &name, rest) ||
        !str_cut(*rest, ' ', &entries_text, rest) || !str_cut(*rest, '\n', &folders_text, rest) ||
        !str_to_int(entries_text, &entries) || !str_to_int(folders_text, &folders) ||
        entries < -1 || (entries >= 0 && rest->len < GIT_ID_BYTES) ||
        (depth > 0) != (name.len > 0) || str_has(name, '/') || above.len + name.len + 2 > PATH_MAX)
        return fail_damaged(err);
    const struct git_path path = depth ? with_slash(above, name) : (struct git_path){""};
    const struct str prefix = str_from(path.text);
    if (entries >= 0) {
        const struct git_index part = part_of(index, prefix);
        struct git_id id;
        if (part.count > *budget) /* only if a folder is named again and again */
            return fail_damaged(err);
        *budget -= part.count;
        if (!add_up(part, prefix.len, depth, &id, err))
            return false;
        if ((size_t)entries != part.count || !git_id_equal(id, git_id_from(rest->ptr)))
            return fail(err, ERR_INVALID, "the index would commit other files than it lists");
        *rest = str_skip(*rest, GIT_ID_BYTES);
    }
    for (; folders > 0; folders--)
        if (!check_node(index, rest, prefix, depth + 1, budget, err))
            return false;
    return true;
}

bool git_index_check_trees(const struct git_index *index, struct error *err)
{
    struct str rest = index->trees;
    size_t budget = index->count * (MAX_DEPTH + 1);
    return !rest.len || check_node(index, &rest, STR(""), 0, &budget, err);
}
