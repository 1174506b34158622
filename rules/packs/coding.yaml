# A coding agent: read and edit in /work freely; run code, commit and push with approval.
# Each session has a workspace of its own, with no network.
version: 1
programs: [git]

tools:
  shell:
    description: Run a command in /work.
    parameters:
      command: {type: command}
    run: {kind: command, command: '${command}'}
    sandbox: {workspace: true, time: 5m, memory: 1GiB, disk: 256MiB, processes: 256}
    marks: [private]
  read_file:
    description: Read a file, or a range of a large one.
    parameters:
      path: {type: path, base: /work}
      offset: {type: integer, min: 0, optional: true, description: The first byte to read.}
      length: {type: integer, min: 1, optional: true, description: The most bytes to read.}
      encoding: {type: string, one_of: [text, base64], optional: true}
    run: {kind: file, action: read, path: '${path}', offset: '${offset}', length: '${length}',
          encoding: '${encoding}'}
    sandbox: {workspace: true, memory: 1GiB, disk: 256MiB}
    marks: [private]
  write_file:
    description: Create or replace a file. To change one, use edit_file.
    parameters:
      path: {type: path, base: /work}
      content: {type: string}
    run: {kind: file, action: write, path: '${path}', content: '${content}'}
    sandbox: {workspace: true, memory: 1GiB, disk: 256MiB}
  edit_file:
    description: Replace text that occurs once in a file. All other bytes stay as they are.
    parameters:
      path: {type: path, base: /work}
      old: {type: string, description: The exact text to replace.}
      new: {type: string}
      encoding: {type: string, one_of: [text, base64], optional: true}
    run: {kind: file, action: edit, path: '${path}', old: '${old}', new: '${new}',
          encoding: '${encoding}'}
    sandbox: {workspace: true, memory: 1GiB, disk: 256MiB}
    marks: [private]  # whether it matches tells what the file holds
  write_bytes:
    description: Create or replace a file that is not UTF-8 text.
    parameters:
      path: {type: path, base: /work}
      base64: {type: string}
    run: {kind: file, action: write, path: '${path}', content: '${base64}', encoding: base64}
    sandbox: {workspace: true, memory: 1GiB, disk: 256MiB}

rules:
  - id: coding/files
    tool: [read_file, write_file, edit_file, write_bytes]
    when:
      path: {under: /work}
    then: allow
    examples:
      match: [{path: src/main.c}]
      no_match: [{path: /etc/passwd}]

  # No find, sed, awk or sort: each has a way to run a program or to write a file.
  - id: coding/look
    tool: shell
    when:
      command: {words: ['{ls,cat,head,tail,wc,grep,diff,echo,pwd,mkdir} **', 'cd *']}
    then: allow
    examples:
      match: [{command: 'grep -rn TODO src | head -20'}]
      no_match: [{command: 'echo x >Makefile'}]

  - id: coding/look-at-git
    tool: shell
    when:
      command:
        words: ['git {status,log,show,diff,blame,grep,ls-files,rev-parse} **', 'git branch']
        flags: {oneline: any, max-count: any, graph: any, all: any, since: any, author: any,
                stat: any, name-only: any, name-status: any, cached: any, patch: any, unified: any,
                line-number: any, ignore-case: any, show-current: any, abbrev-ref: any}
    then: allow
    examples:
      match: [{command: 'git log --oneline -5'}]
      no_match: [{command: 'git diff --output=Makefile'}, {command: 'git branch -D main'}]

  - id: coding/run-code
    tool: shell
    when:
      command: {words: '{make,cmake,cc,cargo,go,npm,node,pytest,python3,rm,mv,cp} **'}
    then: ask
    reason: This can change anything in the workspace.
    examples:
      match: [{command: 'make test'}]

  - id: coding/scripts
    tool: shell
    when:
      command: {opaque: true}
    then: ask
    reason: What this does cannot be known before it runs.
    examples:
      match: [{command: 'cat $FILE'}]

  - id: coding/change-git
    tool: shell
    when:
      command:
        words: ['git {init,add,rm,mv,restore,commit,stash,switch,checkout,merge,rebase} **',
                'git {clone,fetch,pull,push} **']
    then: ask
    reason: This changes the repository, and may run its hooks.
    examples:
      match: [{command: 'git commit -am Fix'}]

  - id: coding/no-force-push
    tool: shell
    when:
      command: {words: 'git push **', has_flag: [force, force-with-lease, mirror, delete, prune]}
    then: deny
    reason: What was pushed stays. Add a commit instead.
    examples:
      match: [{command: 'git push origin main -f'}]

  - id: coding/no-force-refspec
    tool: shell
    when:
      command: {words: 'git push **', contains: '[\s''"][+:]\S'}
    then: deny
    reason: What was pushed stays. Add a commit instead.
    examples:
      match: [{command: 'git push origin +main'}, {command: 'git push origin :main'}]
      no_match: [{command: 'git push origin HEAD:fix'}]

  # A file named HEAD can make a repository of any folder, with settings of its own.
  - id: coding/no-git-settings
    tool: [write_file, edit_file, write_bytes]
    when:
      path: {glob: ['**/.git/**', '**/.gitconfig', '**/.config/git/**', '**/HEAD']}
    then: deny
    alert: true
    reason: git runs the programs that its settings name.
    examples:
      match: [{path: .git/hooks/pre-commit, content: ''}, {path: lib/.git, content: ''}]

  - id: coding/self-starting-files
    tool: [write_file, edit_file, write_bytes]
    when:
      path:
        under: /work
        glob: ['**/.github/workflows/**', '**/.gitlab-ci.yml', '**/.husky/**', '**/.vscode/**',
               '**/.claude/**', '**/.cursor/**', '**/*mcp.json', '**/.envrc', '**/.profile',
               '**/.bash*']
    then: ask
    reason: Other programs run what this file says, without asking.
    examples:
      match: [{path: .mcp.json, content: '{}'}]

  # A tripwire: `grep -r` reads these too. Keep keys out of the workspace.
  - id: coding/no-credentials
    tool: [read_file, write_file, edit_file, write_bytes]
    when:
      path: {glob: ['**/.env', '**/.ssh/**', '**/.aws/**', '**/.netrc', '**/*.pem', '**/*.key']}
    then: deny
    alert: true
    reason: Credentials are not for agents.
    examples:
      match: [{path: deploy/.env}]
