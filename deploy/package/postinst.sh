#!/bin/sh
# Only the service of `warden setup` is migrated and restarted. Any other database may be shared with
# wardens on other machines, and has an owner whose password is not here.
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

if [ -d /run/systemd/system ] && systemctl --quiet is-enabled warden-postgres.service; then
    warden setup --restart-all
elif [ -z "$2" ]; then
    echo "To run it all on this machine: sudo warden setup"
    echo "With a Kafka and a PostgreSQL of your own: sudo warden init --system"
else
    echo "Running servers are still the old version: run 'warden migrate', and restart them."
fi
