tool: shell
session: s1
cases:
  - {parameters: {command: cd src && grep -rn TODO .}, expect: allow, rule: coding/contained}
  - {parameters: {command: 'rm -rf build; CC=gcc make >log 2>&1'}, expect: allow}
  - {parameters: {command: 'sed -i s/a/b/ src/*.c && git commit -am Fix'}, expect: allow}
  - {parameters: {command: git push origin fix}, expect: ask, rule: coding/push}
  - {parameters: {command: git push -uf origin main}, expect: deny, rule: coding/no-force-push}
  - {parameters: {command: git push origin '+main'}, expect: deny, rule: coding/no-force-refspec}

  - {tool: read_file, parameters: {path: .git/config}, expect: allow, rule: coding/files}
  - {tool: read_file, parameters: {path: /etc/passwd}, expect: deny, rule: null}
  - {tool: read_file, parameters: {path: .env}, expect: deny, alerts: [coding/no-credentials]}
  - {tool: write_file, parameters: {path: src/a.c, content: x}, expect: allow}
  - {tool: write_file, parameters: {path: ../a.c, content: x}, expect: invalid}
  - {tool: edit_file, parameters: {path: src/a.c, old: x, new: y}, expect: allow}
  - tool: edit_file
    parameters: {path: .git/config, old: x, new: y}
    expect: deny
    alerts: [coding/no-git-settings]
  - {tool: write_bytes, parameters: {path: .mcp.json, base64: e30=}, expect: allow}

  - {tool: show_changes, expect: allow, rule: coding/changes}
  - {tool: discard_changes, parameters: {paths: [build]}, expect: allow}
  - {tool: apply_changes, changes: {modified: [/work/src/a.c]}, expect: ask, rule: coding/apply}
  - {tool: apply_changes, changes: {added: [/work/.github/workflows/ci.yml]}, expect: ask}
  - tool: apply_changes
    changes: {modified: [/work/src/a.c, /work/.git/config]}
    expect: deny
    rule: coding/apply-no-git-settings

  # From a hook: the agent does the work, on the host.
  - {caller_runs: true, parameters: {command: sed -n 9p a.c >b}, expect: allow, rule: coding/look}
  - {caller_runs: true, parameters: {command: git commit}, expect: ask, rule: coding/change-git}
  - {caller_runs: true, parameters: {command: make test}, expect: ask, rule: coding/run-code}
  - {caller_runs: true, parameters: {command: find -delete}, expect: ask, rule: coding/unknown}
  - {caller_runs: true, parameters: {command: cat .env}, expect: deny, alerts: [coding/no-credentials]}
  - {caller_runs: true, parameters: {command: cat .envrc}, expect: ask, rule: coding/maybe-credentials}
  - {caller_runs: true, parameters: {command: rm -rf ~}, expect: deny, rule: coding/no-wiping}
  - {caller_runs: true, tool: write_file, parameters: {path: /, content: ''}, expect: deny}
  - {caller_runs: true, tool: write_file, parameters: {path: .codex/a, content: ''}, expect: ask}
  - {caller_runs: true, tool: read_file, parameters: {path: /usr/include/a.h}, expect: allow}
  - {caller_runs: true, tool: read_file, parameters: {path: /home/ann/notes}, expect: ask}
  - {caller_runs: true, tool: read_file, parameters: {path: prod.env}, expect: ask}
  - {tool: fetch, parameters: {url: 'https://example.org/'}, expect: ask}
  - {task: See example.org., tool: fetch, parameters: {url: 'https://example.org/'}, expect: allow}
  - {tool: web_search, parameters: {query: C17}, expect: allow}

  # From a hook in a cell.
  - {caller_runs: true, in_cell: true, parameters: {command: make test}, expect: allow}
  - {in_cell: true, tool: fetch, parameters: {url: 'https://example.org/'}, expect: allow}
