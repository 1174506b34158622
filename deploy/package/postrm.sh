#!/bin/sh
# Even a purge leaves the users, /etc/warden and /var/lib/warden*: keys and checkpoints are there.
set -e
if [ "$1" = purge ]; then
    rm -f /etc/systemd/system/multi-user.target.wants/warden.service \
        /etc/systemd/system/multi-user.target.wants/warden-executor.service
fi
if [ -d /run/systemd/system ]; then
    systemctl --system daemon-reload || true
fi
