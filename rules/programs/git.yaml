# The flags of git 2.39's everyday subcommands. docs/commands.md has the format.
# A flag that can name a program to run, a file to write or another repository is never harmless.
program: git
syntax: getopt

leading:
  switches: [bare, glob-pathspecs, help -h, icase-pathspecs, literal-pathspecs, no-optional-locks,
             no-pager -P, no-replace-objects, noglob-pathspecs, paginate -p, version -v]
  values: [C, c, config-env, git-dir, namespace, work-tree]
  optional_values: [exec-path]
  harmless: [no-optional-locks, no-pager]
  flag_files:
    C: folder
    bare c config-env exec-path git-dir help namespace paginate work-tree: unknown
    glob-pathspecs icase-pathspecs: unknown

# A subcommand with `files` only reads, unless a flag or an operand is `unknown`.
files: {}

sets:
  changes:
    switches: [binary, check, compact-summary, exit-code, ext-diff, find-copies-harder, full-index,
               function-context -W, histogram, ignore-all-space -w, ignore-blank-lines,
               ignore-cr-at-eol, ignore-space-at-eol, ignore-space-change -b, minimal, name-only,
               name-status, no-color, no-ext-diff, no-patch -s, no-prefix, no-renames, no-textconv,
               numstat, patch -p, patch-with-stat, patience, pickaxe-all, pickaxe-regex, quiet,
               R, raw, shortstat, summary, text -a, textconv, z]
    values: [diff-algorithm, diff-filter, dst-prefix, G, ignore-matching-lines -I,
             inter-hunk-context, O, output, S, src-prefix, stat-width, word-diff-regex]
    optional_values: [abbrev, break-rewrites -B, color, color-moved, color-words, dirstat -X,
                      find-copies -C, find-renames -M, ignore-submodules, relative, stat, submodule,
                      unified -U, word-diff]
    harmless: [color, no-color, no-ext-diff, no-textconv]
    flag_files: {output: {value: write, known: false}, ext-diff textconv: unknown, O: read}
  diff:
    use: [changes]
    switches: [patch -u]
  history:
    switches: [abbrev-commit, all, all-match, ancestry-path, author-date-order, boundary, cc,
               cherry, cherry-mark, cherry-pick, children, date-order, extended-regexp -E,
               first-parent, fixed-strings -F, follow, full-diff, full-history, graph, invert-grep,
               left-only, left-right, m, merges, no-abbrev-commit, no-decorate, no-merges, no-notes,
               not, oneline, parents, perl-regexp -P, reflog, regexp-ignore-case -i, relative-date,
               reverse, right-only, show-signature, simplify-by-decoration, source, stdin,
               topo-order, walk-reflogs -g]
    values: [author, committer, date, encoding, exclude, glob, grep, L, max-count -n -NUMBER,
             since --after, skip, until --before]
    optional_values: [branches, decorate, format --pretty, max-parents, min-parents, no-walk, notes,
                      remotes, tags]
    harmless: [decorate, no-decorate]
    positional: [not, exclude]
    flag_files: {L: revision, show-signature stdin: unknown}
  log:
    use: [diff, history]
    switches: [clear-decorations, mailmap --use-mailmap, quiet -q]
    values: [decorate-refs, decorate-refs-exclude]

