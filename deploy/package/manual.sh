#!/bin/sh
# usage: manual.sh PROGRAM MAN_FOLDER
# Writes a man page for the program and for each of its commands, from what they say to --help.
set -eu
program=$1 folder=$2
here=$(dirname "$0")
version=$("$program" --version)
date=$(date -u -d "@${SOURCE_DATE_EPOCH:-$(date +%s)}" +%F)

# page TITLE SUMMARY [WORD...]
page() (
    title=$1 summary=$2
    shift 2
    help=$("$program" "$@" --help)
    commands=$(printf '%s\n' "$help" |
        awk -v title="$title" -v summary="$summary" -v version="$version" -v date="$date" \
            -v section="$section" -v file="$folder/man$section/$title.$section" \
            -f "$here/manual.awk")
    [ -z "$commands" ] || printf '%s\n' "$commands" | while read -r name summary; do
        page "$title-$name" "$summary" "$@" "$name"
    done
)

# The server's pages are in section 8, since warden-executor(1) is that of `warden executor`.
case ${program##*/} in
warden) section=1 && page warden "judge what AI agents ask for, and have it done in a sandbox" ;;
*) section=8 && page "${program##*/}" "run the jobs that a warden has signed" ;;
esac
