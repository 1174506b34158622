/* machine - one QEMU, as a job of the `container` level, from its start until its guest is ready.
 *
 * Errors:  name the fix, or quote what QEMU or the guest said.
 * Threads: any may use a model; one at a time a machine.
 */
#pragma once
#include "executor/sandbox/sandbox.h"

/* What all machines of a pool have in common. */
struct machine_model {
    struct arena arena;
    struct str image, initrd;
    enum sandbox_layer layer; /* LAYER_KVM or LAYER_EMULATION */
    int64_t tsc_khz;          /* under emulation */
};

struct machine {
    struct sandbox *qemu;
    int wire;       /* the channel to its guest */
    int64_t memory; /* the most that its job may be granted */
    bool is_ready;
};

/* Reads the settings. Release the model's arena afterwards, whether this fails or not. */
MUST_CHECK bool machine_choose_model(const struct config *config, struct machine_model *out,
                                     struct error *err);

/* Does not wait for the guest. Under KVM, `containers` has to have been opened `with_kvm`. */
MUST_CHECK bool machine_boot(const struct machine_model *model, struct sandbox_pool *containers,
                             int64_t memory, struct machine **out, struct error *err);
/* Fails too if it was ready once and has died since. */
MUST_CHECK bool machine_await(struct machine *machine, struct error *err);
void machine_free(struct machine *machine);
DEFINE_CLEANUP(struct machine *, machine_free)
