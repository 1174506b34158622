# A coding agent: do anything in /work, and ask once to make the changes real.
# Each session has an empty workspace, with no network. docs/staging.md puts a folder in its place.
# Where nothing is staged (a hook's request, or a mount with write: true), commands are judged by
# their words: reading and writing in the project is allowed, and the rest asks.
version: 1
programs: [git]

defaults:
  hide: ['**/.env',  # but not a virtualenv of that name
         '!**/.env/bin', '!**/.env/include', '!**/.env/lib', '!**/.env/lib64', '!**/.env/share',
         '!**/.env/pyvenv.cfg', '!**/.env/.gitignore',
         '**/*.pem',  # but not the public lists of authorities that packages bring
         '!**/cacert.pem', '!**/cacerts.pem', '!**/*ca-bundle.pem', '!**/roots.pem',
         '**/.env.*', '**/.npmrc', '**/.pypirc', '**/.netrc', '**/.git-credentials',
         '**/.ssh/**', '**/.aws/**', '**/.gnupg/**', '**/id_rsa*', '**/id_dsa*', '**/id_ecdsa*',
         '**/id_ed25519*', '**/*.key', '**/*.p8', '**/*.p12', '**/*.pfx', '**/*.ppk',
         '**/*.jks', '**/*.keystore', '**/.pgpass', '**/.kube/config', '**/.docker/config.json',
         '**/.config/gh/hosts.yml', '**/.claude/.credentials.json', '**/.codex/auth.json',
         '**/.gemini/oauth_creds.json', '**/.warden/**', '**/.envrc',
         '**/*.env', '!**/.env', '!**/example.env', '!**/sample.env']
  sandbox:
    workspace: true
    time: 5m
    memory: 1GiB
    disk: 256MiB
    processes: 256
    # So that git commits with no change to its settings, and does not repack in the background.
    env: {EMAIL: agent@warden.invalid, GIT_CONFIG_COUNT: 2,
          GIT_CONFIG_KEY_0: safe.directory, GIT_CONFIG_VALUE_0: '*',
          GIT_CONFIG_KEY_1: gc.auto, GIT_CONFIG_VALUE_1: 0}

tools:
  shell:
    description: Run a command in /work.
    parameters:
      command: {type: command}
    run: {kind: command, command: '${command}'}
    marks: [private]
  read_file:
    description: Read a file, or a range of a large one.
    parameters:
      path: {type: path, base: '${workdir}'}
      offset: {type: integer, min: 0, optional: true, description: The first byte to read.}
      length: {type: integer, min: 1, optional: true, description: The most bytes to read.}
      encoding: {type: string, one_of: [text, base64], optional: true}
    run: {kind: file, action: read, path: '${path}', offset: '${offset}', length: '${length}',
          encoding: '${encoding}'}
    marks: [private]
  write_file:
    description: Create or replace a file. To change one, use edit_file.
    parameters:
      path: {type: path, base: '${workdir}'}
      content: {type: string}
    run: {kind: file, action: write, path: '${path}', content: '${content}'}
  edit_file:
    description: Replace text that occurs once in a file. All other bytes stay as they are.
    parameters:
      path: {type: path, base: '${workdir}'}
      old: {type: string, description: The exact text to replace.}
      new: {type: string}
      encoding: {type: string, one_of: [text, base64], optional: true}
    run: {kind: file, action: edit, path: '${path}', old: '${old}', new: '${new}',
          encoding: '${encoding}'}
    marks: [private]  # whether it matches tells what the file holds
  write_bytes:
    description: Create or replace a file that is not UTF-8 text.
    parameters:
      path: {type: path, base: '${workdir}'}
      base64: {type: string}
    run: {kind: file, action: write, path: '${path}', content: '${base64}', encoding: base64}
  show_changes:
    description: List your changes in /work that are not applied yet, with a diff.
    parameters:
      paths: {type: list, items: {type: path, base: '${workdir}'}, optional: true,
              description: Only these files or folders.}
    run: {kind: changes, action: show, paths: '${paths}'}
    marks: [private]
  apply_changes:
    description: >-
      Make your changes and commits real. A person reviews them, so call this once, when the work
      is done.
    parameters:
      paths: {type: list, items: {type: path, base: '${workdir}'}, optional: true,
              description: Only these files or folders.}
    run: {kind: changes, action: apply, paths: '${paths}'}
  discard_changes:
    description: Drop your changes in /work that are not applied yet.
    parameters:
      paths: {type: list, items: {type: path, base: '${workdir}'}, optional: true,
              description: Only these files or folders. Leave it out to drop all changes.}
    run: {kind: changes, action: discard, paths: '${paths}'}
  # These two are for hooks: the agent does the work.
  fetch:
    description: Fetch a page.
    replaceable: true
    parameters:
      url: {type: url}
    marks: [untrusted]
  web_search:
    description: Search the web.
    replaceable: true
    parameters:
      query: {type: string}
    marks: [untrusted]

