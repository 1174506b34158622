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
