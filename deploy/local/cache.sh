# shellcheck shell=sh
# Sourced. The user's cache of downloads, which every clone and every `warden dev` shares.

# cached NAME COMMAND...: prints the folder NAME of the cache. If it is not there whole, first runs
# `COMMAND... FOLDER` to fill it. Callers take turns, and an interrupted one leaves nothing that counts.
cached() (
    set -e
    home=${HOME:-$(getent passwd "$(id -u)" | cut -d: -f6)}
    case ${XDG_CACHE_HOME:-} in
    /*) folder=$XDG_CACHE_HOME/warden/$1 ;;
    *) folder=$home/.cache/warden/$1 ;;
    esac
    shift
    if [ ! -e "$folder/.complete" ]; then
        mkdir -p "${folder%/*}" || {
            echo "Set XDG_CACHE_HOME to a folder that you can write." >&2
            exit 1
        }
        exec 7>"$folder.lock"
        flock 7
    fi
    if [ ! -e "$folder/.complete" ]; then
        rm -rf "$folder"
        mkdir "$folder"
        "$@" "$folder" >&2
        touch "$folder/.complete"
    fi
    printf '%s\n' "$folder"
)

# A short name for the bytes on standard input.
fingerprint() {
    sha256sum | cut -c1-12
}
