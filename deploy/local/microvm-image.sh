#!/bin/sh
# Builds the image of the `microvm` level, without root, and prints its folder. See docs/isolation.md.
set -eu
PATH=$PATH:/usr/sbin:/sbin
export LC_ALL=C
umask 022
# shellcheck source=deploy/local/cache.sh
. "$(dirname "$0")/cache.sh"

usage="usage: microvm-image.sh [--kernel FILE.deb] [PACKAGE...]

Builds a kernel and a root file system into the user's cache, and prints the folder. The root gets
a shell, Python, curl and each PACKAGE, copied from this system with all that they depend on.
The kernel is Debian's linux-image-cloud-amd64, from apt unless --kernel names its package file.

Example: microvm-image.sh git jq"

packages="base-files bash dash coreutils diffutils findutils grep gzip mawk sed tar util-linux curl
          python3 netbase libc-bin libseccomp2 libsodium23 libnettle8"
# As in microvm/protocol.h, and overlay for a machine that is to run an executor itself.
modules="virtio_ring virtio virtio_mmio virtio_blk virtio_console fuse overlay"
kernel_file=

die() {
    echo "microvm-image.sh: $*" >&2
    exit 1
}

# The packages named, and the installed ones that they depend on, as "NAME VERSION" lines.
closure() {
    dpkg-query -Wf '${db:Status-Status}|${Architecture}|${Package}|${binary:Package} ${Version}|${Provides}|${Pre-Depends},${Depends}\n' |
        awk -F'|' -v wanted="$*" '
        function bare(name) { sub(/^ +/, "", name); sub(/[ :(].*/, "", name); return name }
        function visit(name,    needs, choices, i, j, count) {
            if (!(name in line)) name = provider[name]
            if (name == "") return 0
            if (seen[name]++ || name ~ /^(dpkg|debconf|perl-base|usrmerge)$/) return 1
            print line[name]
            for (i = split(depends[name], needs, ","); i > 0; i--) {
                count = split(needs[i], choices, "|")
                for (j = 1; j <= count && !visit(bare(choices[j])); j++) continue
            }
            return 1
        }
        $1 == "installed" && ($2 == "amd64" || $2 == "all") {
            line[$3] = $4
            depends[$3] = $6
            for (i = 7; i <= NF; i++) depends[$3] = depends[$3] "|" $i
            for (i = split($5, names, ","); i > 0; i--) provider[bare(names[i])] = $3
        }
        END {
            for (n = split(wanted, names, /[ \n]+/); n > 0; n--)
                if (names[n] != "" && !visit(names[n])) {
                    print "microvm-image.sh: install the package " names[n] " first" >"/dev/stderr"
                    exit 1
                }
        }'
}

number_at() { od -An -tu"$3" -j"$2" -N"$3" "$1" | tr -d ' '; }

# QEMU starts a plain ELF kernel directly, which spares each boot the unpacking.
unpack_kernel() {
    start=$((($(number_at "$1" 497 1) + 1) * 512 + $(number_at "$1" 584 4)))
    case $(number_at "$1" $start 1) in
    2) unpack=lz4 ;;
    40) unpack=zstd ;;
    253) unpack=xz ;;
    *) die "the kernel is compressed in an unknown way" ;;
    esac
    command -v $unpack >/dev/null || die "install $unpack first"
    tail -c +$((start + 1)) "$1" | head -c $(($(number_at "$1" 588 4) - 4)) | $unpack -dc
}

make_kernel() {
    cd "$1"
    if [ -z "$kernel_file" ]; then
        apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$kernel"
        kernel_file=$(echo ./*.deb)
    fi
    dpkg -x "$kernel_file" package
    unpack_kernel package/boot/vmlinuz-* >kernel
    for name in $modules; do
        find package -name "$name.ko.xz" -exec xz -d {} +
        find package -name "$name.ko" -exec cp {} . \;
    done
    rm -rf package ./*.deb
}

# Of the packages' files those in /usr, with Python's compiled ones, and without manuals. Of /etc,
# what container/host_files.c shows to a job.
list_files() {
    echo "$contents" | cut -d' ' -f1 | xargs dpkg-query -L |
        sed -nE 's#^/(bin|sbin|lib|lib64)/#/usr&#; s#^/usr/#usr/#p
                 s#^/(etc/(services|protocols|mime.types|fonts|groff|ssl/openssl.cnf|java-|maven/(m2|logging)|R/))#\1#p' |
        grep -vE '^usr/share/(doc|man|info|locale|lintian)/' |
        sed -E 'p; s#/([^/]*)\.py$#/__pycache__/\1.'"$python_tag"'.pyc#'
    (cd / && find etc/ld.so.cache etc/alternatives && find usr/bin -lname '/etc/alternatives/*')
}

make_image() {
    cd "$1"
    mkdir tree tree/dev tree/proc tree/sys tree/tmp tree/mnt tree/warden
    ln -s usr/bin usr/sbin usr/lib usr/lib64 tree
    list_files | sort -u | tar -C / -c --no-recursion --ignore-failed-read -T - 2>/dev/null |
        tar -C tree -x --no-same-owner --no-same-permissions
    mke2fs -q -t ext4 -b 4096 -m 0 -O ^has_journal,^metadata_csum,^resize_inode -d tree \
        -N $(($(find tree | wc -l) + 64)) root "$(($(du -sk tree | cut -f1) * 11 / 10 + 8192))k" >/dev/null
    rm -rf tree
    ln "$kernel_folder"/* .
    echo "$contents" >packages
}

while [ $# -gt 0 ]; do
    case $1 in
    --kernel) kernel_file=$(realpath -e "${2:?$usage}") && shift ;;
    -h | --help) echo "$usage" && exit ;;
    -*) echo "$usage" >&2 && exit 2 ;;
    *) packages="$packages $1" ;;
    esac
    shift
done

[ "$(dpkg --print-architecture 2>/dev/null)" = amd64 ] || die "it takes Debian or Ubuntu on x86-64"
command -v mke2fs >/dev/null || die "install e2fsprogs first"
if [ -n "$kernel_file" ]; then
    kernel=$(fingerprint <"$kernel_file")
else
    kernel=$(apt-cache depends linux-image-cloud-amd64 2>/dev/null | sed -n 's/^ *Depends: \(linux-image-\)/\1/p')
    [ -n "$kernel" ] || die "apt does not know linux-image-cloud-amd64. On Debian run apt-get" \
        "update; elsewhere fetch the package that it depends on from Debian, and name it with --kernel"
fi
contents=$(closure "$packages")
python_tag=$(/usr/bin/python3 -Sc 'import sys; print(sys.implementation.cache_tag)')

kernel_folder=$(cached "microvm-kernel-$kernel-$(echo "$modules" | fingerprint)" make_kernel)
image=$(cached "microvm-$({ echo "$kernel $contents" && cat "$0"; } | fingerprint)" make_image)
echo "$image"
