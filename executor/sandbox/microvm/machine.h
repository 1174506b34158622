/* machine - whatever runs one warden-guest, from its start until that guest is ready.
 *
 * Errors:  name the fix, or quote what the machine or its guest said.
 * Threads: any may use a maker; one at a time a machine.
 */
#pragma once
#include "executor/sandbox/sandbox.h"

/* A maker's own structures begin with these two. */
struct machine {
    const struct machine_maker *maker;
    int wire;                  /* the channel to its guest */
    int console;               /* what it complains of, not blocking */
    struct sandbox *container; /* that confines it on the host, or NULL */
    bool is_ready;
};

struct machine_maker {
    enum sandbox_layer layer;
    /* For a job with up to this much memory. Does not wait for the guest. */
    bool (*boot)(const struct machine_maker *maker, int64_t memory, struct machine **out,
                 struct error *err);
    void (*end)(struct machine *machine);
    void (*close)(struct machine_maker *maker);
};

/* `containers` is a pool that the maker may use until it is closed. */
typedef bool machine_open_fn(const struct sandbox_options *options, struct sandbox_pool *containers,
                             struct machine_maker **out, struct error *err);

MUST_CHECK machine_open_fn qemu_open;
/* The `microvm` level, with the machines of this maker. */
MUST_CHECK bool microvm_open_with(machine_open_fn *open_maker,
                                  const struct sandbox_options *options, struct sandbox_pool **out,
                                  struct error *err);

/* What a machine needs so that its job can have `memory`. */
int64_t machine_ram(int64_t memory);
/* Sets the machine's wire, and gives the guest's end of it. */
MUST_CHECK bool machine_make_wire(struct machine *machine, int *theirs, struct error *err);

/* These two serve warm_pool.h too. The first also fails if it was ready once and has died since. */
MUST_CHECK bool machine_await(void *machine, struct error *err);
void machine_free(void *machine); /* NULL is fine */
DEFINE_CLEANUP(struct machine *, machine_free)
