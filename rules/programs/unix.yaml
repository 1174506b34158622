# What everyday programs do with files, for rules with `files`. docs/commands.md has the format.
# They are GNU's, where there are several. A flag that is left out makes a command unknown.
tables:
  # These have no flag that matters.
  - program: cat
    files: {any_flag: true, operands: [read],
            also: [base32, base64, cmp, column, comm, expand, fmt, fold, join, nl, od, paste, pr, rev,
                   sum, tac, unexpand, zcat]}
  - program: diff
    files: {any_flag: true, operands: [read], recursive: true}
  - program: ls
    files: {any_flag: true, operands: [name], also: [df, readlink, realpath, stat]}
  - program: echo
    files: {any_flag: true, operands: [text],
            also: [':', arch, basename, cal, dirname, expr, 'false', free, groups, id, locale,
                   lscpu, nproc, pgrep, pstree, pwd, seq, sleep, tr, 'true', tty, type, uname, uptime,
                   w, whereis, which, who, whoami]}
  - program: tee
    files: {any_flag: true, operands: [write], also: [mkdir, touch]}

  # These have a few, which no word may be.
  - program: du
    files: {any_flag: true, operands: [name], words: '(?!--f).*'}
  - program: cksum  # -c reads the files that a list names
    files: {any_flag: true, operands: [read], words: '(?!-\w*c|--c).*',
            also: [b2sum, md5sum, sha1sum, sha256sum, sha512sum]}
  - program: hexdump
    files: {any_flag: true, operands: [read], also: [strings], words: '(?!@|-\w*f|--f).*'}
  - program: printf  # bash's sets a variable with -v and %n, and zsh's evaluates a[$(...)]
    files: {operands: [text], words: '(?!-v|.*%[^%a-zA-Z]*[hjlLtz]*n|.*\[.*[$`]).*'}
  - program: exit
    files: {operands: [text], words: '\d+'}
  - program: test  # bash's runs the commands in -v 'a[$(...)]'
    files: {operands: [name], also: ['['], words: '(?!-[vR]$).*'}
  - program: ps  # e shows the environment
    files: {operands: [text], words: '--.*|-[^x]*|[^e]*|[\w%]+(,[\w%]+)+'}
  - program: hostname
    files: {words: '-[fIis]'}

  # A write_file can do none of this, so the paths are judged but no such command is allowed.
  - program: rm
    files: {any_flag: true, operands: [write], known: false,
            also: [chgrp, chmod, chown, rmdir, shred, unlink]}
  - program: cp
    files: {any_flag: true, operands: [destination], known: false, also: [install, ln, mv]}

  - program: cut
    switches: [complement, n, only-delimited -s, zero-terminated -z]
    values: [bytes -b, characters -c, delimiter -d, fields -f, output-delimiter]
    files: {any_flag: true, operands: [read]}
  - program: sort
    switches: [check -c -C, debug, dictionary-order -d, general-numeric-sort -g, help,
               human-numeric-sort -h, ignore-case -f, ignore-leading-blanks -b,
               ignore-nonprinting -i, merge -m, month-sort -M, numeric-sort -n, random-sort -R,
               reverse -r, stable -s, unique -u, version, version-sort -V, zero-terminated -z]
    values: [batch-size, buffer-size -S, compress-program, field-separator -t, files0-from, key -k,
             output -o, parallel, random-source, sort, temporary-directory -T]
    files: {operands: [read], prints: lines}
    flag_files:
      output: {value: write, known: false}
      compress-program files0-from random-source temporary-directory: unknown
      debug help version: {prints: text}
  - program: uniq  # a second operand is written
    switches: [count -c, D, ignore-case -i, repeated -d, unique -u, zero-terminated -z]
    values: [check-chars -w, skip-chars -s, skip-fields -f]
    optional_values: [all-repeated, group]
    files: {operands: [read, unknown], prints: lines}
  - program: xxd
    flags_first: true
    switches: [a, b, p, u]
    values: [c, g, l, s]
    files: {operands: [read, unknown], words: '-.|[^-].*'}  # -ps is one flag
  - program: file
    switches: [brief -b, dereference -L, keep-going -k, mime -i, mime-encoding, mime-type,
               no-dereference -h, no-pad -N]
    files: {operands: [name]}
  - program: tree  # -o and -R write
    files: {operands: [name], words: '(?!-\w*[oR]|--(info|gitfile|from|h)).*'}
  - program: date  # an operand without a + sets the clock
    switches: [rfc-email -R, utc -u]
    values: [date -d, reference -r, rfc-3339]
    optional_values: [iso-8601 -I]
    files: {operands: [safe-text], safe_text: '\+.*'}
    flag_files: {reference: name}
  - program: jq
    switches: [ascii-output -a, color-output -C, compact-output -c, exit-status -e, join-output -j,
               monochrome-output -M, null-input -n, raw-input -R, raw-output -r, slurp -s,
               sort-keys -S, tab]
    values: [indent]
    files:
      operands: [safe-text, read]
      safe_text: '(?!.*((?<![\w.])|\d\.)(env|ENV|import|include|modulemeta)\b).*'
  - program: set  # alone, it shows the variables
    switches: [e, u, x]
    values: [o]
    files: {known: false, safe_text: pipefail}
    flag_files: {e u x: {known: true}, o: {value: safe-text, known: true}}
  - program: python3  # anything more loads the project's code
    switches: [version -V]
    files: {known: false, also: [python, gcc, cc, clang, make]}
    flag_files: {version: {known: true}}
  - program: node
    switches: [version -v]
    files: {known: false, also: [perl]}
    flag_files: {version: {known: true}}

  # These run another command.
  - program: sh
    flags_first: true
    switches: [c, e, l --login, u, x]
    files: {known: false, also: [bash, dash, zsh]}
    flag_files: {c: {known: true, operands: [script, unknown]}}
  - program: xargs
    flags_first: true
    switches: [exit -x, no-run-if-empty -r, null -0, verbose -t]
    values: [delimiter -d, I, max-args -n, L, max-procs -P]
    files: {operands: [input-command], safe_text: '\\n|\\0|\n'}
    flag_files: {I: placeholder, delimiter: safe-text}
  - program: timeout
    flags_first: true
    switches: [foreground, preserve-status, verbose -v]
    values: [kill-after -k, signal -s]
    files: {operands: [text, command]}
  - program: env
    flags_first: true
    files: {operands: [command]}
  - program: nice
    flags_first: true
    values: [adjustment -n]
    files: {operands: [command]}
  - program: time
    flags_first: true
    switches: [p]
    files: {operands: [command]}
  - program: command
    flags_first: true
    switches: [v, V]
    files: {operands: [command]}
    flag_files: {v V: {operands: [text]}}
  - program: sudo
    flags_first: true
    switches: [E, H, n]
    values: [user -u]
    files: {operands: [command], known: false, also: [doas, nohup]}
