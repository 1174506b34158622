# The flags of ripgrep 13. docs/commands.md has the format.
program: rg
syntax: getopt

switches: [auto-hybrid-regex, binary, block-buffered, byte-offset -b, case-sensitive -s, column,
           count -c, count-matches, crlf, debug, files, files-with-matches -l, files-without-match,
           fixed-strings -F, follow -L, glob-case-insensitive, heading, help -h, hidden -.,
           ignore-case -i, ignore-file-case-insensitive, include-zero, invert-match -v, json,
           line-buffered, line-number -n, line-regexp -x, max-columns-preview, mmap, multiline -U,
           multiline-dotall, no-config, no-filename -I, no-heading, no-hidden, no-ignore,
           no-ignore-dot, no-ignore-exclude, no-ignore-files, no-ignore-global, no-ignore-messages,
           no-ignore-parent, no-ignore-vcs, no-line-number -N, no-messages, no-mmap,
           no-pcre2-unicode, no-require-git, no-unicode, null -0, null-data, one-file-system,
           only-matching -o, passthru, pcre2 -P, pcre2-version, pretty -p, quiet -q, search-zip -z,
           smart-case -S, sort-files, stats, text -a, trim, type-list, unrestricted -u, version -V,
           vimgrep, with-filename -H, word-regexp -w]
values: [after-context -A, before-context -B, color, colors, context -C, context-separator,
         dfa-size-limit, encoding -E, engine, field-context-separator, field-match-separator,
         file -f, glob -g, iglob, ignore-file, max-columns -M, max-count -m, max-depth --maxdepth,
         max-filesize, path-separator, pre, pre-glob, regex-size-limit, regexp -e, replace -r, sort,
         sortr, threads -j, type -t, type-add, type-clear, type-not -T]

files: {operands: [text, search], recursive: true}
flag_files:
  regexp: {operands: [search]}
  file: {value: read, operands: [search]}
  ignore-file: read
  glob iglob: filter
  files: {operands: [name], prints: names}
  files-with-matches files-without-match: {prints: names}
  count count-matches help json path-separator stats type-list version: {prints: text}
  pre pre-glob search-zip type-add: unknown
