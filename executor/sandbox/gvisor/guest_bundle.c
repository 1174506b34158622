#include "executor/sandbox/gvisor/guest_bundle.h"

#include "common/io.h"
#include "executor/sandbox/container/host_files.h"
#include "executor/sandbox/gvisor/bundle.h"
#include "executor/sandbox/microvm/protocol.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define ROOT "rootfs"
#define CONFIG "config.json"
#define CAPABILITIES                                                                    \
    "CAP_CHOWN CAP_DAC_OVERRIDE CAP_FOWNER CAP_KILL CAP_SETGID CAP_SETUID CAP_SETFCAP " \
    "CAP_SYS_ADMIN CAP_SYS_PTRACE"

enum mounted {
    NOTHING,
    HOSTS,   /* the host's own of that path */
    PROGRAM, /* ours of that name */
};

/* Every mount point is here, so that a runtime adds nothing and removing it needs no walk. Those
 * of no type lie in a tmpfs. */
static const struct entry {
    const char *path;
    mode_t type;
    enum mounted mounted;
} layout[] = {
    {"", S_IFDIR, NOTHING},
    {"/usr", S_IFDIR, HOSTS},
    {"/bin", S_IFLNK, NOTHING},
    {"/sbin", S_IFLNK, NOTHING},
    {"/lib", S_IFLNK, NOTHING},
    {"/lib64", S_IFLNK, NOTHING},
    {"/etc", S_IFDIR, NOTHING},
    {"/etc/alternatives", 0, HOSTS},
    {"/etc/ld.so.cache", 0, HOSTS},
    {"/dev", S_IFDIR, NOTHING},
    {"/proc", S_IFDIR, NOTHING},
    {"/sys", S_IFDIR, NOTHING},
    {"/tmp", S_IFDIR, NOTHING},
    {GUEST_MOUNTS, S_IFDIR, NOTHING},
    {GUEST_FOLDER, S_IFDIR, NOTHING},
    {GUEST_FOLDER "/" GUEST_PROGRAM, S_IFREG, PROGRAM},
    {GUEST_FOLDER "/warden-launcher", S_IFREG, PROGRAM},
};

struct path {
    char text[64];
};

static struct path join(const char *head, const char *tail)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%s%s", head, tail);
    return path;
}

/* Sets errno. */
static bool add_entry(int folder, const struct entry *entry)
{
    const struct path path = join(ROOT, entry->path);
    if (!entry->type)
        return true;
    if (entry->type == S_IFLNK)
        return symlinkat(join("usr", entry->path).text, folder, path.text) == 0;
    return (entry->type == S_IFDIR ? mkdirat(folder, path.text, 0)
                                   : mknodat(folder, path.text, S_IFREG, 0)) == 0 &&
           fchmodat(folder, path.text, 0755, 0) == 0;
}

static bool add_mounts(struct doc mounts, struct arena *arena, struct error *err)
{
    bundle_add_mount(mounts, "/proc", "proc", "proc", "nosuid nodev noexec");
    bundle_add_mount(mounts, "/dev", "tmpfs", "tmpfs", "nosuid mode=755");
    bundle_add_mount(mounts, "/etc", "tmpfs", "tmpfs", "nosuid nodev mode=755");
    bundle_add_mount(mounts, "/sys", "sysfs", "sysfs", "nosuid nodev noexec ro");
    bundle_add_mount(mounts, "/sys/fs/cgroup", "cgroup", "cgroup", "nosuid nodev noexec rw");
    for (const struct entry *entry = layout; entry < layout + ARRAY_LEN(layout); entry++) {
        struct str source = str_from(entry->path);
        if (entry->mounted == PROGRAM &&
            !io_sibling_program(arena, entry->path + sizeof GUEST_FOLDER, &source, err))
            return false;
        if (entry->mounted == PROGRAM || (entry->mounted == HOSTS && access(source.ptr, F_OK) == 0))
            bundle_add_mount(mounts, entry->path, "bind", source.ptr, "bind ro nosuid nodev");
    }
    struct str list;
    if (!host_files_find(arena, &list, err))
        return false;
    for (struct host_file file; host_files_next(&list, &file);)
        if (str_starts(file.at, STR("/etc/")))
            bundle_add_mount(mounts, file.at.ptr, "bind", file.source.ptr, "bind ro nosuid nodev");
    return true;
}

static struct doc add_fuse_device(struct doc parent)
{
    const struct doc device = doc_object(doc_array(parent, "devices"), NULL);
    doc_text(device, "type", "c");
    doc_int(device, "major", 10);
    doc_int(device, "minor", 229);
    return device;
}

static void add_linux(struct doc config, int64_t ram)
{
    const struct doc platform = bundle_add_linux(config, "mount pid network ipc uts cgroup");
    const struct doc resources = doc_object(platform, "resources");
    const struct doc node = add_fuse_device(platform), rule = add_fuse_device(resources);
    doc_text(node, "path", "/dev/fuse");
    doc_int(node, "fileMode", 0600);
    doc_bool(rule, "allow", true);
    doc_text(rule, "access", "rw");
    doc_int(doc_object(resources, "memory"), "limit", ram);
}

static bool write_config(const char *folder, int64_t ram, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    CLEANUP(doc_release) struct doc config = doc_new_object(64 * KIB);
    struct str root, file, text;
    if (!arena_printf(&arena, &root, err, "%s/" ROOT, folder) ||
        !arena_printf(&arena, &file, err, "%s/" CONFIG, folder))
        return false;
    bundle_begin_config(config, GUEST_FOLDER "/" GUEST_PROGRAM " " GUEST_IN_RUNTIME, CAPABILITIES);
    const struct doc rootfs = doc_object(config, "root");
    doc_string(rootfs, "path", root);
    doc_bool(rootfs, "readonly", true);
    add_linux(config, ram);
    return add_mounts(doc_array(config, "mounts"), &arena, err) &&
           doc_finish(config, &arena, &text, err) &&
           io_write_file(file.ptr, text, 0600, IO_REPLACE, err);
}

bool guest_bundle_make(int64_t ram, struct guest_bundle *out, struct error *err)
{
    const char *temporary =
        str_starts(str_from(getenv("TMPDIR")), STR("/")) ? getenv("TMPDIR") : "/tmp";
    snprintf(out->folder, sizeof out->folder, "%s/warden-bundle-XXXXXX", temporary);
    if (!mkdtemp(out->folder)) {
        out->folder[0] = '\0';
        return fail_errno(err, "cannot make a bundle in %s", temporary);
    }
    CLEANUP(closep) const int folder = open(out->folder, O_PATH | O_CLOEXEC);
    for (size_t i = 0; i < ARRAY_LEN(layout); i++)
        if (!add_entry(folder, &layout[i]))
            return fail_errno(err, "cannot fill the bundle %s", out->folder);
    return write_config(out->folder, ram, err);
}

void guest_bundle_remove(struct guest_bundle *bundle)
{
    CLEANUP(closep) const int folder = open(bundle->folder, O_PATH | O_CLOEXEC);
    if (folder < 0)
        return;
    for (size_t i = ARRAY_LEN(layout); i-- > 0;)
        unlinkat(folder, join(ROOT, layout[i].path).text,
                 layout[i].type == S_IFDIR ? AT_REMOVEDIR : 0);
    unlinkat(folder, CONFIG, 0);
    rmdir(bundle->folder);
}
