#!/bin/sh
# usage: unshare --mount private_root.sh LAYERS HIDDEN SCRIPT
# Runs the script where writes to /usr, /etc and /var vanish with it, and the folder HIDDEN is empty.
set -eu
[ "$(readlink /proc/self/ns/mnt)" != "$(readlink /proc/$PPID/ns/mnt)" ] || {
    echo "This needs a mount namespace of its own." >&2
    exit 1
}
mount -t tmpfs layers "$1"
for folder in usr etc var; do
    mkdir -m 755 "$1/$folder" "$1/$folder.work"
    mount -t overlay overlay -o "lowerdir=/$folder,upperdir=$1/$folder,workdir=$1/$folder.work" /$folder
done
mount -t tmpfs -o mode=755 run /run # no way to the host's systemd
mount -t tmpfs hidden "$2"
exec sh -euxc "$3"
