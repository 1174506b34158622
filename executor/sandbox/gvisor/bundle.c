#include "executor/sandbox/gvisor/bundle.h"

#include "executor/sandbox/argv_json.h"
#include "executor/sandbox/sandbox.h"

#define INNER_PROC BUNDLE_INNER_ROOT "/proc/"

void bundle_begin_config(struct buf *out, const char *words, const char *capabilities)
{
    json_open(out, NULL, '{');
    json_put_text(out, "ociVersion", "1.0.2");
    json_put_text(out, "hostname", "sandbox");
    json_open(out, "process", '{');
    argv_json_put_array(out, "args", words);
    argv_json_put_array(out, "env", "HOME=" SANDBOX_HOME);
    json_put_text(out, "cwd", "/");
    json_put_raw(out, "user", STR("{\"uid\":0,\"gid\":0}"));
    json_put_bool(out, "noNewPrivileges", true);
    json_open(out, "capabilities", '{');
    argv_json_put_array(out, "bounding", capabilities);
    argv_json_put_array(out, "permitted", capabilities);
    argv_json_put_array(out, "effective", capabilities);
    json_close(out, '}');
    json_close(out, '}');
}

void bundle_put_mount(struct buf *out, const char *at, const char *type, const char *source,
                      const char *options)
{
    json_open(out, NULL, '{');
    json_put_text(out, "destination", at);
    json_put_text(out, "type", type);
    json_put_text(out, "source", source);
    argv_json_put_array(out, "options", options);
    json_close(out, '}');
}

void bundle_put_namespaces(struct buf *out, const char *types)
{
    json_open(out, "namespaces", '[');
    for (struct str type, rest = str_from(types); rest.len;) {
        str_cut(rest, ' ', &type, &rest);
        json_open(out, NULL, '{');
        json_put_string(out, "type", type);
        json_close(out, '}');
    }
    json_close(out, ']');
}

/* A job's own mounts come later, by propagation. */
static void put_linux(struct buf *out, bool with_inner_root)
{
    json_open(out, "linux", '{');
    json_put_text(out, "rootfsPropagation", "rslave");
    bundle_put_namespaces(out, "mount pid network ipc uts");
    if (with_inner_root)
        argv_json_put_array(out, "maskedPaths",
                            INNER_PROC "cmdline " INNER_PROC "kallsyms " INNER_PROC
                                       "keys " INNER_PROC "key-users");
    json_close(out, '}');
}

void bundle_put_config(struct buf *out, bool with_inner_root)
{
    /* It starts as the runtime's root, which is the job's user outside, to call itself SANDBOX_ID
     * in a user namespace of its own. Linux wants CAP_SETFCAP for that. */
    bundle_begin_config(out, BUNDLE_INIT " " BUNDLE_INIT_ARGUMENT, "CAP_SETFCAP");
    /* Not "readonly": the host's kernel holds each mount to its permissions, in any runtime. */
    json_put_raw(out, "root", STR("{\"path\":\"" BUNDLE_ROOT "\"}"));
    json_open(out, "mounts", '[');
    bundle_put_mount(out, "/proc", "proc", "proc", "nosuid nodev noexec");
    /* Else runsc puts file systems of its own there, which `disk` would not bound. */
    bundle_put_mount(out, "/tmp", "bind", BUNDLE_ROOT "/tmp", "rbind rslave nosuid nodev");
    bundle_put_mount(out, "/dev/shm", "bind", BUNDLE_ROOT "/dev/shm", "rbind rslave nosuid nodev");
    if (with_inner_root) {
        bundle_put_mount(out, BUNDLE_INNER_ROOT, "bind", BUNDLE_PEER, "rbind rslave");
        bundle_put_mount(out, BUNDLE_INNER_ROOT "/proc", "proc", "proc", "nosuid nodev noexec");
    }
    json_close(out, ']');
    put_linux(out, with_inner_root);
    json_close(out, '}');
}
