#!/bin/sh
# usage: run.sh FUZZER quick|SECONDS [TARGET...]
# From the top folder. `quick` tries a fixed number of inputs, starting from the seeds alone. A timed
# run keeps its corpus in build/fuzz/corpus. An input that fails is saved as build/fuzz/TARGET-*.
set -eu
fuzzer=$1 length=$2
shift 2
# shellcheck disable=SC2046 # a word for each target
[ $# -gt 0 ] || set -- $(sed -n 's/^FUZZ_TARGET(\(.*\))$/\1/p' tests/fuzz/*.c)

for target; do
    corpus=build/fuzz/corpus/$target
    flags=-max_total_time=$length
    if [ "$length" = quick ]; then
        corpus=build/fuzz/quick
        rm -rf "$corpus"
        case $target in # by what one input costs
        archive | events | files | filter | layer | microvm | page | pattern) runs=1500 ;;
        command | job | rules) runs=3000 ;;
        *) runs=6000 ;;
        esac
        flags="-runs=$runs -seed=1 -reload=0"
    fi
    mkdir -p "$corpus"
    seeds=tests/fuzz/seeds/$target
    [ -d "$seeds" ] || seeds=
    [ ! -f "tests/fuzz/$target.dict" ] || flags="$flags -dict=tests/fuzz/$target.dict"
    echo "FUZZ $target"
    # shellcheck disable=SC2086 # a word for each flag
    FUZZ_TARGET=$target "$fuzzer" $flags -timeout=60 -print_funcs=0 \
        -artifact_prefix="build/fuzz/$target-" "$corpus" $seeds \
        >build/fuzz/log 2>&1 || { tail -n 60 build/fuzz/log; exit 1; }
done
