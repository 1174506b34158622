#include "executor/staging/session.h"

#include "common/clock.h"
#include "executor/archive/archive.h"
#include "executor/staging/git_view.h"
#include "executor/staging/hide_job.h"
#include "executor/staging/journal.h"
#include "executor/system/beneath.h"
#include "executor/system/path_fd.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { ID_BYTES = 64 };
#define LONGEST_EXPIRY_MS (3660 * DAY_MS)
#define DEFAULT_SESSION "@default" /* no agent can give a session this name */

bool session_is_needed(const struct sandbox_spec *spec)
{
    return spec->has_workspace || sandbox_spec_count_staged(spec);
}

static bool read_expiry(const struct json *action, const char *key, int64_t *out, struct error *err)
{
    const struct json *member = json_get(json_get(action, "sandbox"), key);
    return (json_get_int(member, "expires_ms", out) && member->count == 1 && *out > 0 &&
            *out <= LONGEST_EXPIRY_MS) ||
           fail(err, ERR_INVALID, "sandbox.%s must have expires_ms, and nothing else", key);
}

static bool read_request(const struct json *action, const struct sandbox_spec *spec,
                         struct workspace_request *request, struct error *err)
{
    request->agent = json_get_string(action, "agent");
    request->session = json_get_string(action, "session");
    const bool is_default = !request->session.len && !spec->has_workspace;
    if (!str_is_name(request->agent, "_-", ID_BYTES) ||
        (!is_default && !str_is_name(request->session, "_-", ID_BYTES)))
        return fail(err, ERR_INVALID, "%s needs the action's agent and session",
                    spec->has_workspace ? "a workspace" : "a staged mount");
    if (is_default)
        request->session = STR(DEFAULT_SESSION);
    return (!spec->has_workspace ||
            read_expiry(action, "workspace", &request->workspace_ms, err)) &&
           (!sandbox_spec_count_staged(spec) ||
            read_expiry(action, "layer", &request->staged_ms, err));
}

static bool adopt_entry(void *state, struct tree_entry *entry, struct error *err)
{
    layer_count(state, &entry->status, 1);
    return layer_give_to_job(entry->folder, entry->name) || fail_errno(err, "cannot make a file");
}

/* Release 0.1.0 kept a workspace as an archive. That goes last, so a crash means starting over. */
static bool migrate_workspace(struct session *session, struct error *err)
{
    CLEANUP(layer_close)
    struct layer layer = {.is_workspace = true,
                          .tree = -1,
                          .real = -1,
                          .index = -1,
                          .folder = -1,
                          .name = WORKSPACE_LAYER};
    struct stat status;
    if (fstat(session->lock.archive, &status) < 0 || !tree_remove(session->folder, layer.name))
        return fail_errno(err, "cannot open the workspace");
    return layer_open(session->folder, &layer, err) &&
           (!status.st_size || archive_unpack(session->lock.archive, layer.tree, err)) &&
           tree_walk(layer.tree, adopt_entry, &layer.state, err) &&
           layer_write_state(layer.folder, &layer.state, err) &&
           (syncfs(layer.folder) == 0 || fail_errno(err, "cannot write the workspace")) &&
           workspace_store_remove_archive(&session->lock, err);
}

/* Two layers could then hold changes to one file. Not so if the mount covers its own files. */
static bool shares_files(const struct layer *outer, const struct sandbox_mount *mount)
{
    if (!sandbox_spec_lies_in(mount->host, outer->host))
        return sandbox_spec_lies_in(outer->host, mount->host);
    return !sandbox_spec_lies_in(mount->at, outer->at) ||
           !str_equal(str_skip(mount->at, outer->at.len), str_skip(mount->host, outer->host.len));
}

