#!/bin/sh
# Prints the path of the Cedar peer, after building it into the user's cache if that lacks it.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=deploy/local/cache.sh
. "$here/../../../deploy/local/cache.sh"

build() {
    if ! command -v cargo >/dev/null; then
        PATH=$("$here/../../../deploy/conda/fetch.sh" rust):$PATH
    fi
    echo "Building the Cedar peer into $1. It takes a few minutes."
    target=${CARGO_TARGET_DIR:-$1/target}
    nice cargo build --quiet --release --locked --manifest-path "$here/Cargo.toml" --target-dir "$target"
    cp "$target/release/cedar-verdict" "$1"
    rm -rf "$1/target"
}

key=$(cat "$here/Cargo.toml" "$here/Cargo.lock" "$here/src/main.rs" | fingerprint)
folder=$(cached "cedar-$key" build)
printf '%s\n' "$folder/cedar-verdict"
