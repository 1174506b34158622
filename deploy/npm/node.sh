#!/bin/sh
# usage: node.sh MAJOR
# Prints the folder that holds node and npm: the machine's if they are of that version or later, and
# else that of conda-forge's Node 22.
set -eu
if command -v npm >/dev/null && node=$(command -v node) &&
    [ "$("$node" --version | sed 's/^v//; s/\..*//')" -ge "${1:?usage: node.sh MAJOR}" ]; then
    dirname "$node"
else
    "$(dirname "$0")/../conda/fetch.sh" node
fi
