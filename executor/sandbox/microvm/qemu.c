/* qemu - machines that are each one QEMU, as a job of the `container` level. */
#include "common/clock.h"
#include "common/io.h"
#include "common/log.h"
#include "executor/sandbox/argv_json.h"
#include "executor/sandbox/microvm/initrd.h"
#include "executor/sandbox/microvm/machine.h"
#include "executor/sandbox/microvm/protocol.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define QEMU "/usr/bin/qemu-system-x86_64"
#define IMAGE_AT "/image"
#define BUILD_IT "build one with deploy/local/microvm-image.sh"

#define QEMU_BYTES ((int64_t)(384 * MIB)) /* beside the machine's own memory */

/* What all machines of a pool have in common. */
struct qemu {
    struct machine_maker base;
    struct arena arena;
    struct str image, initrd;
    int64_t tsc_khz;                 /* under emulation */
    struct sandbox_pool *containers; /* under KVM our own, which have /dev/kvm */
};

/* The machine has no bus but memory-mapped virtio, and on that the
 * root image and the channel. Its console is QEMU's standard error. */
static const char arguments[] =
    QEMU " -nodefaults -no-user-config -display none -no-reboot"
         " -sandbox on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny"
         " -machine microvm,acpi=on,pic=off,rtc=on,pcie=off,usb=off,mem-merge=off"
         " -object main-loop,id=loop,thread-pool-max=4"
         " -kernel " IMAGE_AT "/kernel -initrd " INITRD_NAME " -drive file=" IMAGE_AT
         "/root,format=raw,if=none,id=root,readonly=on -device virtio-blk-device,drive=root"
         " -chardev socket,id=wire,fd=0 -device virtio-serial-device,max_ports=2"
         " -device virtserialport,chardev=wire,nr=1"
         " -chardev file,id=console,path=/dev/stderr,append=on -serial chardev:console";
static const char with_kvm[] = "-accel kvm -cpu host,-vmx,-svm";
/* Without `arat` an idle guest keeps ticking. */
static const char with_emulation[] =
    "-accel tcg,tb-size=96 -cpu qemu64,+arat,+rdrand,+ssse3,+sse4.1,+sse4.2,+popcnt";

/* The calls that are left out set up tracing and self-tests, and take a fifth of a boot. */
static const char kernel_options[] =
    "rdinit=" GUEST_FOLDER "/" GUEST_PROGRAM " console=ttyS0 loglevel=1 reboot=t panic=-1 pci=off"
    " lsm=landlock,yama audit=0 nowatchdog cryptomgr.notests initcall_blacklist=init_blk_tracer,"
    "tracer_init_tracefs,trace_eval_init,init_kprobe_trace,slab_sysfs_init,crypto_kdf108_init";

/* Where the processor has no virtualisation, /dev/kvm may be there all the same, and hang. */
static bool probe_kvm(struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(32 * MIB);
    struct str processors;
    if (!io_read_file(&arena, "/proc/cpuinfo", 8 * MIB, &processors, err))
        return false;
    if (!strstr(processors.ptr, " vmx ") && !strstr(processors.ptr, " svm "))
        return fail(err, ERR_INTERNAL, "the processor offers no virtualisation (vmx or svm)");
    struct stat status;
    if (stat("/dev/kvm", &status) < 0 || access("/dev/kvm", R_OK | W_OK) < 0)
        return fail_errno(err, "cannot use /dev/kvm, which takes the group kvm");
    if (geteuid() == 0 && (status.st_mode & (S_IROTH | S_IWOTH)) != (S_IROTH | S_IWOTH))
        return fail(err, ERR_INTERNAL,
                    "QEMU never runs as root, and so may not use /dev/kvm; run the executor as an "
                    "ordinary user in the group kvm");
    return true;
}

#ifdef __x86_64__
struct reading {
    uint64_t ticks;
    int64_t ns;
};

/* Of several, the one in which the two clocks were read closest together. */
static struct reading read_clocks(void)
{
    struct reading best = {0};
    for (uint64_t least = UINT64_MAX, round = 0; round < 8; round++) {
        struct timespec now;
        const uint64_t before = __builtin_ia32_rdtsc();
        clock_gettime(CLOCK_MONOTONIC, &now);
        const uint64_t gap = __builtin_ia32_rdtsc() - before;
        if (gap < least) {
            least = gap;
            best = (struct reading){before, now.tv_sec * 1000000000 + now.tv_nsec};
        }
    }
    return best;
}

/* An emulated guest counts the host's ticks. On a busy host it cannot measure their rate itself. */
static int64_t measure_tsc_khz(void)
{
    const struct reading first = read_clocks();
    clock_sleep(20);
    const struct reading last = read_clocks();
    return (int64_t)((double)(last.ticks - first.ticks) * 1e6 / (double)(last.ns - first.ns));
}
#else
static int64_t measure_tsc_khz(void)
{
    return 0;
}
#endif

