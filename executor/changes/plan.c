#include "executor/changes/plan.h"

#include "common/io.h"
#include "common/json.h"
#include "executor/sandbox/sandbox_spec.h"
#include "executor/staging/git_index.h"
#include "executor/system/beneath.h"
#include "executor/system/dir.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define LINE_BYTES (256 * MIB)
#define LARGEST_SIZE (INT64_C(1) << 56)
enum { VERSION = 1 };

static int compare_paths(struct str a, struct str b)
{
    for (size_t i = 0; i < MIN(a.len, b.len); i++)
        if (a.ptr[i] != b.ptr[i])
            return (a.ptr[i] == '/' ? 0 : (unsigned char)a.ptr[i]) -
                   (b.ptr[i] == '/' ? 0 : (unsigned char)b.ptr[i]);
    return (a.len > b.len) - (a.len < b.len);
}

int plan_compare_steps(const void *left, const void *right)
{
    const struct step *a = left, *b = right;
    return a->root != b->root ? (a->root > b->root) - (a->root < b->root)
                              : compare_paths(a->path, b->path);
}

bool plan_is_beneath(struct str path, struct str folder)
{
    return path.len > folder.len && path.ptr[folder.len] == '/' && str_starts(path, folder);
}

size_t plan_skip(const struct plan *plan, size_t index)
{
    const struct step *top = &plan->steps[index];
    size_t end = index + 1;
    while (end < plan->count && plan->steps[end].root == top->root &&
           plan_is_beneath(plan->steps[end].path, top->path))
        end++;
    return end;
}

bool plan_keeps_folder(const struct step *step)
{
    return S_ISDIR(step->before.mode) && S_ISDIR(step->after.mode);
}

/* In base64, since a name need not be text. */
static void put_name(struct buf *out, const char *key, struct str name)
{
    CLEANUP(buf_release) struct buf encoded = buf_with_limit(2 * (size_t)PATH_MAX);
    digest_add_base64(&encoded, name);
    json_put_string(out, key, (struct str){encoded.ptr, encoded.len});
    if (encoded.state != BUF_OK)
        out->state = encoded.state;
}

static void put_entry(struct buf *out, const char *key, const struct entry *entry)
{
    json_open(out, key, '{');
    json_put_int(out, "mode", entry->mode);
    json_put_int(out, "owner", entry->owner);
    json_put_int(out, "group", entry->group);
    json_put_int(out, "size", entry->size);
    json_put_text(out, "sha256", entry->digest.hex);
    json_close(out, '}');
}

bool plan_write(const struct plan *plan, int fd, struct error *err)
{
    CLEANUP(buf_release) struct buf out = buf_with_limit(LINE_BYTES);
    json_open(&out, NULL, '{');
    json_put_int(&out, "version", VERSION);
    json_put_int(&out, "kind", plan->kind);
    json_put_string(&out, "token", plan->token);
    json_put_string(&out, "record", plan->record);
    json_open(&out, "roots", '[');
    for (size_t i = 0; i < plan->root_count; i++) {
        json_open(&out, NULL, '{');
        put_name(&out, "host", plan->roots[i].host);
        put_name(&out, "at", plan->roots[i].at);
        put_name(&out, "layer", plan->kind == PLAN_APPLY ? plan->roots[i].layer : STR(""));
        json_close(&out, '}');
    }
    json_close(&out, ']');
    json_open(&out, "steps", '[');
    for (const struct step *step = plan->steps; step < plan->steps + plan->count; step++) {
        json_open(&out, NULL, '{');
        json_put_int(&out, "root", (int64_t)step->root);
        put_name(&out, "path", step->path);
        put_entry(&out, "before", &step->before);
        put_entry(&out, "after", &step->after);
        json_put_bool(&out, "unlisted", step->is_unlisted);
        json_put_optional(&out, "tracked", step->tracked);
        json_close(&out, '}');
    }
    json_close(&out, ']');
    buf_add_text(&out, "}\n");
    struct str line;
    return buf_finish(&out, &line, err) && io_write_all(fd, line, err);
}

static bool get_name(struct arena *arena, const struct json *object, const char *key,
                     struct str *out)
{
    CLEANUP(buf_release) struct buf name = buf_with_limit(PATH_MAX);
    struct error ignored;
    return digest_decode_base64(json_get_string(object, key), &name) &&
           arena_copy_buf(arena, &name, out, &ignored) && !str_has(*out, '\0');
}

