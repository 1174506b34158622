/* qemu - machines that are each one QEMU, as a job of the `container` level. */
#pragma once
#include "executor/sandbox/microvm/machine.h"

MUST_CHECK machine_open_fn qemu_open;
