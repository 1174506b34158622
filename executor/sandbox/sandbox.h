/* sandbox - the one interface to every level of isolation.
 *
 * A level keeps a pool of sandboxes that were built ahead. A sandbox runs one job:
 *
 *     start, then reached() as often as liked, finish, reached() once more, destroy
 *
 * The level enforces CPU, memory, processes and disk. Time and output are the caller's to watch.
 *
 * Threads: any may use a pool; a sandbox belongs to the one that started it.
 */
#pragma once
#include "common/config.h"
#include "common/door.h"
#include "executor/sandbox/denials.h"
#include "executor/sandbox/sandbox_spec.h"

#include <sys/types.h>

/* What a job sees at every level. */
#define SANDBOX_WORK "/work"       /* its working directory */
#define SANDBOX_HOME "/job/home"   /* never kept: programs obey the settings that they find there */
#define SANDBOX_SCRIPT "/job/main" /* the tool's script, read-only */
#define SANDBOX_PROGRAM "/job/module"   /* at `wasm`, read-only */
#define SANDBOX_REPOSITORIES "/job/git" /* those of linked worktrees */
enum { SANDBOX_ID = 1000 };             /* its user and group */
/* The same on the host, under root: above the ranges of accounts and of containers. */
enum { SANDBOX_HOST_ID = 2000000000 };
enum { SANDBOX_MAX_DEVICES = 8 }; /* of the host's, for a runtime */

/* In the folder of a staged mount's layer (staging/layer.h). */
#define SANDBOX_LAYER_TREE "tree"
#define SANDBOX_LAYER_SCRATCH "scratch"
#define SANDBOX_LAYER_JOB "job" /* all that a launcher makes in the scratch folder */
#define SANDBOX_LAYER_UPPER SANDBOX_LAYER_JOB "/upper"

enum sandbox_layer {
    LAYER_NAMESPACES = 1 << 0,
    LAYER_SECCOMP = 1 << 1,
    LAYER_LANDLOCK = 1 << 2,
    LAYER_CGROUPS = 1 << 3,
    LAYER_RLIMITS = 1 << 4, /* stands in for cgroups */
    LAYER_GVISOR = 1 << 5,
    LAYER_OCI = 1 << 6, /* another runtime than gVisor's, of which nothing is known */
    LAYER_KVM = 1 << 7,
    LAYER_EMULATION = 1 << 8, /* stands in for KVM, and is no security boundary */
    LAYER_WASM = 1 << 9,
    LAYER_LAST = LAYER_WASM,
};

enum sandbox_limit {
    LIMIT_NONE,
    LIMIT_TIME,
    LIMIT_CPU,
    LIMIT_MEMORY,
    LIMIT_PROCESSES,
    LIMIT_DISK,
    LIMIT_OUTPUT,
    LIMIT_MOUNT_QUOTA, /* these two are the executor's, and not the tool's */
    LIMIT_DISK_RESERVE,
};

/* Which layers are missing, and why. */
struct sandbox_findings {
    unsigned missing, accepted;
    struct error causes[10]; /* see sandbox_cause() */
};

/* See container/host_disks.h. Zeroed in a guest, whose host watches the disks. */
struct disk_bounds {
    int64_t mount_quota, reserve;
};

struct sandbox_options {
    const struct config *config;       /* outlives the pool */
    size_t spares;                     /* how many to keep built ahead */
    unsigned accept_missing;           /* layers that jobs may run without */
    struct sandbox_findings *findings; /* if set, a missing layer is only noted here */
    bool is_for_one_job;               /* so a sandbox that is taken is not replaced */
    struct disk_bounds disk_bounds;
    bool with_kvm; /* for QEMU: each sandbox has /dev/kvm */
};

#define SANDBOX_CERTIFICATES "/etc/ssl/certs/ca-certificates.crt"
#define SANDBOX_JAVA_CERTIFICATES "/etc/ssl/certs/java/cacerts"
#define SANDBOX_NODE_PROXY "/job/node-proxy.js" /* launcher/preload_shim.h */
enum { SANDBOX_MAX_PORTS = DOOR_MAX_COUNT + 1 };

/* What a network puts into a sandbox. */
struct sandbox_egress {
    uint16_t ports[SANDBOX_MAX_PORTS]; /* to listen on, at the job's own 127.0.0.1 */
    size_t port_count;
    struct str_list variables; /* NAME=value */
    struct str certificates;   /* for SANDBOX_CERTIFICATES */
};