static bool get_number(const struct json *object, const char *key, int64_t most, int64_t *out)
{
    return json_get_int(object, key, out) && *out >= 0 && *out <= most;
}

static bool get_entry(const struct json *object, struct entry *out)
{
    int64_t mode = 0, owner = 0, group = 0, size = 0;
    const struct str digest = json_get_string(object, "sha256");
    if (!get_number(object, "mode", S_IFMT | ALLPERMS, &mode) ||
        !get_number(object, "owner", UINT32_MAX, &owner) ||
        !get_number(object, "group", UINT32_MAX, &group) ||
        !get_number(object, "size", LARGEST_SIZE, &size) || digest.len >= sizeof out->digest.hex)
        return false;
    *out = (struct entry){(mode_t)mode, (uid_t)owner, (gid_t)group, .size = size};
    snprintf(out->digest.hex, sizeof out->digest.hex, "%.*s", STR_ARG(digest));
    return true;
}

static bool get_step(struct arena *arena, const struct json *object, const struct plan *plan,
                     struct step *out)
{
    int64_t root = 0;
    char absolute[PATH_MAX];
    if (!get_number(object, "root", (int64_t)plan->root_count - 1, &root) ||
        !get_name(arena, object, "path", &out->path) || out->path.len > PLAN_PATH_BYTES)
        return false;
    out->root = (size_t)root;
    out->is_unlisted = json_get_bool(object, "unlisted");
    out->tracked = json_get_string(object, "tracked");
    snprintf(absolute, sizeof absolute, "/%s", out->path.ptr);
    return sandbox_spec_is_plain_path(str_from(absolute)) &&
           get_entry(json_get(object, "before"), &out->before) &&
           get_entry(json_get(object, "after"), &out->after) &&
           (out == plan->steps || plan_compare_steps(out - 1, out) < 0);
}

bool plan_parse(struct arena *arena, struct str line, struct plan *out, struct error *err)
{
    const struct json *tree = NULL;
    if (!json_parse(arena, line, JSON_REQUEST_DEPTH, &tree, err))
        return false;
    const struct json *roots = json_get(tree, "roots"), *steps = json_get(tree, "steps");
    *out = (struct plan){.token = json_get_string(tree, "token"),
                         .record = json_get_string(tree, "record")};
    if (!(out->roots = ARENA_NEW(arena, struct plan_root, roots ? roots->count : 0, err)) ||
        !(out->steps = ARENA_NEW(arena, struct step, steps ? steps->count : 0, err)))
        return false;

    int64_t version = 0, kind = 0, offset = (int64_t)line.len + 1;
    bool sound = json_get_int(tree, "version", &version) && version == VERSION &&
                 get_number(tree, "kind", PLAN_UNDONE, &kind) && str_is_name(out->token, "", 16) &&
                 str_is_name(out->record, "", NAME_MAX);
    out->kind = (enum plan_kind)kind;
    JSON_EACH (item, roots) {
        struct plan_root *root = &out->roots[out->root_count++];
        root->fd = -1;
        sound = sound && get_name(arena, item, "host", &root->host) &&
                str_starts(root->host, STR("/")) && get_name(arena, item, "at", &root->at) &&
                get_name(arena, item, "layer", &root->layer);
    }
    JSON_EACH (item, steps) {
        struct step *step = &out->steps[out->count++];
        step->offset = offset;
        sound = sound && get_step(arena, item, out, step) &&
                (offset += step->after.size) <= LARGEST_SIZE;
    }
    return sound || fail(err, ERR_INVALID, "it is damaged, or of another version");
}

bool plan_read(struct arena *arena, int fd, struct plan *out, struct error *err)
{
    CLEANUP(buf_release) struct buf text = buf_with_limit(LINE_BYTES);
    char chunk[16 * KIB];
    for (bool has_ended = false; !has_ended && text.state == BUF_OK;) {
        const ssize_t len = pread(fd, chunk, sizeof chunk, (off_t)text.len);
        if (len < 0)
            return fail_errno(err, "cannot read it");
        struct str part, rest;
        has_ended = str_cut((struct str){chunk, (size_t)len}, '\n', &part, &rest) || len == 0;
        buf_add(&text, part);
    }
    struct str line;
    return buf_finish(&text, &line, err) && plan_parse(arena, line, out, err);
}

