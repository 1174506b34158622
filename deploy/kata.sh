#!/bin/sh
# Kata Containers behind the two commands of an OCI runtime that warden-executor uses. Since its
# version 2, Kata can be started only through containerd. See docs/isolation.md.
#
# usage: kata.sh [--runtime NAME] [--address SOCKET] run --bundle FOLDER ID
#        kata.sh [--runtime NAME] [--address SOCKET] delete --force ID
set -eu
runtime=io.containerd.kata.v2
export CONTAINERD_NAMESPACE=warden

while :; do
    case $1 in
    --runtime) runtime=$2 ;;
    --address) export CONTAINERD_ADDRESS="$2" ;;
    run) exec ctr run --rm --runtime "$runtime" --config "$3/config.json" "$4" ;;
    delete) exec ctr task kill --signal SIGKILL "$3" ;; # `run` then removes it
    *) echo "kata.sh: unknown argument $1" >&2 && exit 2 ;;
    esac
    shift 2
done
