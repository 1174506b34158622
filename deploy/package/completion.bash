# shellcheck shell=bash
# Completes warden and warden-executor, by asking the program for its commands and flags.

_warden_commands() {
    "$@" --help 2>/dev/null | sed -nE -e '1{/ COMMAND \[--help\]$/h}' -e G \
        -e 's/^  ([a-z-]+) .*\n.+/\1/p' -e 's/^ +warden .* ([a-z]+) --help  .*/\1/p'
}

_warden() {
    local current=$2 previous=$3 word offered flags
    local -a command=("${1/#\~\//$HOME/}")
    COMPREPLY=()

    # Only words that the program itself has listed are ever passed to it.
    offered=$(_warden_commands "${command[@]}")
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ $word == -- ]] && return
        if [[ $word && $'\n'$offered$'\n' == *$'\n'"$word"$'\n'* ]]; then
            command+=("$word")
            offered=$(_warden_commands "${command[@]}")
        else
            offered=
        fi
    done

    flags=$("${command[@]}" --list-flags 2>/dev/null)
    [[ $previous == = || $flags$'\n' == *"$previous VALUE"$'\n'* && $previous == --* ]] && return
    if [[ $current == -* ]]; then
        offered="--help ${flags// VALUE/}"
        ((${#command[@]} == 1)) && offered+=" --version"
    fi
    mapfile -t COMPREPLY < <(compgen -W "$offered" -- "$current")
}

complete -o default -F _warden warden warden-executor
