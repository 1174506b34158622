/* unconfined - machines that an OCI runtime makes on the host itself, for a runtime like Kata.
 *
 * Such a runtime needs root, and carries only the bytes of the three standard streams into its
 * virtual machine: no descriptor and no later mount. So it cannot take part in launcher/oci/, but
 * can stand where QEMU does. The bundle's process is warden-guest, whose standard input and output
 * are the wire of microvm/protocol.h.
 *
 * Trust:   the runtime is trusted like the executor. Its bundle holds nothing of any job.
 */
#pragma once
#include "executor/sandbox/microvm/machine.h"

MUST_CHECK machine_open_fn unconfined_open;
