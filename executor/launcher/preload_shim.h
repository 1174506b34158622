/* preload_shim - make up for faults of runtimes, with a library from preload/ that glibc or Node is
 * told to load.
 *
 * The gVisor of Debian 12 refuses the flag AT_NO_AUTOMOUNT, which `ls` and `stat` always pass: it
 * is dropped. Wasmer opens every file for writing too, and so can read none in a read-only mount:
 * it gets a descriptor for reading. Node ignores the proxy: it is taken there. No wall depends on
 * any of them.
 */
#pragma once
#include "common/error.h"

bool preload_shim_gvisor_is_needed(void); /* in the guest */
/* In init, before it enters the job's root. The runtime would keep the files open for writing. */
MUST_CHECK bool preload_shim_gvisor(struct error *err);
/* In init, before root_finish(). */
MUST_CHECK bool preload_shim_wasmer(struct error *err);
MUST_CHECK bool preload_shim_node(struct error *err);
