# The flags of tail in GNU coreutils 9.1. docs/commands.md has the format.
program: tail
syntax: getopt

switches: [f, F, help, quiet -q --silent, retry, verbose -v, version, zero-terminated -z]
values: [bytes -c, lines -n -NUMBER, max-unchanged-stats, pid, sleep-interval -s]
optional_values: [follow]
harmless: [bytes, f, follow, help, lines, quiet, verbose, version, zero-terminated]

files: {any_flag: true, operands: [read], prints: lines}
flag_files: {bytes help version: {prints: text}}
