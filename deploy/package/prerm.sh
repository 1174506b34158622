#!/bin/sh
set -e
if [ "$1" = remove ] && [ -d /run/systemd/system ]; then
    deb-systemd-invoke stop warden-backup.timer warden-executor.service warden.service \
        warden-kafka.service warden-postgres.service || true
fi
