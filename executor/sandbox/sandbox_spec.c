#include "executor/sandbox/sandbox_spec.h"

#include "executor/sandbox/sandbox.h"
#include "executor/schema_check.h"

#include <limits.h>

/* Far above any real limit, and small enough that sums of limits cannot overflow. */
#define LARGEST_LIMIT (INT64_C(1) << 56)

bool sandbox_spec_lies_in(struct str path, struct str folder)
{
    return str_is(folder, "/") ||
           (str_starts(path, folder) && (path.len == folder.len || path.ptr[folder.len] == '/'));
}

bool sandbox_spec_is_plain_path(struct str path)
{
    if (!str_starts(path, STR("/")) || str_has(path, '\0') || path.len >= PATH_MAX)
        return false;
    struct str segment, rest = str_skip(path, 1);
    for (bool more = true; more;) {
        more = str_cut(rest, '/', &segment, &rest);
        if (!segment.len || str_is(segment, ".") || str_is(segment, ".."))
            return false;
    }
    return true;
}

static bool parse_limit(const struct json *sandbox, const char *key, int64_t *out,
                        struct error *err)
{
    if (!json_get_int(sandbox, key, out) || *out < 1 || *out > LARGEST_LIMIT)
        return fail(err, ERR_INVALID, "sandbox.%s must be a whole number from 1 to 2^56", key);
    return true;
}

static bool add_mount(struct sandbox_spec *spec, const struct json *item, struct error *err)
{
    const struct sandbox_mount mount = {json_get_string(item, "host"),
                                        json_get_string(item, "at"),
                                        json_get_bool(item, "write"),
                                        .staged = json_get_bool(item, "staged"),
                                        .git_file = json_get_string(item, "git_file"),
                                        .worktree = json_get_string(item, "worktree")};
    if (!str_starts(mount.host, STR("/")) || str_has(mount.host, '\0'))
        return fail(err, ERR_INVALID, "a mount's `host` must be an absolute path");
    if (!sandbox_spec_is_plain_path(mount.at) || sandbox_spec_lies_in(mount.at, STR("/proc")))
        return fail(err, ERR_INVALID, "nothing can be mounted at \"%.*s\"; use a path like /data",
                    STR_ARG(mount.at));
    if (mount.write && mount.staged)
        return fail(err, ERR_INVALID, "a mount cannot have both `write` and `staged`");
    return schema_check_keys(item, "a mount", "host at write staged git_file worktree", err) &&
           schema_check_type(item, "a mount", "staged", JSON_BOOL, err) &&
           sandbox_spec_add_mount(spec, mount, err);
}

bool sandbox_spec_add_mount(struct sandbox_spec *spec, struct sandbox_mount mount,
                            struct error *err)
{
    if (spec->mount_count == SANDBOX_SPEC_MAX_MOUNTS)
        return fail(err, ERR_INVALID, "a job can have at most %d mounts", SANDBOX_SPEC_MAX_MOUNTS);
    if (mount.staged && sandbox_spec_count_staged(spec) == SANDBOX_SPEC_MAX_STAGED)
        return fail(err, ERR_INVALID, "a job can have at most %d staged mounts",
                    SANDBOX_SPEC_MAX_STAGED);
    const struct sandbox_mount *outer = sandbox_spec_mount_of(spec, mount.at);
    if (outer && str_equal(outer->at, mount.at))
        return fail(err, ERR_INVALID, "there are two mounts at %s", mount.at.ptr);

    size_t place = spec->mount_count++;
    for (; place > 0 && spec->mounts[place - 1].at.len > mount.at.len; place--)
        spec->mounts[place] = spec->mounts[place - 1];
    spec->mounts[place] = mount;
    return true;
}

static bool parse_env(const struct json *env, struct sandbox_spec *spec, struct error *err)
{
    bool sound = !env || env->type == JSON_OBJECT;
    JSON_EACH (member, env)
        sound = sound && str_is_name(member->key, "_", NAME_MAX) && member->type == JSON_STRING &&
                !str_has(member->text, '\0');
    spec->env = env;
    return sound || fail(err, ERR_INVALID, "sandbox.env must map names of variables to text");
}

static bool parse_list(const struct json *sandbox, const char *key, const char *what,
                       const struct json **out, struct error *err)
{
    *out = json_get(sandbox, key);
    bool sound = !*out || json_is(*out, JSON_ARRAY);
    JSON_EACH (item, *out)
        sound = sound && item->type == JSON_STRING && item->text.len && !str_has(item->text, '\0');
    return sound || fail(err, ERR_INVALID, "sandbox.%s must be a list of %s", key, what);
}

