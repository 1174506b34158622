#!/busybox sh
# Process 1 of the guest of test_cgroup_v2.py. It runs /warden/actions through an executor as each
# user, each in a cgroup as systemd would make it, and writes what happens to its port.
# shellcheck shell=sh
set -eu

if [ ! -e /usr/bin/python3 ]; then
    for name in virtio_ring virtio virtio_mmio virtio_blk virtio_console overlay; do
        [ ! -e /$name.ko ] || /busybox insmod /$name.ko
    done
    /busybox mkdir -p /dev /new
    /busybox mount -t devtmpfs dev /dev
    /busybox mount -t ext4 -r /dev/vda /new
    /busybox mount -t ext4 -r /dev/vdb /new/warden
    /busybox mount --move /dev /new/dev
    exec /busybox switch_root /new /bin/sh /warden/init
fi

export PATH=/usr/bin
/warden/busybox mount -t proc proc /proc
/warden/busybox mount -t cgroup2 cgroup2 /sys
echo '+memory +pids +cpu' >/sys/cgroup.subtree_control
/warden/busybox mount -t ext4 /dev/vdc /mnt
export WARDEN_EXECUTOR_WORKSPACES=/mnt/own/store WARDEN_EXECUTOR_MOUNTS='[/mnt/own/real]'
set -- /dev/vport*p1
exec >"$1"

# run NAME ID: the shell stays in the cgroup too, so that the executor has to move it.
run() (
    echo "== $1"
    echo 0 >"/sys/$1/cgroup.procs"
    rm -rf /mnt/own
    mkdir -p /mnt/own/real/d
    touch /mnt/own/real/d/old
    chown -R "$2:$2" /mnt/own
    LD_LIBRARY_PATH=/warden/lib setpriv --reuid "$2" --regid "$2" --clear-groups \
        /warden/warden-executor run </warden/actions 2>&1 || true
    echo "== $1 left"
    find "/sys/$1" -mindepth 1 -type d -printf '%P\n'
)

mkdir /sys/root /sys/delegated /sys/undelegated
(cd /sys/delegated && chown 1234:1234 . cgroup.procs cgroup.subtree_control cgroup.threads)
run root 0
run delegated 1234
run undelegated 1234
exec /warden/busybox reboot -f
