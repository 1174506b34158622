#include "executor/sandbox/gvisor/bundle.h"

#include "common/json.h"
#include "executor/sandbox/sandbox.h"

#define INNER_PROC BUNDLE_INNER_ROOT "/proc/"

static void put_words(struct buf *out, const char *key, const char *words)
{
    json_open(out, key, '[');
    for (struct str word, rest = str_from(words); rest.len;) {
        str_cut(rest, ' ', &word, &rest);
        json_put_string(out, NULL, word);
    }
    json_close(out, ']');
}

/* It starts as the runtime's root, which is the job's user outside, to call itself SANDBOX_ID in a
 * user namespace of its own. Linux wants CAP_SETFCAP for that. */
static void put_process(struct buf *out)
{
    json_open(out, "process", '{');
    put_words(out, "args", BUNDLE_INIT " " BUNDLE_INIT_ARGUMENT);
    put_words(out, "env", "HOME=" SANDBOX_WORK);
    json_put_text(out, "cwd", "/");
    json_put_raw(out, "user", STR("{\"uid\":0,\"gid\":0}"));
    json_put_bool(out, "noNewPrivileges", true);
    json_open(out, "capabilities", '{');
    put_words(out, "bounding", "CAP_SETFCAP");
    put_words(out, "permitted", "CAP_SETFCAP");
    put_words(out, "effective", "CAP_SETFCAP");
    json_close(out, '}');
    json_close(out, '}');
}

static void put_mount(struct buf *out, const char *at, const char *type, const char *source,
                      const char *options)
{
    json_open(out, NULL, '{');
    json_put_text(out, "destination", at);
    json_put_text(out, "type", type);
    json_put_text(out, "source", source);
    put_words(out, "options", options);
    json_close(out, '}');
}

/* A job's own mounts come later, by propagation. */
static void put_linux(struct buf *out, bool with_inner_root)
{
    static const char *const namespaces[] = {"mount", "pid", "network", "ipc", "uts"};
    json_open(out, "linux", '{');
    json_put_text(out, "rootfsPropagation", "rslave");
    json_open(out, "namespaces", '[');
    for (size_t i = 0; i < ARRAY_LEN(namespaces); i++) {
        json_open(out, NULL, '{');
        json_put_text(out, "type", namespaces[i]);
        json_close(out, '}');
    }
    json_close(out, ']');
    if (with_inner_root)
        put_words(out, "maskedPaths",
                  INNER_PROC "cmdline " INNER_PROC "kallsyms " INNER_PROC "keys " INNER_PROC
                             "key-users");
    json_close(out, '}');
}

void bundle_put_config(struct buf *out, bool with_inner_root)
{
    json_open(out, NULL, '{');
    json_put_text(out, "ociVersion", "1.0.2");
    json_put_text(out, "hostname", "sandbox");
    put_process(out);
    /* Not "readonly": the host's kernel holds each mount to its grant, whatever the runtime does.
     */
    json_put_raw(out, "root", STR("{\"path\":\"" BUNDLE_ROOT "\"}"));
    json_open(out, "mounts", '[');
    put_mount(out, "/proc", "proc", "proc", "nosuid nodev noexec");
    /* Else runsc puts file systems of its own there, which `disk` would not bound. */
    put_mount(out, "/tmp", "bind", BUNDLE_ROOT "/tmp", "rbind rslave nosuid nodev");
    put_mount(out, "/dev/shm", "bind", BUNDLE_ROOT "/dev/shm", "rbind rslave nosuid nodev");
    if (with_inner_root) {
        put_mount(out, BUNDLE_INNER_ROOT, "bind", BUNDLE_PEER, "rbind rslave");
        put_mount(out, BUNDLE_INNER_ROOT "/proc", "proc", "proc", "nosuid nodev noexec");
    }
    json_close(out, ']');
    put_linux(out, with_inner_root);
    json_close(out, '}');
}
