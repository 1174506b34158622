#!/bin/sh
# usage: postgres.sh FOLDER PORT PASSWORD_FILE [POSTGRES_OPTION...]
# Becomes a PostgreSQL server on loopback, with its data in FOLDER. The user `warden` owns it, with
# the password that the file held at the first start. The last run may have been killed at any point.
set -eu
folder=$1 port=$2 password=$(cat "$3")
shift 3
umask 077
mkdir -p "$folder"

# The version that made the data, or else the newest.
version=$(cat "$folder/data/PG_VERSION" 2>/dev/null || true)
# shellcheck disable=SC2086 # a pattern
programs=$(printf '%s\n' /usr/lib/postgresql/${version:-*}/bin/initdb | sort -V | tail -n 1)
[ -x "$programs" ] || programs=$(command -v initdb) || {
    echo "PostgreSQL ${version:+$version }is not installed: run 'make setup', or install postgresql." >&2
    exit 1
}
programs=${programs%/*}

# Held until the last process of this run has gone, so a pid file that we find is stale.
exec 8>"$folder/lock"
flock --wait 60 8 || {
    echo "Another PostgreSQL still uses $folder." >&2
    exit 1
}
rm -f "$folder/data/postmaster.pid"

# PostgreSQL refuses to run as root, and another user may not be able to walk to the folder (under
# /root, say). It gets there through a descriptor, which opens nothing else to it.
exec 9<"$folder"
cd /
folder=/proc/self/fd/9
owner=$(id -u) become=
if [ "$owner" = 0 ]; then
    owner=$(id -u postgres 2>/dev/null || id -u nobody)
    become="setpriv --reuid $owner --regid $(id -g "$owner") --clear-groups --pdeathsig keep"
    [ "$(stat -L -c %u $folder)" = "$owner" ] || chown -hR "$owner" $folder/
fi

if [ ! -d $folder/data ]; then
    rm -rf $folder/data.new
    # shellcheck disable=SC2016 # the inner shell expands it
    printf '%s\n' "$password" | $become sh -c 'cat >"$0"' $folder/password
    $become env -i "$programs/initdb" --pgdata $folder/data.new --username warden --no-instructions \
        --pwfile $folder/password --auth scram-sha-256 --encoding UTF8 --locale C --no-sync
    rm $folder/password
    mv $folder/data.new $folder/data
fi
exec $become env -i "$programs/postgres" -D $folder/data -p "$port" -h 127.0.0.1 \
    -c unix_socket_directories= -c shared_buffers=64MB -c dynamic_shared_memory_type=mmap "$@"
