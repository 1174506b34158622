#!/bin/sh
# Nothing is enabled, started or restarted: a new version may need `warden migrate` first.
set -e
[ "$1" = configure ] || exit 0

systemd-sysusers warden.conf
if [ -d /run/systemd/system ]; then
    systemctl --system daemon-reload || true
fi
profile=/etc/apparmor.d/warden-launcher
if [ -e $profile ] && aa-enabled --quiet 2>/dev/null; then
    apparmor_parser --replace $profile || echo "warden: could not load $profile" >&2
fi

if [ -z "$2" ]; then
    echo "To set warden up, run as root: warden init --system"
else
    echo "Running servers are still the old version: run 'warden migrate', and restart them."
fi