static void close_root(void *root)
{
    closep(&((const struct plan_root *)root)->fd);
}

bool plan_open_roots(struct arena *arena, struct plan *plan, struct error *err)
{
    for (struct plan_root *root = plan->roots; root < plan->roots + plan->root_count; root++) {
        root->fd = beneath_root(root->host.ptr, O_PATH | O_DIRECTORY);
        if (root->fd < 0 && !entry_is_unreachable(errno))
            return fail_errno(err, "cannot open the folder of %s", root->at.ptr);
        if (!arena_own(arena, close_root, root, err))
            return false;
    }
    return true;
}

void plan_accept_index(const struct plan *plan, struct step *step, struct str entries)
{
    const struct git_view view = {.layer = -1, .real = plan->roots[step->root].fd};
    struct entry now;
    if (entries.len && entry_read(view.real, step->path.ptr, NULL, NULL, &now) &&
        str_is(entries, git_index_digest(view, step->path).hex))
        step->before = now;
}

bool plan_fail(const struct plan *plan, const struct step *step, const char *verb,
               struct error *err)
{
    const int problem = errno;
    CLEANUP(buf_release) struct buf name = buf_with_limit(4 * (size_t)PATH_MAX);
    entry_add_name(&name, step->path);
    errno = problem;
    return fail_errno(err, "cannot %s %s/%.*s", verb, plan->roots[step->root].at.ptr,
                      (int)MIN(name.len, 512), name.ptr);
}

bool plan_find_strangers(const struct plan *plan, size_t index, const char *place,
                         plan_conflict_fn *tell, void *context)
{
    const struct step *folder = &plan->steps[index];
    CLEANUP(closedirp)
    DIR *listing = dir_list_open(entry_find(plan->roots[folder->root].fd, place, O_DIRECTORY));
    for (const struct dirent *entry; (entry = dir_next(listing));) {
        char path[PLAN_PATH_BYTES + NAME_MAX + 2];
        snprintf(path, sizeof path, "%s/%s", folder->path.ptr, entry->d_name);
        const struct step wanted = {.root = folder->root, .path = str_from(path)};
        if (!bsearch(&wanted, plan->steps, plan->count, sizeof wanted, plan_compare_steps) &&
            !tell(context, wanted.root, wanted.path))
            return false;
    }
    return errno == 0;
}

static bool find_conflict(const struct plan *plan, size_t index, bool is_in_replaced,
                          plan_conflict_fn *tell, void *context)
{
    const struct step *step = &plan->steps[index];
    const int root = plan->roots[step->root].fd;
    struct entry now;
    if (is_in_replaced && !step->before.mode)
        return true; /* its folder is new too */
    if (root < 0 || !entry_read(root, step->path.ptr, NULL, NULL, &now))
        return (root < 0 || entry_is_unreachable(errno)) && tell(context, step->root, step->path);
    if (!entry_equal(&now, &step->before))
        return tell(context, step->root, step->path);
    if (!now.mode) {
        char parent[PLAN_PATH_BYTES + 1];
        const char *slash = strrchr(step->path.ptr, '/');
        snprintf(parent, sizeof parent, "%.*s", slash ? (int)(slash - step->path.ptr) : 0,
                 step->path.ptr);
        CLEANUP(closep) const int folder = entry_find(root, parent, O_PATH | O_DIRECTORY);
        return folder >= 0 || tell(context, step->root, step->path);
    }
    return !S_ISDIR(now.mode) || plan_keeps_folder(step) ||
           plan_find_strangers(plan, index, step->path.ptr, tell, context);
}

bool plan_find_conflicts(const struct plan *plan, plan_conflict_fn *tell, void *context,
                         struct error *err)
{
    for (size_t i = 0, replaced_end = 0; i < plan->count; i++) {
        if (!find_conflict(plan, i, i < replaced_end, tell, context) && errno != EACCES)
            return plan_fail(plan, &plan->steps[i], "read", err);
        if (i >= replaced_end && !plan_keeps_folder(&plan->steps[i]))
            replaced_end = plan_skip(plan, i);
    }
    return true;
}
