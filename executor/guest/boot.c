#include "executor/guest/boot.h"

#include "common/clock.h"
#include "executor/sandbox/microvm/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/random.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define STAGE "/root"
enum { DEVICE_PAUSE_MS = 2 };

/* Guests boot alike, so they must not rely on what the kernel has gathered. */
static bool take_seed(struct error *err)
{
    struct {
        int bits, len;
        char bytes[GUEST_SEED_BYTES];
    } seed = {8 * GUEST_SEED_BYTES, GUEST_SEED_BYTES, {0}}; /* a struct rand_pool_info */
    CLEANUP(closep) const int file = open(GUEST_SEED, O_RDONLY | O_CLOEXEC);
    CLEANUP(closep) const int pool = open("/dev/urandom", O_WRONLY | O_CLOEXEC);
    return (read(file, seed.bytes, sizeof seed.bytes) == sizeof seed.bytes &&
            ioctl(pool, RNDADDENTROPY, &seed) == 0 && ioctl(pool, RNDRESEEDCRNG) == 0 &&
            unlink(GUEST_SEED) == 0) ||
           fail_errno(err, "cannot seed the random numbers");
}

static bool load_modules(struct error *err)
{
    static const char *const modules[] = {GUEST_MODULES};
    for (size_t i = 0; i < ARRAY_LEN(modules); i++) {
        CLEANUP(closep) const int fd = open(modules[i], O_RDONLY | O_CLOEXEC);
        if (fd >= 0 && syscall(SYS_finit_module, fd, "", 0) < 0) /* or it is built in */
            return fail_errno(err, "cannot load %s", modules[i]);
    }
    return true;
}

/* A port is announced a moment after its driver has loaded. The host bounds the wait. */
static bool open_wire(struct wire *wire, struct error *err)
{
    CLEANUP(globfree) glob_t found = {0};
    while (glob("/dev/vport*p1", 0, NULL, &found) != 0)
        clock_sleep(DEVICE_PAUSE_MS);
    while ((wire->in = open(found.gl_pathv[0], O_RDWR | O_CLOEXEC)) < 0 && errno == ENXIO)
        clock_sleep(DEVICE_PAUSE_MS);
    wire->out = wire->in;
    return wire->in >= 0 || fail_errno(err, "cannot open the channel to the host");
}

static bool enter_image(struct error *err)
{
    static const struct {
        const char *from, *to, *type;
        unsigned long flags;
    } mounts[] = {
        {"/dev/vda", STAGE, "ext4", MS_RDONLY | MS_NOSUID | MS_NODEV},
        {"/dev", STAGE "/dev", NULL, MS_MOVE},
        {GUEST_FOLDER, STAGE GUEST_FOLDER, NULL, MS_BIND},
        {"proc", STAGE "/proc", "proc", 0},
        {"cgroup2", STAGE "/sys", "cgroup2", 0},
    };
    mkdir(STAGE, 0755);
    for (size_t i = 0; i < ARRAY_LEN(mounts); i++)
        if (mount(mounts[i].from, mounts[i].to, mounts[i].type, mounts[i].flags, NULL) < 0)
            return fail_errno(err, "cannot mount %s", mounts[i].from);
    return (chdir(STAGE) == 0 && mount(".", "/", NULL, MS_MOVE, NULL) == 0 && chroot(".") == 0) ||
           fail_errno(err, "cannot enter the image");
}

bool boot_system(struct wire *wire, struct error *err)
{
    mkdir("/dev", 0755);
    if (mount("devtmpfs", "/dev", "devtmpfs", MS_NOSUID, NULL) < 0 || chdir(GUEST_FOLDER) < 0)
        return fail_errno(err, "cannot mount /dev");
    /* The kernel derives this from the size of memory, but the job's spec has to decide. */
    setrlimit(RLIMIT_NPROC, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY});
    return take_seed(err) && load_modules(err) && enter_image(err) && open_wire(wire, err);
}
