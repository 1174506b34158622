# The email pack, with the recipients that need no approval.
version: 1
include: [email]

agents:
  assistant: {auth: topic, tools: [read_email, send_email]}

rules:
  - id: colleagues
    tool: send_email
    when:
      to: {every: {domain: example.org}}
    then: allow
