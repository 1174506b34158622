# The coding pack on the folder `repo` beside this file. The agent's changes are staged, and reach
# the folder once a person has approved them.
version: 1
include:
  - pack: coding
    sandbox: {mounts: [{host: repo, at: /work, write: staged}]}

agents:
  coder:
    auth: topic
    tools: [shell, read_file, write_file, edit_file, write_bytes,
            show_changes, apply_changes, discard_changes, fetch, web_search]
