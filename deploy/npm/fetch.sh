#!/bin/sh
# usage: fetch.sh NAME
# Prints the folder whose node_modules has the packages that NAME/package-lock.json pins, after
# fetching them if the cache lacks them. Write a lock file with `npm install
# --omit-lockfile-registry-resolved`, so that it works with any registry. No package's own scripts
# run, only the script "finish" of NAME/package.json.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
name=${1:?usage: fetch.sh NAME}
# shellcheck source=deploy/local/cache.sh
. "$here/../local/cache.sh"

fetch() {
    echo "Fetching the npm packages of deploy/npm/$name into $1"
    PATH=$("$here/node.sh" 20):$PATH
    cp "$here/$name/package.json" "$here/$name/package-lock.json" "$1"
    cd "$1"
    npm ci --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel=error
    npm run --if-present --silent --no-update-notifier finish
}

key=$(fingerprint <"$here/$name/package-lock.json")
cached "npm-$name-$key" fetch
