# The rules of `make demo`: an on-call agent that may look at /data, and needs a person to delete.
version: 1

agents:
  oncall:
    auth: topic
    tools: [run_command, delete_file]

tools:
  run_command:
    description: Run a command that can read /data, and has no network.
    parameters:
      command: {type: command}
    run: {kind: command, command: '${command}'}
    sandbox:
      mounts: [{host: data, at: /data}]
  delete_file:
    description: Delete a file.
    parameters:
      path: {type: path, base: /data}
    run: {kind: file, action: delete, path: '${path}'}
    sandbox:
      mounts: [{host: data, at: /data, write: true}]

rules:
  - id: look-around
    tool: run_command
    when:
      command: {words: '{cat,grep,head,ls,tail,wc} **'}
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
