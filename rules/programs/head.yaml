# The flags of head in GNU coreutils 9.1. docs/commands.md has the format.
program: head
syntax: getopt

switches: [help, quiet -q --silent, verbose -v, version, zero-terminated -z]
values: [bytes -c, lines -n -NUMBER]
harmless: [bytes, help, lines, quiet, verbose, version, zero-terminated]

files: {any_flag: true, operands: [read], prints: lines}
flag_files: {bytes help version: {prints: text}}
