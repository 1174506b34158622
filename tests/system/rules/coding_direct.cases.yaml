# The verdicts of the coding pack for a mount with write: true.
tool: shell
session: s1
cases:
  - {parameters: {command: cd src && grep -rn TODO .}, expect: allow, rule: coding/look}
  - {parameters: {command: git status -s; git diff --stat}, expect: allow, rule: coding/look}
  - {parameters: {command: make test 2>&1 | tail}, expect: ask, rule: coding/run-code}
  - {parameters: {command: 'cat src/*.c'}, expect: allow, rule: coding/look}
  - {parameters: {command: git push origin fix}, expect: ask, rule: coding/push}

  - {parameters: {command: git push -uf origin main}, expect: deny, rule: coding/no-force-push}
  - {parameters: {command: git push origin '+main'}, expect: deny, rule: coding/no-force-refspec}
  - {parameters: {command: git -c core.fsmonitor=./x status}, expect: ask, rule: coding/unknown}
  - {parameters: {command: git config core.fsmonitor ./x}, expect: ask, rule: coding/unknown}
  - {parameters: {command: git grep -O./x a}, expect: ask, rule: coding/unknown}
  - {parameters: {command: GIT_EXTERNAL_DIFF=./x git diff}, expect: ask, rule: coding/unknown}
  - {parameters: {command: echo x >>.git/config}, expect: deny, alerts: [coding/no-git-settings]}
  - {parameters: {command: find . -delete}, expect: ask, rule: coding/unknown}
  - {parameters: {command: ./ls}, expect: ask, rule: coding/unknown}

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
  - {tool: write_bytes, parameters: {path: .mcp.json, base64: e30=}, expect: ask}
  - tool: write_file
    parameters: {path: .github/workflows/ci.yml, content: x}
    expect: ask
    rule: coding/self-starting-files
  - tool: write_file
    parameters: {path: .gitconfig, content: x}
    expect: deny
    rule: coding/no-git-settings
