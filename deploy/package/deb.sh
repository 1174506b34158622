#!/bin/sh
# usage: deb.sh WORK OUT
# Makes a Debian package in OUT from what `make install` has put into WORK/debian/warden.
# It is for the release that it is built on. DEBFULLNAME and DEBEMAIL name its maintainer.
set -eu
umask 022
here=$(cd "$(dirname "$0")" && pwd)
out=$(cd "$2" && pwd)
command -v dpkg-shlibdeps >/dev/null || {
    echo "make deb needs the package dpkg-dev." >&2
    exit 1
}
cd "$1"
root=debian/warden
built=${SOURCE_DATE_EPOCH:-$(date +%s)}
# With the time, so that apt takes a later build of the same version for an upgrade.
version=$($root/usr/bin/warden --version | cut -d' ' -f2)+$(date -u -d "@$built" +%Y%m%d%H%M%S)
architecture=$(dpkg --print-architecture)
maintainer="${DEBFULLNAME:-Local build} <${DEBEMAIL:-warden@build.invalid}>"

for name in warden warden-executor; do
    install -D -m 644 "$here/default" $root/etc/default/$name
done
# An AppArmor before 4.0 cannot load the profile, and restricts no user namespace either.
if [ -e /etc/apparmor.d/abi/4.0 ] || grep -qs '^ID.*ubuntu' /etc/os-release; then
    install -D -m 644 -t $root/etc/apparmor.d $root/usr/share/warden/apparmor/warden-launcher
fi

cat >$root/usr/share/doc/warden/copyright <<EOF
Copyright: the contributors to warden
License: Apache-2.0, which is in /usr/share/common-licenses/Apache-2.0
EOF
printf 'warden (%s) unstable; urgency=medium\n\n  * Built from source.\n\n -- %s  %s\n' \
    "$version" "$maintainer" "$(date -uR -d "@$built")" >debian/changelog
gzip -9n <debian/changelog >$root/usr/share/doc/warden/changelog.gz
gzip -9n $root/usr/share/man/man?/*

mkdir $root/DEBIAN
for script in postinst prerm postrm; do
    install "$here/$script.sh" $root/DEBIAN/$script
done
(cd $root && find etc -type f -printf '/%p\n' | sort >DEBIAN/conffiles &&
    find usr -type f -exec md5sum {} + | sort -k2 >DEBIAN/md5sums)

printf 'Source: warden\nMaintainer: %s\n\n' "$maintainer" | cat - "$here/control" >debian/control
# The other three are static.
dpkg-shlibdeps $root/usr/lib/warden/warden $root/usr/lib/warden/warden-executor
dpkg-gencontrol -P$root
rm -f "$out"/warden_*.deb
dpkg-deb --root-owner-group --build $root "$out/warden_${version}_$architecture.deb"
