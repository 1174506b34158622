# The coding pack as it comes.
version: 1
include: [coding]

agents:
  coder: {auth: topic, tools: [shell, read_file, write_file, edit_file, write_bytes]}
