#!/bin/sh
# An OCI runtime that, like Kata, lets nothing but the bytes of the standard streams reach its
# process. It is crun, and has no virtual machine.
set -u
# crun refuses a host that has both versions of cgroups, so it is shown one.
if mountpoint -q /sys/fs/cgroup/unified; then
    exec unshare --mount sh -c 'umount /sys/fs/cgroup/unified && exec "$@"' sh "$0" "$@"
fi
[ "$1" = run ] || exec crun --root "${0%/*}/crun" "$@"
cat | {
    crun --root "${0%/*}/crun" "$@" | cat
    kill 0 # the first cat
}