static bool open_layer(struct session *session, const char *folder, struct sandbox_mount *mount,
                       const struct sandbox_spec *spec, struct error *err)
{
    for (size_t i = 0; i < session->layer_count; i++)
        if (shares_files(&session->layers[i], mount))
            return fail(err, ERR_INVALID, "the staged mounts at %s and %s share files; keep one",
                        session->layers[i].at.ptr, mount->at.ptr);

    struct layer *layer = &session->layers[session->layer_count++];
    *layer = (struct layer){mount->host, sandbox_spec_shown_at(mount), .worktree = mount->worktree,
                            .index_path = STR(".git/index"),
                            .is_workspace = spec->has_workspace && str_is(mount->at, SANDBOX_WORK)};
    /* Each worktree has a layer of its own over their repository. */
    const struct digest name = mount->worktree.len ? DIGEST_OF_LINES(mount->worktree, mount->host)
                                                   : digest_of(mount->host);
    snprintf(layer->name, sizeof layer->name, "%.20s",
             layer->is_workspace ? WORKSPACE_LAYER : name.hex);
    if (!layer_open(session->folder, layer, err) ||
        (mount->worktree.len && !arena_printf(&session->arena, &layer->index_path, err,
                                              "worktrees/%s/index", mount->worktree.ptr)) ||
        !arena_printf(&session->arena, &mount->layer, err, "%s/%s", folder, layer->name))
        return false;
    layer->real = beneath_root(mount->host.ptr, O_PATH | O_DIRECTORY);
    if (layer->real < 0 && errno == ENOTDIR)
        return fail(err, ERR_INVALID, "cannot stage %s: it is not a folder", mount->host.ptr);
    if (layer->real < 0)
        return fail_errno(err, "cannot stage %s", mount->host.ptr);
    struct stat status;
    layer->index =
        git_view_find((struct git_view){-1, .real = layer->real}, layer->index_path, &status);
    struct str_list globs;
    return layer->is_workspace || (hide_job_globs(spec->hide, &session->arena, &globs, err) &&
                                   layer_add_names(layer, LAYER_HIDE, globs, err));
}

static bool open_layers(struct session *session, struct sandbox_spec *spec, struct error *err)
{
    char folder[PATH_MAX];
    if (!realpath(path_fd_path(session->folder).text, folder))
        return fail_errno(err, "cannot find the session's folder");
    struct sandbox_mount workspace = {.at = STR(SANDBOX_WORK), .staged = true};
    if (spec->has_workspace && (!arena_printf(&session->arena, &workspace.host, err,
                                              "%s/" WORKSPACE_LAYER "/" LAYER_EMPTY, folder) ||
                                !sandbox_spec_add_mount(spec, workspace, err)))
        return false;
    for (struct sandbox_mount *each = spec->mounts; each < spec->mounts + spec->mount_count; each++)
        if (each->staged && !open_layer(session, folder, each, spec, err))
            return false;
    return true;
}

bool session_take(struct workspace_store *store, const struct json *action,
                  struct sandbox_spec *spec, int stop_fd, struct session **out, struct error *err)
{
    struct workspace_request request = {.wait_ms = spec->time_ms, .stop_fd = stop_fd};
    CLEANUP(session_releasep) struct session *session = malloc(sizeof *session);
    if (!session)
        return fail(err, ERR_RETRY, "no memory for a session");
    *session =
        (struct session){.folder = -1, .lock = WORKSPACE_LOCK_NONE, .arena = arena_with_limit(MIB)};
    if (!read_request(action, spec, &request, err) ||
        !workspace_store_take(store, &request, &session->lock, err))
        return false;
    session->folder = session->lock.session;
    if (!journal_settle(session->folder, err) ||
        (spec->has_workspace && session->lock.archive >= 0 && !migrate_workspace(session, err)) ||
        !open_layers(session, spec, err))
        return false;
    clock_gettime(CLOCK_REALTIME, &session->taken_at);
    *out = TAKE(session);
    return true;
}

void session_release(struct session *session)
{
    while (session->layer_count)
        layer_close(&session->layers[--session->layer_count]);
    journal_abandon(session->folder);
    workspace_store_release(&session->lock);
    arena_release(&session->arena);
    free(session);
}