subcommands:
  add:
    aliases: [stage]
    switches: [all -A, dry-run -n, edit -e, force -f, ignore-errors, ignore-missing, ignore-removal,
               intent-to-add -N, interactive -i, no-all, patch -p, pathspec-file-nul, refresh,
               renormalize, sparse, update -u, verbose -v]
    values: [chmod, pathspec-from-file]
    harmless: [verbose]
  am:
    switches: [3way -3, abort, allow-empty, committer-date-is-author-date, continue, ignore-date,
               ignore-space-change, ignore-whitespace, interactive -i, keep -k, keep-cr,
               keep-non-patch, message-id -m, no-keep-cr, quiet -q, quit, reject, rerere-autoupdate,
               resolved -r, scissors -c, signoff -s, skip, utf8 -u]
    values: [C, directory, empty, exclude, include, p, patch-format, quoted-cr, resolvemsg,
             whitespace]
    optional_values: [gpg-sign -S, show-current-patch]
  apply:
    switches: [3way -3, allow-empty, allow-overlap, apply, cached, check, ignore-space-change,
               ignore-whitespace, inaccurate-eof, index, intent-to-add -N, no-add, numstat,
               quiet -q, recount, reject, reverse -R, stat, summary, unidiff-zero, unsafe-paths,
               verbose -v, z]
    values: [build-fake-ancestor, C, directory, exclude, include, p, whitespace]
    harmless: [quiet, verbose]
  archive:
    switches: [list -l, verbose -v, worktree-attributes]
    values: [add-file, add-virtual-file, exec, format, output -o, prefix, remote]
  blame:
    flags_after_dashes: true
    flags_in_values: true
    switches: [b, c, color-by-age, color-lines, incremental, l, line-porcelain, minimal,
               porcelain -p, progress, root, s, score-debug, show-email -e, show-name -f,
               show-number -n, show-stats, t, w]
    values: [contents, date, ignore-rev, ignore-revs-file, L, S, since]
    optional_values: [abbrev, C, M]
    harmless: [progress]
    files: {operands: [read]}
    flag_files: {contents ignore-revs-file S: read}
  branch:
    switches: [all -a, C, copy -c, create-reflog, D, delete -d, edit-description, force -f,
               ignore-case -i, list -l, M, move -m, no-color, no-track, quiet -q,
               recurse-submodules, remotes -r, show-current, unset-upstream, verbose -v]
    values: [contains, format, merged, no-contains, no-merged, points-at, set-upstream-to -u, sort]
    optional_values: [abbrev, color, column, track -t]
    harmless: [quiet, verbose, color, no-color]
    files: {}
    flag_files:
      list: {operands: [text]}
      C copy create-reflog D delete edit-description force M move no-track: unknown
      recurse-submodules set-upstream-to track unset-upstream: unknown
  cat-file:
    switches: [allow-unknown-type, batch-all-objects, buffer, e, filters, follow-symlinks, mailmap,
               p, s, t, textconv, unordered, use-mailmap, z]
    values: [path]
    optional_values: [batch, batch-check, batch-command]
    files: {operands: [revision]}
    flag_files: {batch batch-command filters textconv: unknown}
  check-ignore:
    switches: [no-index, non-matching -n, quiet -q, stdin, verbose -v, z]
    files: {operands: [text]}
  checkout:
    switches: [detach -d, force -f, guess, ignore-other-worktrees, ignore-skip-worktree-bits, l,
               merge -m, ours -2, overlay, overwrite-ignore, patch -p, pathspec-file-nul, progress,
               quiet -q, theirs -3]
    values: [B, b, conflict, orphan, pathspec-from-file]
    optional_values: [recurse-submodules, track -t]
    harmless: [quiet, progress]
  cherry:
    switches: [verbose -v]
    optional_values: [abbrev]
    files: {operands: [text]}
  cherry-pick:
    flags_after_dashes: true
    flags_in_values: true
    switches: [abort, allow-empty, allow-empty-message, continue, edit -e, ff,
               keep-redundant-commits, no-commit -n, no-edit, quit, rerere-autoupdate, signoff -s,
               skip, x]
    values: [cleanup, mainline -m, strategy, strategy-option -X]
    optional_values: [gpg-sign -S]
  clean:
    switches: [d, dry-run -n, force -f, interactive -i, quiet -q, X, x]
    values: [exclude -e]
    harmless: [quiet]
  clone:
    switches: [also-filter-submodules, bare, dissociate, ipv4 -4, ipv6 -6, local -l, mirror,
               no-checkout -n, no-hardlinks, no-tags, progress, quiet -q, reject-shallow,
               remote-submodules, shallow-submodules, shared -s, single-branch, sparse, verbose -v]
    values: [branch -b, bundle-uri, config -c, depth, filter, jobs -j, origin -o, reference,
             reference-if-able, separate-git-dir, server-option, shallow-exclude, shallow-since,
             template, upload-pack -u]
    optional_values: [recurse-submodules, recursive]
    harmless: [quiet, verbose, progress]
  commit:
    switches: [ahead-behind, all -a, allow-empty, allow-empty-message, amend, branch, dry-run,
               edit -e, include -i, interactive, long, no-edit, no-gpg-sign, no-post-rewrite,
               no-signoff, no-status, no-verify -n, null -z, only -o, patch -p, pathspec-file-nul,
               porcelain, quiet -q, reset-author, short, signoff -s, status, verbose -v, verify]
    values: [author, cleanup, date, file -F, fixup, message -m, pathspec-from-file,
             reedit-message -c, reuse-message -C, squash, template -t, trailer]
    optional_values: [gpg-sign -S, untracked-files -u]
    harmless: [quiet]
  config:
    flags_first: true
    switches: [add, bool, bool-or-int, bool-or-str, edit -e, expiry-date, fixed-value, get, get-all,
               get-color, get-colorbool, get-regexp, get-urlmatch, global, includes, int, list -l,
               local, name-only, null -z, path, remove-section, rename-section, replace-all,
               show-origin, show-scope, system, unset, unset-all, worktree]
    values: [blob, default, file -f, type -t]
    files: {operands: [safe-text, unknown], safe_text: 'list|.*\..*'}
    flag_files:
      get get-all get-regexp: {operands: [text]}
      file: read
      add blob edit remove-section rename-section replace-all unset unset-all: unknown
  count-objects:
    switches: [human-readable -H, verbose -v]
    files: {operands: [text]}
  describe:
    flags_after_dashes: true
    switches: [all, always, contains, debug, exact-match, first-parent, long, tags]
    values: [candidates, exclude, match]
    optional_values: [abbrev, broken, dirty]
    files: {operands: [text]}
  diff:
    flags_in_values: true
    use: [diff]
    switches: [cached --staged, merge-base, no-index]
    files: {operands: [revision], recursive: true}
    flag_files: {name-only: {prints: names}}
  fetch:
    switches: [all, append -a, atomic, auto-gc, auto-maintenance, dry-run, force -f, ipv4 -4,
               ipv6 -6, keep -k, multiple -m, negotiate-only, no-tags -n, prefetch, progress,
               prune -p, prune-tags -P, quiet -q, refetch, set-upstream, show-forced-updates, stdin,
               tags -t, unshallow, update-head-ok -u, update-shallow, verbose -v,
               write-commit-graph, write-fetch-head]
    values: [deepen, depth, filter, jobs -j, negotiation-tip, refmap, server-option -o,
             shallow-exclude, shallow-since, upload-pack]
    optional_values: [recurse-submodules]
    harmless: [quiet, verbose, progress]
  for-each-ref:
    switches: [ignore-case, perl -p, python, shell -s, tcl]
    values: [contains, count, format, merged, no-contains, no-merged, points-at, sort]
    optional_values: [color]
    files: {operands: [text]}
  format-patch:
    flags_in_values: true
    switches: [cover-letter, force-in-body-from, ignore-if-in-upstream, keep-subject -k, no-binary,
               no-numbered -N, no-stat -p, numbered -n, numbered-files, progress, quiet -q, rfc,
               signoff -s, stdout, zero-commit]
    values: [add-header, base, cc, cover-from-description, creation-factor, filename-max-length,
             in-reply-to, interdiff, output-directory -o, range-diff, reroll-count -v, signature,
             signature-file, start-number, subject-prefix, suffix, to]
    optional_values: [attach, from, inline, thread]
  fsck:
    switches: [cache, connectivity-only, dangling, full, lost-found, name-objects, progress,
               reflogs, root, strict, tags, unreachable, verbose -v]
  gc:
    switches: [aggressive, auto, cruft, force, keep-largest-pack, no-prune, quiet -q]
    optional_values: [prune]
    harmless: [quiet]
  grep:
    switches: [all-match, and, basic-regexp -G, break, cached, column, count -c, exclude-standard,
               ext-grep, extended-regexp -E, files-with-matches -l, files-without-match -L,
               fixed-strings -F, full-name, function-context -W, h, H, heading, I, ignore-case -i,
               invert-match -v, line-number -n, name-only, no-color, no-index, not, null -z,
               only-matching -o, or, perl-regexp -P, quiet -q, recurse-submodules, recursive -r,
               show-function -p, text -a, textconv, untracked, word-regexp -w]
    values: [after-context -A, before-context -B, context -C -NUMBER, e, f, max-count -m, max-depth,
             threads]
    optional_values: [color, open-files-in-pager -O]
    positional: [and, not, or]
    harmless: [quiet, color, no-color]
    files: {operands: [text, revision], recursive: true}
    flag_files:
      e: {operands: [revision]}
      f: {value: read, operands: [revision]}
      files-with-matches name-only: {prints: names}
      ext-grep open-files-in-pager textconv: unknown
  init:
    switches: [bare, quiet -q]
    values: [initial-branch -b, object-format, separate-git-dir, template]
    optional_values: [shared]
    harmless: [quiet]
  log:
    flags_in_values: true
    use: [log]
    files: {operands: [revision], recursive: true}
  ls-files:
    switches: [cached -c, debug, deduplicate, deleted -d, directory, empty-directory, eol,
               error-unmatch, exclude-standard, f, full-name, ignored -i, killed -k, modified -m,
               others -o, recurse-submodules, resolve-undo, sparse, stage -s, t, unmerged -u, v, z]
    values: [exclude -x, exclude-from -X, exclude-per-directory, format, with-tree]
    optional_values: [abbrev]
    files: {operands: [text], prints: names}
    flag_files: {exclude-from: read, format: {prints: text}}
  ls-remote:
    flags_first: true
    switches: [exit-code, get-url, heads -h, quiet -q, refs, symref, tags -t]
    values: [server-option -o, sort, upload-pack]
    harmless: [quiet]
  ls-tree:
    switches: [d, full-name, full-tree, long -l, name-only --name-status, object-only, r, t, z]
    values: [format]
    optional_values: [abbrev]
    files: {operands: [text]}
  merge:
    switches: [abort, allow-unrelated-histories, autostash, commit, continue, edit -e, ff, ff-only,
               no-commit, no-edit, no-ff, no-stat -n, no-verify, overwrite-ignore, progress,
               quiet -q, quit, rerere-autoupdate, signoff, squash, stat, summary, verbose -v,
               verify-signatures]
    values: [cleanup, file -F, into-name, message -m, strategy -s, strategy-option -X]
    optional_values: [gpg-sign -S, log]
    harmless: [quiet, verbose, progress]
  merge-base:
    switches: [all -a, fork-point, independent, is-ancestor, octopus]
    files: {operands: [text]}
  mv:
    switches: [dry-run -n, force -f, k, sparse, verbose -v]
    harmless: [verbose]
  name-rev:
    switches: [all, always, annotate-stdin, name-only, stdin, tags, undefined]
    values: [exclude, refs]
    files: {operands: [text]}
  notes:
    values: [ref]
    subcommands:
      add:
        switches: [allow-empty, force -f]
        values: [file -F, message -m, reedit-message -c, reuse-message -C]
      append:
        switches: [allow-empty]
        values: [file -F, message -m, reedit-message -c, reuse-message -C]
      copy:
        switches: [force -f, stdin]
        values: [for-rewrite]
      edit:
        switches: [allow-empty]
        values: [file -F, message -m, reedit-message -c, reuse-message -C]
      get-ref: {}
      list: {}
      merge:
        switches: [abort, commit, quiet -q, verbose -v]
        values: [strategy -s]
      prune:
        switches: [dry-run -n, verbose -v]
      remove:
        switches: [ignore-missing, stdin]
      show: {}
  prune:
    switches: [dry-run -n, exclude-promisor-objects, progress, verbose -v]
    values: [expire]
  pull:
    flags_after_dashes: true
    flags_in_values: true
    switches: [all, allow-unrelated-histories, append -a, autostash, commit, dry-run, edit, ff,
               ff-only, force -f, ipv4 -4, ipv6 -6, keep -k, n, no-commit, no-edit, no-ff,
               no-rebase, no-tags, no-verify, progress, prune -p, quiet -q, set-upstream,
               show-forced-updates, squash, stat, tags -t, unshallow, update-shallow, verbose -v,
               verify, verify-signatures]
    values: [cleanup, deepen, depth, negotiation-tip, refmap, server-option -o, shallow-exclude,
             shallow-since, strategy -s, strategy-option -X, upload-pack]
    optional_values: [gpg-sign -S, jobs -j, log, rebase -r, recurse-submodules, signoff]
    harmless: [quiet, verbose, progress]
  push:
    switches: [all --branches, atomic, delete -d, dry-run -n, follow-tags, force -f,
               force-if-includes, ipv4 -4, ipv6 -6, mirror, no-follow-tags, no-force-with-lease,
               no-verify, porcelain, progress, prune, quiet -q, set-upstream -u, tags, thin,
               verbose -v, verify]
    values: [push-option -o, receive-pack --exec, recurse-submodules, repo]
    optional_values: [force-with-lease, signed]
    harmless: [quiet, verbose, progress]
  rebase:
    switches: [abort, apply, autosquash, autostash, committer-date-is-author-date, continue,
               edit-todo, force-rebase -f, fork-point, ignore-whitespace, interactive -i, keep-base,
               merge -m, no-autosquash, no-autostash, no-ff, no-stat -n, no-verify, quiet -q, quit,
               reapply-cherry-picks, rerere-autoupdate, reschedule-failed-exec, reset-author-date,
               root, show-current-patch, signoff, skip, update-refs, verbose -v]
    values: [C, empty, exec -x, onto, strategy -s, strategy-option -X, whitespace]
    optional_values: [gpg-sign -S, rebase-merges -r]
    harmless: [quiet, verbose]
  reflog:
    flags_in_values: true
    use: [log]
    files: {recursive: true}
    subcommands:
      delete:
        switches: [dry-run -n, rewrite, updateref, verbose]
      expire:
        switches: [all, dry-run -n, rewrite, stale-fix, updateref, verbose]
        values: [expire, expire-unreachable]
      show:
        flags_in_values: true
        files: {operands: [revision], recursive: true}
  remote:
    switches: [verbose -v]
    harmless: [verbose]
    files: {}
    subcommands:
      add:
        switches: [fetch -f, no-tags, tags]
        values: [master -m, track -t]
        optional_values: [mirror]
      get-url:
        switches: [push, all]
        files: {operands: [text]}
      prune:
        switches: [dry-run -n]
      remove:
        aliases: [rm]
      rename:
        switches: [progress]
      set-head:
        switches: [auto -a, delete -d]
      set-url:
        switches: [push, add, delete]
      show:
        switches: [n]
      update:
        flags_after_dashes: true
        switches: [prune -p]
  reset:
    switches: [hard, intent-to-add -N, keep, merge, mixed, no-refresh, patch -p, pathspec-file-nul,
               quiet -q, soft]
    values: [pathspec-from-file]
    optional_values: [recurse-submodules]
    harmless: [quiet]
  restore:
    switches: [ignore-skip-worktree-bits, ignore-unmerged, merge -m, ours -2, overlay, patch -p,
               pathspec-file-nul, progress, quiet -q, staged -S, theirs -3, worktree -W]
    values: [conflict, pathspec-from-file, source -s]
    optional_values: [recurse-submodules]
    harmless: [quiet, progress]
  rev-list:
    flags_in_values: true
    use: [history]
    switches: [count, header, objects, quiet, remove-empty, sparse]
    optional_values: [disk-usage]
    files: {operands: [text]}
  rev-parse:
    switches: [absolute-git-dir, all, git-common-dir, git-dir, is-bare-repository,
               is-inside-git-dir, is-inside-work-tree, is-shallow-repository, quiet -q, show-cdup,
               show-prefix, show-toplevel, symbolic, symbolic-full-name, verify]
    optional_values: [abbrev-ref, short]
    harmless: [quiet]
    files: {operands: [text]}
  revert:
    flags_after_dashes: true
    flags_in_values: true
    switches: [abort, continue, edit -e, no-commit -n, no-edit, quit, reference, rerere-autoupdate,
               signoff -s, skip]
    values: [cleanup, mainline -m, strategy, strategy-option -X]
    optional_values: [gpg-sign -S]
  rm:
    switches: [cached, dry-run -n, force -f, ignore-unmatch, pathspec-file-nul, quiet -q, r, sparse]
    values: [pathspec-from-file]
    harmless: [quiet]
  shortlog:
    flags_in_values: true
    switches: [all, committer -c, email -e, no-merges, numbered -n, summary -s]
    values: [author, group, since --after, until --before]
    optional_values: [w]
    files: {operands: [text]}
  show:
    flags_in_values: true
    use: [log]
    files: {operands: [revision], recursive: true}
  show-ref:
    switches: [dereference -d, head, heads, quiet -q, tags, verify]
    optional_values: [abbrev, exclude-existing, hash -s]
    files: {operands: [text]}
  stash:
    switches: [keep-index -k, no-keep-index, staged -S, patch -p, quiet -q, include-untracked -u,
               all -a]
    values: [message -m]
    harmless: [quiet]
    flag_files: {all keep-index message no-keep-index patch staged: unknown}
    subcommands:
      apply:
        switches: [index]
      branch: {}
      clear: {}
      create: {}
      drop: {}
      list:
        flags_after_dashes: true
        flags_in_values: true
        use: [diff, history]
        files: {recursive: true}
      pop:
        switches: [index]
      push:
        switches: [pathspec-file-nul]
        values: [pathspec-from-file]
      save: {}
      show:
        flags_in_values: true
        use: [changes]
        switches: [only-untracked]
        files: {operands: [revision], recursive: true}
      store:
        flags_first: true
  status:
    switches: [ahead-behind, branch -b, long, no-renames, null -z, short -s, show-stash, verbose -v]
    optional_values: [column, find-renames -M, ignore-submodules, ignored, porcelain,
                      untracked-files -u]
    harmless: [short, branch, long, porcelain]
    files: {operands: [text]}
  submodule:
    switches: [quiet -q]
    harmless: [quiet]
    subcommands:
      add:
        flags_first: true
        switches: [force -f]
        values: [branch -b, name, depth]
      deinit:
        flags_first: true
        switches: [force -f, all]
      foreach:
        flags_first: true
        switches: [recursive]
      init:
        flags_first: true
      status:
        flags_first: true
        switches: [cached, recursive]
        files: {operands: [text]}
      sync:
        flags_first: true
        switches: [recursive]
      update:
        flags_first: true
        switches: [init, recursive, remote, force -f, checkout, merge, rebase, no-fetch -N]
        values: [depth, jobs -j]
  switch:
    switches: [detach -d, discard-changes, force -f, guess, ignore-other-worktrees, merge -m,
               overwrite-ignore, progress, quiet -q]
    values: [conflict, create -c, force-create -C, orphan]
    optional_values: [recurse-submodules, track -t]
    harmless: [quiet, progress]
  symbolic-ref:
    switches: [delete -d, quiet -q, recurse, short]
    values: [m]
    files: {operands: [text, unknown]}
    flag_files: {delete m: unknown}
  tag:
    switches: [annotate -a, create-reflog, delete -d, edit -e, force -f, ignore-case -i, list -l,
               no-sign, sign -s, verify -v]
    values: [cleanup, contains, file -F, format, local-user -u, merged, message -m, no-contains,
             no-merged, points-at, sort]
    optional_values: [color, column, n]
    harmless: [color]
    files: {}
    flag_files:
      list: {operands: [text]}
      annotate cleanup create-reflog delete edit file force local-user message: unknown
      no-sign sign verify: unknown
  update-ref:
    switches: [create-reflog, d, no-deref, stdin, z]
    values: [m]
  verify-commit:
    switches: [raw, verbose -v]
  verify-tag:
    switches: [raw, verbose -v]
    values: [format]
  version:
    switches: [build-options]
    files: {operands: [text]}
  whatchanged:
    flags_in_values: true
    use: [log]
    files: {operands: [revision], recursive: true}
  worktree:
    subcommands:
      add:
        flags_after_dashes: true
        flags_in_values: true
        switches: [checkout, detach -d, force -f, guess-remote, lock, quiet -q, track]
        values: [B, b, reason]
        harmless: [quiet]
      list:
        switches: [porcelain, verbose -v, z]
        values: [expire]
        harmless: [porcelain, verbose]
        files: {}
      lock:
        values: [reason]
      move:
        switches: [force -f]
      prune:
        switches: [dry-run -n, verbose -v]
        values: [expire]
      remove:
        switches: [force -f]
      repair: {}
      unlock: {}
