#include "executor/sandbox/microvm/initrd.h"

#include "common/io.h"
#include "executor/archive/archive.h"
#include "executor/sandbox/container/channel.h"
#include "executor/sandbox/microvm/protocol.h"

#include <errno.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#define INITRD_BYTES (24 * MIB)

static void pad(struct buf *out)
{
    buf_add(out, (struct str){"\0\0\0", -out->len % 4});
}

/* In the "newc" form of cpio: thirteen numbers of eight digits, the name and the content. */
static void add_entry(struct buf *out, const char *name, mode_t mode, struct str content)
{
    buf_printf(out, "070701%08x%08x%016x%08x%08x%08zx%032x%08zx%08x" GUEST_FOLDER "/%s%c", 0, mode,
               0, 1, 0, content.len, 0, sizeof GUEST_FOLDER + strlen(name) + 1, 0, name, '\0');
    pad(out);
    buf_add(out, content);
    pad(out);
}

static bool add_file(struct buf *out, const char *name, const char *path, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(2 * INITRD_BYTES);
    struct str content;
    if (!io_read_file(&arena, path, INITRD_BYTES, &content, err))
        return false;
    add_entry(out, name, S_IFREG | 0755, content);
    return true;
}

bool initrd_load(struct arena *arena, const char *image, struct str *common, struct error *err)
{
    static const char *const programs[] = {GUEST_PROGRAM, "warden-launcher"};
    static const char *const modules[] = {GUEST_MODULES};
    CLEANUP(buf_release) struct buf out = buf_with_limit(INITRD_BYTES);
    struct str path;
    add_entry(&out, "", S_IFDIR | 0755, STR(""));
    for (size_t i = 0; i < ARRAY_LEN(programs); i++)
        if (!io_sibling_program(arena, programs[i], &path, err) ||
            !add_file(&out, programs[i], path.ptr, err))
            return false;
    for (size_t i = 0; i < ARRAY_LEN(modules); i++) {
        if (!arena_printf(arena, &path, err, "%s/%s", image, modules[i]))
            return false;
        const bool is_built_in = access(path.ptr, F_OK) < 0 && errno == ENOENT;
        if (!is_built_in && !add_file(&out, modules[i], path.ptr, err))
            return false;
    }
    return arena_copy_buf(arena, &out, common, err);
}

bool initrd_pack(struct str common, int *archive, struct error *err)
{
    char seed[GUEST_SEED_BYTES];
    if (getrandom(seed, sizeof seed, 0) != sizeof seed)
        return fail_errno(err, "cannot get random bytes");
    CLEANUP(buf_release) struct buf whole = buf_with_limit(INITRD_BYTES);
    buf_add(&whole, common);
    add_entry(&whole, GUEST_SEED, S_IFREG | 0600, (struct str){seed, sizeof seed});

    struct str bytes;
    struct archive packed;
    CLEANUP(closep) int fd = -1;
    if (!buf_finish(&whole, &bytes, err) || !channel_pack(STR(""), &fd, err) ||
        !archive_begin(fd, INITRD_BYTES, &packed, err) ||
        !archive_add_text(&packed, STR(INITRD_NAME), bytes, err) || !archive_finish(&packed, err))
        return false;
    *archive = TAKE_FD(fd);
    return true;
}
