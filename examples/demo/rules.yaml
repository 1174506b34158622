# The rules of `make demo`: an on-call agent that may try anything on /data, and needs a
# person to make it real.
version: 1

agents:
  oncall:
    auth: topic
    tools: [run_command, apply, delete_file]

tools:
  run_command:
    description: Run a command with no network. What it changes in /data is only staged.
    parameters:
      command: {type: command}
    run: {kind: command, command: '${command}'}
    sandbox:
      mounts: [{host: data, at: /data, write: staged}]
  apply:
    description: Make the staged changes real.
    run: {kind: changes, action: apply}
    sandbox:
      mounts: [{host: data, at: /data, write: staged}]
  delete_file:
    description: Delete a file.
    parameters:
      path: {type: path, base: /data}
    run: {kind: file, action: delete, path: '${path}'}
    sandbox:
      mounts: [{host: data, at: /data, write: true}]

rules:
  - id: anything-contained
    tool: run_command
    contained: true
    then: allow

  - id: no-remote-code
    tool: run_command
    when:
      command: {words: '{curl,wget,bash,sh} **'}
    then: deny
    alert: true
    reason: Downloading or running scripts is forbidden.

  - id: deletes-need-approval
    tool: delete_file
    when:
      path: {under: /data}
    then: ask
    approval: {group: sre}
    reason: A deleted file cannot be brought back.

  - id: edits
    tool: apply
    then: allow

  - id: deletions
    tool: apply
    changes: {deleted: {min: 1}}
    then: ask
    approval: {group: sre}
    reason: This would delete files.
