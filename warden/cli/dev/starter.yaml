# Rules to start from. This file was written once, and is now yours.
# A running warden takes up each change. A request that no rule covers is denied.
version: 1

agents:
  assistant:
    auth: topic
    tools: [python, read_file, write_file, edit_file, write_bytes, list_files, delete_file]

# Jobs see the folder that `host` names as /data. A relative one starts beside this file.
tools:
  python:
    description: Run Python, with no network and none of the host's files.
    parameters:
      code: {type: string}
    run: {kind: code, language: python, source: '${code}'}
  read_file:
    description: Read a file, or a range of a large one.
    parameters:
      path: {type: path, base: /data}
      offset: {type: integer, min: 0, optional: true, description: The first byte to read.}
      length: {type: integer, min: 1, optional: true, description: The most bytes to read.}
      encoding: {type: string, one_of: [text, base64], optional: true}
    run: {kind: file, action: read, path: '${path}', offset: '${offset}', length: '${length}',
          encoding: '${encoding}'}
    sandbox:
      mounts: [{host: data, at: /data}]
  list_files:
    description: List a folder.
    parameters:
      path: {type: path, base: /data}
    run: {kind: file, action: list, path: '${path}'}
    sandbox:
      mounts: [{host: data, at: /data}]
  write_file:
    description: Write a file.
    parameters:
      path: {type: path, base: /data}
      content: {type: string}
    run: {kind: file, action: write, path: '${path}', content: '${content}'}
    sandbox:
      mounts: [{host: data, at: /data, write: true}]
  edit_file:
    description: Replace text that occurs once in a file. All other bytes stay as they are.
    parameters:
      path: {type: path, base: /data}
      old: {type: string, description: The exact text to replace.}
      new: {type: string}
      encoding: {type: string, one_of: [text, base64], optional: true}
    run: {kind: file, action: edit, path: '${path}', old: '${old}', new: '${new}',
          encoding: '${encoding}'}
    sandbox:
      mounts: [{host: data, at: /data, write: true}]
  write_bytes:
    description: Create or replace a file that is not UTF-8 text.
    parameters:
      path: {type: path, base: /data}
      base64: {type: string}
    run: {kind: file, action: write, path: '${path}', content: '${base64}', encoding: base64}
    sandbox:
      mounts: [{host: data, at: /data, write: true}]
  delete_file:
    description: Delete a file.
    parameters:
      path: {type: path, base: /data}
    run: {kind: file, action: delete, path: '${path}'}
    sandbox:
      mounts: [{host: data, at: /data, write: true}]

rules:
  - id: sandboxed-python
    tool: python
    then: allow

  - id: data-files
    tool: [read_file, write_file, edit_file, write_bytes, list_files]
    when:
      path: {under: /data}
    then: allow

  - id: deletes-need-approval
    tool: delete_file
    when:
      path: {under: /data}
    then: ask
    reason: A deleted file cannot be brought back.

  - id: no-secrets
    tool: [read_file, write_file, edit_file, write_bytes, delete_file]
    when:
      path: {glob: ['**/.env', '**/*.pem', '**/.ssh/**']}
    then: deny
    alert: true
    reason: Agents have no business with keys.
