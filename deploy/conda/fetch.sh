#!/bin/sh
# usage: fetch.sh NAME
# Prints the folder that holds the programs of the conda-forge packages that NAME.sha256 pins, after
# fetching them if the cache lacks them. fetch.py says how to write such a file.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
python=$here/../../build/venv/bin/python
name=${1:?usage: fetch.sh NAME}
pins=$here/$name.sha256
# shellcheck source=deploy/local/cache.sh
. "$here/../local/cache.sh"

make_venv() {
    /usr/bin/python3 -m venv "$1"
    "$1/bin/python" -m pip install --quiet --disable-pip-version-check -r "$here/requirements.txt"
}

fetch() {
    if [ "$(uname -m)" != x86_64 ]; then
        echo "The packages of $name are pinned for x86-64 alone."
        return 1
    fi
    if [ -e "$here/requirements.txt" ]; then # installed, with no source tree
        python=$(cached "conda-venv-$(fingerprint <"$here/requirements.txt")" make_venv)/bin/python
    fi
    if [ ! -x "$python" ]; then
        echo "Run 'make setup' first."
        return 1
    fi
    echo "Fetching $name from conda-forge into $1"
    "$python" "$here/fetch.py" install "$pins" "$1"
}

key=$(fingerprint <"$pins")
folder=$(cached "conda-$name-$key" fetch)
printf '%s\n' "$folder/bin"
