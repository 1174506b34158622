# The flags of GNU sed 4.9. docs/commands.md has the format.
program: sed
syntax: getopt

switches: [binary -b, debug, follow-symlinks, help, null-data -z --zero-terminated, posix,
           quiet -n --silent, regexp-extended -E -r, sandbox, separate -s, unbuffered -u, version]
values: [expression -e, file -f, line-length -l]
optional_values: [in-place -i]

files:
  operands: [safe-text, read]
  # A script without e, r, R, w and W. Versions of sed differ on a delimiter in [brackets], on what
  # ends a label and on text of several lines, so none of that is admitted.
  safe_text: |
    (?x)
    (?(DEFINE)
      (?<address> \d+(~\d+)? | [+~]\d+ | \$
        | / ( \\[^\n] | \[ \^? \]? (\[:[a-z]+:\] | \[(?![:.=]) | [^]/\n[])*+ \] | [^/\\[\n] )*+ / [IM]* ))
    ( [\s;]*+ ( (?&address) (\ *,\ *(?&address))? )? \ * !? \ *
      ( \{
      | ( [}=dDgGhHnNpPxzF] | [lqQ]\ *\d* | [:btT]\ *\w*
        | s (?<d>[/|,\#@%!_~;:+=])
            ( \\[^\n] | \[ \^? \]? ((?!\k<d>)(\[:[a-z]+:\] | \[(?![:.=]) | [^]\n[]))*+ \]
            | (?!\k<d>)[^\\[\n] )*+ \k<d>
            ( \\[^\n] | (?!\k<d>)[^\\\n] )*+ \k<d> [gpiImM0-9]*
        | y / (\\[^\n] | [^/\\[\n])*+ / (\\[^\n] | [^/\\[\n])*+ /
        | [aic] \\? [^\\\n]+ (?=\n|\z)
        ) \ * (?=[;\n}]|\z)
      ) )*+ [\s;]*
flag_files:
  expression: {value: safe-text, operands: [read]}
  file: {value: read, operands: [read], known: false}
  in-place: {in_place: true, known: false}
