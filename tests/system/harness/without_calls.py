"""without_calls.py NAME,... PROGRAM...: run a program as if the kernel lacked some system calls.

The name "namespaces" refuses new user namespaces, as Docker's default filter does.
"""

import ctypes
import errno
import os
import sys

ALLOW, ERRNO, MASKED_EQ, CLONE_NEWUSER = 0x7FFF0000, 0x50000, 7, 0x10000000

seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
context = ctypes.c_void_p(seccomp.seccomp_init(ALLOW))
for name in sys.argv[1].split(","):
    call, code, when = name, errno.ENOSYS, []
    if name == "namespaces":
        call, code, when = "clone", errno.EPERM, [MASKED_EQ << 32, CLONE_NEWUSER, CLONE_NEWUSER]
    number = seccomp.seccomp_syscall_resolve_name(call.encode())
    condition = (ctypes.c_uint64 * 3)(*when)
    assert not seccomp.seccomp_rule_add_array(context, ERRNO | code, number, bool(when), condition)
assert not seccomp.seccomp_load(context)
os.execv(sys.argv[2], sys.argv[2:])
