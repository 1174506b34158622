#include "executor/launcher/preload_shim.h"

#include "executor/launcher/root.h"
#include "executor/sandbox/gvisor/bundle.h"
#include "executor/sandbox/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define PRELOAD "/job/preload.so"

#define EMBED(name, file)                                                                         \
    __asm__(".pushsection .rodata; " #name ": .incbin \"" file "\"; " #name "_end: .popsection"); \
    extern const char name[], name##_end[] /* NOLINT(bugprone-macro-parentheses) */
#define EMBEDDED(name) ((struct str){name, (uintptr_t)name##_end - (uintptr_t)(name)})

EMBED(gvisor, "gvisor.so");
EMBED(wasmer, "wasmer.so");
EMBED(node_proxy, "executor/launcher/preload/node_proxy.js");

static bool write_file(const char *path, struct str bytes, struct error *err)
{
    return root_add_file(path, bytes) || fail_errno(err, "cannot write %s", path);
}

bool preload_shim_gvisor_is_needed(void)
{
    struct stat status;
    return fstatat(AT_FDCWD, "/", &status, AT_NO_AUTOMOUNT) < 0 && errno == EINVAL;
}

bool preload_shim_gvisor(struct error *err)
{
    return write_file(BUNDLE_ROOT PRELOAD, EMBEDDED(gvisor), err) &&
           write_file(BUNDLE_ROOT "/etc/ld.so.preload", STR(PRELOAD "\n"), err);
}

bool preload_shim_node(struct error *err)
{
    return write_file(SANDBOX_NODE_PROXY, EMBEDDED(node_proxy), err);
}

bool preload_shim_wasmer(struct error *err)
{
    return write_file(PRELOAD, EMBEDDED(wasmer), err) &&
           write_file("/etc/ld.so.preload", STR(PRELOAD "\n"), err);
}
