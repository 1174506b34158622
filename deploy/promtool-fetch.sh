#!/bin/sh
# Prints the path of Prometheus's promtool: the one on PATH, or else that of the system's package,
# which is unpacked into the cache. Installing the package would start a Prometheus.
set -eu
command -v promtool && exit
# shellcheck source=deploy/local/cache.sh
. "$(dirname "$0")/local/cache.sh"

fetch() (
    echo "Fetching promtool into $1"
    mkdir -p "$1"
    cd "$1"
    # Later releases give it a package of its own.
    apt-get --quiet download promtool 2>/dev/null || apt-get --quiet download prometheus
    dpkg-deb --fsys-tarfile ./*.deb | tar -x --strip-components 3 ./usr/bin/promtool
    rm ./*.deb
)

folder=$(cached promtool fetch)
printf '%s\n' "$folder/promtool"
