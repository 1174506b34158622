#!/bin/sh
# Prints the virtual environment that has mini-swe-agent, after making it if the cache lacks it.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=deploy/local/cache.sh
. "$here/../../deploy/local/cache.sh"

fetch() {
    echo "Installing the Python packages of tests/agents/requirements.txt into $1"
    /usr/bin/python3 -m venv "$1"
    "$1/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile --no-deps \
        -r "$here/requirements.txt"
}

key=$({ /usr/bin/python3 --version && cat "$here/requirements.txt"; } | fingerprint)
cached "venv-mini-$key" fetch
