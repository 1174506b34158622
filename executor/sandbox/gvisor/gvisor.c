/* gvisor - a container that holds an OCI runtime, which holds the job.
 *
 * The container has the job's files, limits and listeners, and confines the runtime. So whoever
 * breaks out of the runtime has no more than the job is permitted. See launcher/oci/, and
 * unconfined.h for a runtime that cannot work in a container.
 */
#include "executor/sandbox/argv_json.h"
#include "executor/sandbox/container/container.h"
#include "executor/sandbox/gvisor/bundle.h"
#include "executor/sandbox/gvisor/unconfined.h"
#include "executor/sandbox/microvm/machine.h"

#include <sys/stat.h>

#define SETTING "executor.oci_runtime"
#define PLAN_BYTES (64 * KIB)

/* Nothing is cached, since mounts come after the start and the host may change them. */
#define RUNSC_OPTIONS "--rootless --network=none --ignore-cgroups --file-access=shared"

static bool is_runsc(struct str program)
{
    return str_is(program, "runsc") || str_ends(program, STR("/runsc"));
}

static void add_command(struct doc argv, struct str_list words)
{
    doc_string(argv, NULL, words.items[0]);
    argv_json_add(argv, is_runsc(words.items[0]) ? RUNSC_OPTIONS : "");
    for (size_t i = 1; i < words.count; i++)
        doc_string(argv, NULL, words.items[i]);
    argv_json_add(argv, "--root " BUNDLE_STATE " run --bundle " BUNDLE_FOLDER " job");
}

static bool check_devices(struct str_list devices, struct error *err)
{
    if (devices.count > SANDBOX_MAX_DEVICES)
        return fail(err, ERR_INVALID, "executor.oci_devices names more than %d",
                    SANDBOX_MAX_DEVICES);
    for (const struct str *path = devices.items; path < devices.items + devices.count; path++) {
        struct stat status;
        if (!sandbox_spec_is_plain_path(*path) || !sandbox_spec_lies_in(*path, STR("/dev")) ||
            lstat(path->ptr, &status) < 0 || !S_ISCHR(status.st_mode))
            return fail(err, ERR_INVALID,
                        "executor.oci_devices names %s, which is no character device in /dev",
                        path->ptr);
    }
    return true;
}

static bool gvisor_open(const struct sandbox_options *options, struct sandbox_pool **out,
                        struct error *err)
{
    const struct str_list words = config_list(options->config, SETTING);
    if (!words.count)
        return fail(err, ERR_INVALID, SETTING " must name a program, such as runsc");
    if (config_flag(options->config, "executor.oci_unconfined"))
        return microvm_open_with(unconfined_open, options, out, err);
    const struct str_list devices = config_list(options->config, "executor.oci_devices");
    if (!check_devices(devices, err))
        return false;

    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    CLEANUP(doc_release) struct doc config = doc_new_object(PLAN_BYTES);
    CLEANUP(doc_release) struct doc plan = doc_new_object(PLAN_BYTES);
    struct str text;
    bundle_fill_config(config, !is_runsc(words.items[0]));
    if (!doc_finish(config, &arena, &text, err))
        return false;
    add_command(doc_array(plan, "command"), words);
    doc_string(plan, "config", text);
    doc_strings(plan, "devices", devices);
    return doc_finish(plan, &arena, &text, err) && container_open_with(text, options, out, err);
}

const struct sandbox_level sandbox_gvisor = {.name = "gvisor", .open = gvisor_open};
