#!/bin/sh
# usage: root.sh base
#        root.sh guest PACKAGE
# Prints a folder of the cache with a Debian 12 that debootstrap has made. It takes root.
#   base   root/ is the least that runs apt.
#   guest  disk, kernel and initrd boot a system with systemd, and with what the package depends on and
#          recommends. `key` lets ssh in as the user `tester`, who may use sudo.
set -eu
# shellcheck source=deploy/local/cache.sh
. "$(dirname "$0")/../../deploy/local/cache.sh"

make_base() {
    debootstrap --variant=minbase bookworm "$1/root"
    rm "$1"/root/var/cache/apt/archives/*.deb
}

# shellcheck disable=SC2016 # the inner shell expands it
install_guest='
    export DEBIAN_FRONTEND=noninteractive
    printf "#!/bin/sh\nexit 101\n" >/usr/sbin/policy-rc.d
    chmod +x /usr/sbin/policy-rc.d
    apt-get update
    apt-get -o Dpkg::Options::=--force-unsafe-io satisfy --yes --no-install-recommends "$0"
    apt-get clean
    rm -r /usr/sbin/policy-rc.d /var/lib/apt/lists/*

    echo guest >/etc/hostname
    echo "127.0.0.1 localhost guest" >/etc/hosts
    : >/etc/resolv.conf
    printf "[Match]\nType=ether\n[Network]\nAddress=10.0.2.15/24\nLinkLocalAddressing=no\n" \
        >/etc/systemd/network/qemu.network
    systemctl enable systemd-networkd
    useradd --create-home --shell /bin/bash tester
    echo "tester ALL=(ALL) NOPASSWD: ALL" >/etc/sudoers.d/tester
    mkdir /home/tester/.ssh'

make_guest() {
    cd "$1"
    cp -a "$base/root" root
    cp /etc/hosts /etc/resolv.conf root/etc
    unshare --mount --pid --fork --root root --mount-proc sh -ec "$install_guest" "$packages"
    ssh-keygen -q -t ed25519 -N '' -C tester -f key
    cp key.pub root/home/tester/.ssh/authorized_keys
    echo "* $(cat root/etc/ssh/ssh_host_ed25519_key.pub)" >known_hosts
    cp root/boot/vmlinuz-* kernel
    cp root/boot/initrd.img-* initrd
    mke2fs -q -t ext4 -d root disk 16G
    rm -rf --one-file-system root
}

base=$(cached debian-base make_base)
if [ "$1" = base ]; then
    echo "$base"
    exit
fi
packages="systemd-sysv, dbus, udev, linux-image-cloud-amd64, openssh-server, sudo, curl"
packages="$packages, $(dpkg-deb --field "$2" Depends), $(dpkg-deb --field "$2" Recommends)"
cached "debian-guest-$(echo "$packages $install_guest" | fingerprint)" make_guest
