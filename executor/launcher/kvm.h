/* kvm - the one more device that QEMU's sandbox has, in init. */
#pragma once
#include "common/error.h"

/* root_build(), and the host's /dev/kvm in that root. It does not open the device. */
MUST_CHECK bool kvm_build_root(struct error *err);
