# The flags of GNU grep 3.8. docs/commands.md has the format.
# Not harmless: what makes it read a file, and -e, after which every other word is a file.
program: grep
syntax: getopt

switches: [basic-regexp -G, binary -U, byte-offset -b, count -c, dereference-recursive -R,
           extended-regexp -E, files-with-matches -l, files-without-match -L, fixed-strings -F, help,
           I, ignore-case -i, initial-tab -T, invert-match -v, line-buffered, line-number -n,
           line-regexp -x, no-filename -h, no-group-separator, no-ignore-case, no-messages -s,
           null -Z, null-data -z, only-matching -o, perl-regexp -P, quiet -q --silent, recursive -r,
           text -a, version -V, with-filename -H, word-regexp -w]
values: [after-context -A, before-context -B, binary-files, context -C -NUMBER, devices -D,
         directories -d, exclude, exclude-dir, exclude-from, file -f, group-separator, include,
         label, max-count -m, regexp -e]
optional_values: [color --colour]
harmless: [after-context, basic-regexp, before-context, binary, binary-files, byte-offset, color,
           context, count, extended-regexp, files-with-matches, files-without-match, fixed-strings,
           group-separator, help, I, ignore-case, initial-tab, invert-match, label, line-buffered,
           line-number, line-regexp, max-count, no-filename, no-group-separator, no-ignore-case,
           no-messages, 'null', null-data, only-matching, perl-regexp, quiet, text, version,
           with-filename, word-regexp]

files: {also: [egrep, fgrep], any_flag: true, operands: [text, search], prints: lines}
flag_files:
  regexp: {operands: [search]}
  file: {value: read, operands: [search]}
  exclude-from: read
  include: filter
  recursive dereference-recursive directories: {recursive: true}
  files-with-matches files-without-match: {prints: names}
  only-matching label group-separator help version: {prints: text}