struct sandbox_job {
    const struct sandbox_spec *spec; /* resolved */
    const struct json *run;          /* checked by its tool */
    const int *archive;              /* NULL, or an archive.h file to unpack into SANDBOX_WORK */
    const struct sandbox_egress *egress; /* or NULL */
    struct str secret_env; /* from secrets_for_job(): added to its environment at the last step */
    /* NULL for /dev/null, or the reading end of a pipe that becomes its standard input. The caller
     * closes it after start(), and may write to the other end for as long as the job runs. */
    const int *input;
    const int *program; /* between levels: NULL, or a file to copy to SANDBOX_PROGRAM */
    struct str own_run; /* between levels: JSON text that takes the place of `run` */
};

/* A staged mount, as O_PATH descriptors to be read after finish(). */
struct sandbox_overlay {
    int upper;    /* what the job has changed, in the form of overlayfs */
    int view;     /* what it saw, without the mounts in it */
    bool by_root; /* so its attributes are `trusted` ones, and folders can have been moved */
};

/* A level's own structures begin with these two. */
struct sandbox_pool {
    const struct sandbox_level *level;
};

struct sandbox {
    const struct sandbox_level *level;
    unsigned layers; /* those that hold */
    int streams[2];  /* the job's standard output and error, not blocking */
    int ended_fd;    /* readable once the job has ended */
    int work;        /* SANDBOX_WORK as an O_PATH descriptor, to be read after finish() */
    int listeners[SANDBOX_MAX_PORTS]; /* for the egress ports, not blocking */
    size_t listener_count;
    /* In the order of the spec's staged mounts. */
    struct sandbox_overlay overlays[SANDBOX_SPEC_MAX_STAGED];
    size_t overlay_count;
    int check_ms; /* if not 0, reached() is to be asked again within this time */
    bool is_lost; /* its machine never told of the job's end, so its changes may not be whole */
    struct denials denials; /* after finish(), of a job that did not exit with 0 */
};

/* A pool and a sandbox each name the level that looks after them. So a level that only sets up
 * another's leaves the rest of its functions out. */
struct sandbox_level {
    const char *name;
    /* Builds one sandbox to its end, and fails, naming the fix, if that cannot be done here.
     * Other threads may be running, but for `container`. */
    bool (*open)(const struct sandbox_options *options, struct sandbox_pool **out,
                 struct error *err);
    void (*close)(struct sandbox_pool *pool);

    /* On failure nothing of the job has run. */
    bool (*start)(struct sandbox_pool *pool, const struct sandbox_job *job, struct sandbox **out,
                  struct error *err);
    enum sandbox_limit (*reached)(struct sandbox *sandbox);
    /* Kills what is left of the job, waits until it is gone and returns its exit code. */
    int (*finish)(struct sandbox *sandbox);
    void (*destroy)(struct sandbox *sandbox);
};

extern const struct sandbox_level sandbox_gvisor, sandbox_wasm;
extern const struct sandbox_level sandbox_container;
extern const struct sandbox_level sandbox_microvm;

struct sandbox_user {
    uid_t uid;
    gid_t gid;
};
/* Who a job is on the host: we ourselves, unless we are root. */
struct sandbox_user sandbox_host_user(void);

/* Writes the members "run", "input" and, if the job has a network, "egress". */
void sandbox_put_job(struct buf *out, const struct sandbox_job *job);

const char *sandbox_layer_name(enum sandbox_layer layer);
/* For a level that finds a layer missing, with the cause and the fix in `err`. Warns and returns
 * true if the operator accepted that; else adds how to accept it. */
MUST_CHECK bool sandbox_do_without(const struct sandbox_options *options, enum sandbox_layer layer,
                                   struct error *err);
void sandbox_note(struct sandbox_findings *findings, enum sandbox_layer layer,
                  const struct error *cause);
/* With its fix; NULL if the layer was not found missing. */
const struct error *sandbox_cause(const struct sandbox_findings *findings,
                                  enum sandbox_layer layer);
/* Reads the names in executor.accept_missing. */
MUST_CHECK bool sandbox_parse_missing(struct str_list names, unsigned *layers, struct error *err);
