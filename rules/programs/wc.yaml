# The flags of wc in GNU coreutils 9.1. docs/commands.md has the format.
program: wc
syntax: getopt

switches: [bytes -c, chars -m, help, lines -l, max-line-length -L, version, words -w]
values: [files0-from]
harmless: [bytes, chars, help, lines, max-line-length, version, words]

files: {any_flag: true, operands: [name]}
flag_files: {files0-from: unknown}
