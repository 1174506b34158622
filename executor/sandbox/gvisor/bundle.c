#include "executor/sandbox/gvisor/bundle.h"

#include "executor/sandbox/argv_json.h"
#include "executor/sandbox/sandbox.h"

#define INNER_PROC BUNDLE_INNER_ROOT "/proc/"

void bundle_begin_config(struct doc config, const char *words, const char *capabilities)
{
    doc_text(config, "ociVersion", "1.0.2");
    doc_text(config, "hostname", "sandbox");
    const struct doc process = doc_object(config, "process");
    argv_json_add(doc_array(process, "args"), words);
    argv_json_add(doc_array(process, "env"), "HOME=" SANDBOX_HOME);
    doc_text(process, "cwd", "/");
    const struct doc user = doc_object(process, "user");
    doc_int(user, "uid", 0);
    doc_int(user, "gid", 0);
    doc_bool(process, "noNewPrivileges", true);
    const struct doc sets = doc_object(process, "capabilities");
    argv_json_add(doc_array(sets, "bounding"), capabilities);
    argv_json_add(doc_array(sets, "permitted"), capabilities);
    argv_json_add(doc_array(sets, "effective"), capabilities);
}

void bundle_add_mount(struct doc mounts, const char *at, const char *type, const char *source,
                      const char *options)
{
    const struct doc mount = doc_object(mounts, NULL);
    doc_text(mount, "destination", at);
    doc_text(mount, "type", type);
    doc_text(mount, "source", source);
    argv_json_add(doc_array(mount, "options"), options);
}

struct doc bundle_add_linux(struct doc config, const char *namespaces)
{
    const struct doc platform = doc_object(config, "linux");
    const struct doc list = doc_array(platform, "namespaces");
    for (struct str type, rest = str_from(namespaces); rest.len;) {
        str_cut(rest, ' ', &type, &rest);
        doc_string(doc_object(list, NULL), "type", type);
    }
    return platform;
}

void bundle_fill_config(struct doc config, bool with_inner_root)
{
    /* It starts as the runtime's root, which is the job's user outside, to call itself SANDBOX_ID
     * in a user namespace of its own. Linux wants CAP_SETFCAP for that. */
    bundle_begin_config(config, BUNDLE_INIT " " BUNDLE_INIT_ARGUMENT, "CAP_SETFCAP");
    /* Not "readonly": the host's kernel holds each mount to its permissions, in any runtime. */
    doc_text(doc_object(config, "root"), "path", BUNDLE_ROOT);
    const struct doc mounts = doc_array(config, "mounts");
    bundle_add_mount(mounts, "/proc", "proc", "proc", "nosuid nodev noexec");
    /* Else runsc puts file systems of its own there, which `disk` would not bound. */
    bundle_add_mount(mounts, "/tmp", "bind", BUNDLE_ROOT "/tmp", "rbind rslave nosuid nodev");
    bundle_add_mount(mounts, "/dev/shm", "bind", BUNDLE_ROOT "/dev/shm",
                     "rbind rslave nosuid nodev");
    const struct doc platform = bundle_add_linux(config, "mount pid network ipc uts");
    doc_text(platform, "rootfsPropagation", "rslave"); /* a job's own mounts come later, this way */
    if (!with_inner_root)
        return;
    bundle_add_mount(mounts, BUNDLE_INNER_ROOT, "bind", BUNDLE_PEER, "rbind rslave");
    bundle_add_mount(mounts, BUNDLE_INNER_ROOT "/proc", "proc", "proc", "nosuid nodev noexec");
    argv_json_add(doc_array(platform, "maskedPaths"), INNER_PROC
                  "cmdline " INNER_PROC "kallsyms " INNER_PROC "keys " INNER_PROC "key-users");
}