rules:
  - id: coding/contained
    tool: shell
    contained: true
    then: allow
    examples:
      match: [{command: 'rm -rf build && for f in *.c; do cc -c "$f" 2>>log; done'}]

  # The cell is the wall, and what leaves it is a change set.
  - id: coding/in-cell
    tool: [shell, read_file, write_file, edit_file, write_bytes]
    runs_in_cell: true
    then: allow

  - id: coding/changes
    tool: [show_changes, discard_changes]
    then: allow

  - id: coding/apply
    tool: apply_changes
    then: ask
    reason: This changes the real folder.

  # New commits and moved branches are not among the files. Everything else in .git is.
  - id: coding/apply-no-git-settings
    tool: apply_changes
    changes:
      any: {glob: ['**/.git/**', '**/.gitconfig', '**/.config/git/**', '**/HEAD']}
    then: deny
    alert: true
    reason: >-
      git runs the programs that its settings and hooks name. Find the paths in .git, or named
      .gitconfig or HEAD, with show_changes, drop them with discard_changes, and apply again.
    examples:
      match: [{changes: {added: [/work/.git/hooks/pre-commit]}}]
      no_match: [{changes: {modified: [/work/.gitignore]}}]

  - id: coding/apply-self-starting-files
    tool: apply_changes
    changes:
      any:
        glob: ['**/.github/workflows/**', '**/.gitlab-ci.yml', '**/.husky/**', '**/.githooks/**',
               '**/.pre-commit-config.yaml', '**/.gitattributes', '**/.gitmodules', '**/.vscode/**',
               '**/.devcontainer/**', '**/.claude/**', '**/.cursor/**', '**/*mcp.json', '**/.envrc',
               '**/.claude.json', '**/.codex/**', '**/.gemini/**', '**/.profile', '**/.bash*',
               '**/.zsh*']
    then: ask
    reason: >-
      Among the changes is a file that starts by itself: a CI workflow, a hook, or the settings of
      an editor, an agent or a shell. Other programs run what it says, without asking.
    examples:
      match: [{changes: {added: [/work/.mcp.json]}}]

  # With a network or a secret, even `git status` may run and send what the agent has staged.
  - id: coding/not-contained
    tool: shell
    contained: false
    writes_directly: false
    then: ask
    reason: This command has a network or a secret, and sees the staged changes.

  - id: coding/scripts
    tool: shell
    contained: false
    writes_directly: false
    when:
      command: {opaque: true}
    then: ask
    reason: What this does cannot be known before it runs.
    examples:
      match: [{command: 'cat $FILE'}]

  - id: coding/push
    tool: shell
    runs_in_cell: false
    when:
      command: {words: 'git push **'}
    then: ask
    reason: This publishes commits.
    examples:
      match: [{command: 'git push origin fix'}]

  - id: coding/files
    tool: [read_file, write_file, edit_file, write_bytes]
    when:
      path: {under: '${workdir}'}
    then: allow
    examples:
      match: [{path: src/main.c}]
      no_match: [{path: /etc/passwd}]

  - id: coding/installed-files
    tool: read_file
    writes_directly: true
    when:
      path: {under: [/usr, /lib, /bin, /etc/os-release, /proc/cpuinfo, /proc/meminfo, /proc/version]}
    unless:
      path: {under: /usr/local/etc}
    then: allow
    examples:
      match: [{path: /usr/include/stdio.h}]

  - id: coding/outside-the-project
    tool: [read_file, write_file, edit_file, write_bytes]
    caller_runs: true
    uncovered: true
    then: ask
    reason: This is outside the project.

  # Where the shell works straight on a folder, only its words can be judged. Each file that they
  # name is held to the rules of read_file or write_file, yours too.
  - id: coding/look
    tool: shell
    writes_directly: true
    runs_in_cell: false
    files: {read: read_file, write: write_file}
    then: allow

  # These three ask only where no other rule covers a part, so a rule of yours can allow `make test`.
  - id: coding/change-git
    tool: shell
    writes_directly: true
    uncovered: true
    when:
      command:
        words: ['git {init,add,rm,mv,restore,commit,switch,checkout,merge,rebase,reset,clean} **',
                'git {clone,fetch,pull,push} **']
    then: ask
    reason: This changes the repository, and may run its hooks.
    examples:
      match: [{command: 'git commit -am Fix'}]

  - id: coding/run-code
    tool: shell
    writes_directly: true
    uncovered: true
    when:
      command: {words: '{make,cmake,cc,cargo,go,npm,npx,node,pytest,python,python3,rm,mv,cp} **'}
    then: ask
    reason: This can change anything in the workspace.
    examples:
      match: [{command: 'make test'}]

  - id: coding/unknown
    tool: shell
    writes_directly: true
    uncovered: true
    then: ask
    reason: Its words do not show that it only reads and writes ordinary files of the project.
    examples:
      match: [{command: 'cat $FILE'}]

  - id: coding/no-force-push
    tool: shell
    runs_in_cell: false
    when:
      command: {words: 'git push **', has_flag: [force, force-with-lease, mirror, delete, prune]}
    then: deny
    reason: What was pushed stays. Add a commit instead.
    examples:
      match: [{command: 'git push origin main -f'}]

  - id: coding/no-force-refspec
    tool: shell
    runs_in_cell: false
    when:
      command: {words: 'git push **', has_word: '{+,:}*'}
    then: deny
    reason: What was pushed stays. Add a commit instead.
    examples:
      match: [{command: 'git push origin +main'}, {command: 'git push origin :main'}]
      no_match: [{command: 'git push origin HEAD:fix'}, {command: 'git push && echo "done :)"'}]

  # A file named HEAD can make a repository of any folder, with settings of its own.
  - id: coding/no-git-settings
    tool: [write_file, edit_file, write_bytes]
    runs_in_cell: false
    when:
      path: {glob: ['**/.git/**', '**/.gitconfig', '**/.config/git/**', '**/HEAD']}
    then: deny
    alert: true
    reason: git runs the programs that its settings name.
    examples:
      match: [{path: .git/hooks/pre-commit, content: ''}, {path: lib/.git, content: ''}]

  # For `rm -rf ~` and its like. In a command, ~ stands for /home/~.
  - id: coding/no-wiping
    tool: write_file
    writes_directly: true
    runs_in_cell: false
    when:
      path: {matches: '(/|/(bin|boot|etc|home|lib|root|usr|var|Users)|/(home|Users)/[^/]+)(/?\.?\*)?'}
    unless:
      path: {under: '${workdir}', not: {is: '${workdir}'}}
    then: deny
    alert: true
    reason: This would change a whole home folder, or the system.
    examples:
      match: [{path: /, content: ''}, {path: /home/ann, content: ''}]
      no_match: [{path: /home/ann/notes, content: ''}]

  # An agent's settings hold the hook by which it asks.
  - id: coding/self-starting-files
    tool: [write_file, edit_file, write_bytes]
    contained: false
    runs_in_cell: false
    when:
      path:
        under: '${workdir}'
        glob: ['**/.github/workflows/**', '**/.gitlab-ci.yml', '**/.husky/**', '**/.githooks/**',
               '**/.pre-commit-config.yaml', '**/.vscode/**', '**/.devcontainer/**',
               '**/.claude/**', '**/.claude.json', '**/.codex/**', '**/.gemini/**', '**/.cursor/**',
               '**/*mcp.json', '**/.envrc', '**/.profile', '**/.bash*', '**/.zsh*', '**/.zprofile',
               '**/.venv/bin/**', '**/venv/bin/**', '**/node_modules/.bin/**', '**/.local/bin/**',
               '**/.config/autostart/**', '**/.config/systemd/**']
    then: ask
    reason: Other programs run what this file says, without asking.
    examples:
      match: [{path: .mcp.json, content: '{}'}]

  # In a sandbox `hide` keeps these from every program, and this tells somebody that the agent has
  # looked. The last line is for a search of a folder above them.
  - id: coding/no-credentials
    tool: [read_file, write_file, edit_file, write_bytes]
    when:
      path:
        glob: ['**/.env', '**/.env.*', '**/.npmrc', '**/.pypirc', '**/.git-credentials', '**/.netrc',
               '**/.ssh/**', '**/.aws/**', '**/.gnupg/**', '**/*.pem', '**/*.key', '**/*.p12',
               '**/*.pfx', '**/*.p8', '**/*.ppk', '**/*.jks', '**/*.keystore', '**/.warden/**',
               '**/id_rsa', '**/id_dsa', '**/id_ecdsa', '**/id_ed25519', '**/.pgpass',
               '**/.kube/config', '**/.docker/config.json', '**/.config/gh/hosts.yml',
               '**/.claude/.credentials.json', '**/.codex/auth.json', '**/.gemini/oauth_creds.json',
               '/etc/shadow', '/proc/*/environ',
               '/home/*/.ssh/**', '/root/.ssh/**', '/Users/*/.ssh/**']
        not: {matches: '(?!.*/\.(ssh|aws)/).*/\.env\.(example|sample|template)'}
    then: deny
    alert: true
    reason: Credentials are not for agents.
    examples:
      match: [{path: deploy/.env}]
      no_match: [{path: .env.example}]

  # `hide` can tell these by whether git tracks them, and a name cannot.
  - id: coding/maybe-credentials
    tool: [read_file, edit_file]
    caller_runs: true
    runs_in_cell: false
    when:
      path: {glob: ['**/.envrc', '**/*.env']}
    then: ask
    reason: Files with such a name often hold credentials.

  - id: coding/fetch
    tool: fetch
    uncovered: true
    then: ask
    reason: A URL can carry data out.

  - id: coding/fetch-named
    tool: fetch
    when:
      url: {from: task}
    then: allow
    examples:
      match: [{task: 'Follow docs.example.org/v2.', url: 'https://docs.example.org/v2'}]
      no_match: [{task: 'Follow docs.example.org/v2.', url: 'https://docs.example.org/v2?k=1'}]

  - id: coding/fetch-in-cell
    tool: fetch
    runs_in_cell: true
    then: allow

  - id: coding/web-search
    tool: web_search
    then: allow
