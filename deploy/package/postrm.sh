#!/bin/sh
# Even a purge leaves the users, /etc/warden, /var/lib/warden* and the backups.
set -e
if [ "$1" = purge ]; then
    for unit in warden warden-executor warden-kafka warden-postgres; do
        rm -f /etc/systemd/system/multi-user.target.wants/$unit.service
    done
    rm -f /etc/systemd/system/timers.target.wants/warden-backup.timer
fi
if [ -d /run/systemd/system ]; then
    systemctl --system daemon-reload || true
fi
