/* gvisor - a container that holds an OCI runtime, which holds the job.
 *
 * The container has the job's files, limits and listeners, and confines the runtime. So whoever
 * breaks out of the runtime has no more than the job is permitted. See launcher/oci/, and
 * unconfined.h for a runtime that cannot work in a container.
 */
#include "executor/sandbox/container/container.h"
#include "executor/sandbox/gvisor/bundle.h"
#include "executor/sandbox/gvisor/unconfined.h"
#include "executor/sandbox/microvm/machine.h"

#include <sys/stat.h>

#define SETTING "executor.oci_runtime"
#define PLAN_BYTES (64 * KIB)

/* Nothing is cached, since mounts come after the start and the host may change them. */
static const char *const runsc_options[] = {"--rootless", "--network=none", "--ignore-cgroups",
                                            "--file-access=shared"};
static const char *const run_bundle[] = {"--root",   BUNDLE_STATE,  "run",
                                         "--bundle", BUNDLE_FOLDER, "job"};

static bool is_runsc(struct str program)
{
    return str_is(program, "runsc") || str_ends(program, STR("/runsc"));
}

static void put_command(struct buf *out, struct str_list words)
{
    json_open(out, "command", '[');
    json_put_string(out, NULL, words.items[0]);
    for (size_t i = 0; is_runsc(words.items[0]) && i < ARRAY_LEN(runsc_options); i++)
        json_put_text(out, NULL, runsc_options[i]);
    for (size_t i = 1; i < words.count; i++)
        json_put_string(out, NULL, words.items[i]);
    for (size_t i = 0; i < ARRAY_LEN(run_bundle); i++)
        json_put_text(out, NULL, run_bundle[i]);
    json_close(out, ']');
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

    CLEANUP(buf_release) struct buf config = buf_with_limit(PLAN_BYTES);
    CLEANUP(buf_release) struct buf plan = buf_with_limit(PLAN_BYTES);
    struct str text;
    bundle_put_config(&config, !is_runsc(words.items[0]));
    if (!buf_finish(&config, &text, err))
        return false;
    json_open(&plan, NULL, '{');
    put_command(&plan, words);
    json_put_string(&plan, "config", text);
    json_put_strings(&plan, "devices", devices);
    json_close(&plan, '}');
    return buf_finish(&plan, &text, err) && container_open_with(text, options, out, err);
}

const struct sandbox_level sandbox_gvisor = {.name = "gvisor", .open = gvisor_open};