static bool choose_processor(const struct config *config, struct qemu *qemu, struct error *err)
{
    qemu->tsc_khz = measure_tsc_khz();
    if (!qemu->tsc_khz)
        return fail(err, ERR_INTERNAL, "it needs an x86-64 processor");
    qemu->base.layer = probe_kvm(err) ? LAYER_KVM : LAYER_EMULATION;
    if (qemu->base.layer == LAYER_KVM)
        return true;
    if (!config_flag(config, "executor.microvm_emulation"))
        return fail(err, ERR_INTERNAL,
                    "%s. To try the level without KVM, and so without its protection, set "
                    "executor.microvm_emulation",
                    err->text);
    log_warning("virtual machines are emulated, which is no security boundary: %s", err->text);
    return true;
}

static bool read_settings(const struct config *config, struct qemu *out, struct error *err)
{
    const char *image = config_text(config, "executor.microvm_image");
    char folder[PATH_MAX];
    struct str kernel;
    if (access(QEMU, X_OK) < 0)
        return fail(err, ERR_INTERNAL, "there is no " QEMU "; install the package qemu-system-x86");
    if (!image)
        return fail(err, ERR_INTERNAL, "executor.microvm_image names no image; " BUILD_IT);
    if (!arena_printf(&out->arena, &kernel, err, "%s/kernel", image))
        return false;
    if (!realpath(image, folder) || access(kernel.ptr, R_OK) < 0)
        return fail(err, ERR_INTERNAL, "cannot read the image %s (%s); " BUILD_IT, image,
                    strerror(errno));
    return choose_processor(config, out, err) &&
           arena_copy(&out->arena, str_from(folder), &out->image, err) &&
           initrd_load(&out->arena, folder, &out->initrd, err);
}

static bool make_run(const struct qemu *qemu, int64_t ram, struct arena *arena, struct str *out,
                     struct error *err)
{
    const bool is_emulated = qemu->base.layer == LAYER_EMULATION;
    struct str size, options = str_from(kernel_options);
    if (!arena_printf(arena, &size, err, "-m %" PRId64 "M -append", ram / (int64_t)MIB) ||
        (is_emulated &&
         !arena_printf(arena, &options, err,
                       "%s mitigations=off no_timer_check tsc=reliable tsc_early_khz=%" PRId64,
                       kernel_options, qemu->tsc_khz)))
        return false;
    CLEANUP(doc_release) struct doc run = doc_new_object(64 * KIB);
    const struct doc words = argv_json_command(run, "");
    argv_json_add(words, arguments);
    argv_json_add(words, is_emulated ? with_emulation : with_kvm);
    argv_json_add(words, size.ptr);
    doc_string(words, NULL, options);
    return doc_finish(run, arena, out, err);
}

static bool qemu_boot(const struct machine_maker *maker, int64_t memory, struct machine **out,
                      struct error *err)
{
    const struct qemu *qemu = (const struct qemu *)maker;
    CLEANUP(machine_freep) struct machine *machine = malloc(sizeof *machine);
    if (!machine)
        return fail(err, ERR_RETRY, "no memory for a virtual machine");
    *machine = (struct machine){.maker = maker, .wire = -1};

    CLEANUP(closep) int theirs = -1, initrd = -1;
    const int64_t ram = machine_ram(memory);
    const struct sandbox_spec spec = {.isolation = STR("container"),
                                      .time_ms = 1, /* like the output, the caller's to watch */
                                      .output = 1,
                                      .memory = ram + ram / 64 + QEMU_BYTES,
                                      .processes = 32,
                                      .disk = 32 * MIB,
                                      .mounts = {{qemu->image, STR(IMAGE_AT), false}},
                                      .mount_count = 1};
    struct sandbox_job job = {.spec = &spec, .input = &theirs};
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    if (!machine_make_wire(machine, &theirs, err) ||
        !make_run(qemu, ram, &arena, &job.own_run, err) || !initrd_pack(qemu->initrd, &initrd, err))
        return false;
    job.archive = &initrd;
    if (!sandbox_container.start(qemu->containers, &job, &machine->container, err))
        return fail_context(err, "starting QEMU");
    machine->console = machine->container->streams[1];
    *out = TAKE(machine);
    return true;
}

static void qemu_end(struct machine *machine)
{
    if (machine->container)
        sandbox_container.destroy(machine->container);
}

static void qemu_close(struct machine_maker *maker)
{
    struct qemu *qemu = (struct qemu *)maker;
    if (qemu->containers && maker->layer == LAYER_KVM)
        sandbox_container.close(qemu->containers);
    arena_release(&qemu->arena);
    free(qemu);
}
DEFINE_CLEANUP(struct machine_maker *, qemu_close)

bool qemu_open(const struct sandbox_options *options, struct sandbox_pool *containers,
               struct machine_maker **out, struct error *err)
{
    struct qemu *qemu = malloc(sizeof *qemu);
    if (!qemu)
        return fail(err, ERR_RETRY, "no memory for virtual machines");
    *qemu = (struct qemu){.base = {.boot = qemu_boot, .end = qemu_end, .close = qemu_close},
                          .arena = arena_with_limit(64 * MIB)};
    CLEANUP(qemu_closep) struct machine_maker *maker = &qemu->base;
    if (!read_settings(options->config, qemu, err))
        return false;
    struct sandbox_options own = *options;
    own.with_kvm = maker->layer == LAYER_KVM;
    if (!own.with_kvm)
        qemu->containers = containers;
    else if (!sandbox_container.open(&own, &qemu->containers, err))
        return false;
    *out = TAKE(maker);
    return true;
}
