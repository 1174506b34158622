# The flags that POSIX gives awk. docs/commands.md has the format.
program: awk
syntax: getopt
flags_first: true

values: [F, f, v]

files:
  also: [gawk, mawk, nawk]
  operands: [safe-text, read]
  # A program that has no way to run a command, to pick a file or to see the environment. Output is
  # redirected by a > or a | after "print", so none may stand anywhere after the first.
  safe_text: |
    (?x)
    (?! .* (system | getline | @ | ENVIRON | ARG[CV] | SYMTAB | \\\s*\n) )
    ((?!print).)*+ (\|\| | >= | [^>|])*+
flag_files:
  f: {value: read, operands: [read], known: false}