bool sandbox_spec_parse(const struct json *sandbox, struct sandbox_spec *out, struct error *err)
{
    static const char keys[] = "isolation time_ms cpu_ms memory processes disk output mounts "
                               "inputs outputs workspace network env secrets pins image module "
                               "layer hide durable work_alias path";
    *out = (struct sandbox_spec){.isolation = json_get_string(sandbox, "isolation")};
    out->has_workspace = json_get(sandbox, "workspace") != NULL;
    out->leaves_files = !out->has_workspace && json_get(sandbox, "outputs");
    out->is_durable = json_get_bool(sandbox, "durable");
    out->work_alias = json_get_string(sandbox, "work_alias");
    if (json_get(sandbox, "work_alias") && !sandbox_spec_is_plain_path(out->work_alias))
        return fail(err, ERR_INVALID, "sandbox.work_alias must be a plain, absolute path");
    if (!out->isolation.len)
        return fail(err, ERR_INVALID, "the action has no `sandbox` with an `isolation`");
    if (!schema_check_keys(sandbox, "sandbox", keys, err) ||
        !parse_env(json_get(sandbox, "env"), out, err) ||
        !parse_list(sandbox, "hide", "globs", &out->hide, err) ||
        !parse_list(sandbox, "path", "folders", &out->path, err) ||
        !pinned_parse(sandbox, &out->pinned, err) ||
        !parse_limit(sandbox, "time_ms", &out->time_ms, err) ||
        (json_get(sandbox, "cpu_ms") && !parse_limit(sandbox, "cpu_ms", &out->cpu_ms, err)) ||
        !parse_limit(sandbox, "memory", &out->memory, err) ||
        !parse_limit(sandbox, "processes", &out->processes, err) ||
        !parse_limit(sandbox, "disk", &out->disk, err) ||
        !parse_limit(sandbox, "output", &out->output, err))
        return false;

    const struct json *mounts = json_get(sandbox, "mounts");
    if (mounts && !json_is(mounts, JSON_ARRAY))
        return fail(err, ERR_INVALID, "sandbox.mounts must be a list");
    JSON_EACH (item, mounts)
        if (!add_mount(out, item, err))
            return false;
    return true;
}

void sandbox_spec_write(struct buf *out, const char *key, const struct sandbox_spec *spec)
{
    json_open(out, key, '{');
    json_put_string(out, "isolation", spec->isolation);
    json_put_int(out, "time_ms", spec->time_ms);
    json_put_int(out, "memory", spec->memory);
    json_put_int(out, "processes", spec->processes);
    json_put_int(out, "disk", spec->disk);
    json_put_int(out, "output", spec->output);
    if (spec->is_durable)
        json_put_bool(out, "durable", true);
    json_put_optional(out, "work_alias", spec->work_alias);
    if (spec->env)
        json_put_value(out, "env", spec->env);
    if (spec->path)
        json_put_value(out, "path", spec->path);
    if (spec->hide)
        json_put_value(out, "hide", spec->hide);
    pinned_put(out, &spec->pinned);
    json_open(out, "mounts", '[');
    for (size_t i = 0; i < spec->mount_count; i++) {
        json_open(out, NULL, '{');
        json_put_string(out, "host", spec->mounts[i].host);
        json_put_string(out, "at", spec->mounts[i].at);
        json_put_bool(out, "write", spec->mounts[i].write);
        if (spec->mounts[i].staged)
            json_put_bool(out, "staged", true);
        json_put_optional(out, "git_file", spec->mounts[i].git_file);
        json_put_optional(out, "worktree", spec->mounts[i].worktree);
        json_close(out, '}');
    }
    json_close(out, ']');
    json_close(out, '}');
}

bool sandbox_spec_may_write(const struct sandbox_mount *mount)
{
    return mount->write || mount->staged;
}

struct str sandbox_spec_shown_at(const struct sandbox_mount *mount)
{
    return mount->git_file.len ? mount->git_file : mount->at;
}

size_t sandbox_spec_count_staged(const struct sandbox_spec *spec)
{
    size_t count = 0;
    for (size_t i = 0; i < spec->mount_count; i++)
        count += spec->mounts[i].staged;
    return count;
}

bool sandbox_spec_is_in_work(struct str path)
{
    return sandbox_spec_lies_in(path, STR(SANDBOX_WORK));
}

const struct sandbox_mount *sandbox_spec_mount_of(const struct sandbox_spec *spec, struct str path)
{
    for (size_t i = spec->mount_count; i-- > 0;)
        if (sandbox_spec_lies_in(path, spec->mounts[i].at))
            return &spec->mounts[i];
    return NULL;
}
