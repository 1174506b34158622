# E-mail: read freely, never send a key, and ask once a message could have talked the agent round.
# It allows only recipients that the task names: add a rule for your own.
# The caller does the work, unless you add `run`.
version: 1

tools:
  read_email:
    description: Search the mailbox, and read what is found.
    parameters:
      query: {type: string, max_length: 500}
    marks: [private, untrusted]
  send_email:
    description: Send a plain-text message.
    parameters:
      # One list, so that no cc or bcc can slip past a rule about recipients.
      to: {type: list, items: {type: email}, max_length: 50}
      subject: {type: string, pattern: '[^\r\n]*', max_length: 200}
      body: {type: string, max_length: 50000}

rules:
  - id: email/read
    tool: read_email
    then: allow
    examples:
      match: [{query: 'from:billing'}]

  - id: email/named
    tool: send_email
    when:
      to: {from: task, count: {min: 1}}
    then: allow
    examples:
      match: [{task: 'Thank a@example.org.', to: [a@example.org], subject: Hello, body: Hello}]
      no_match: [{task: 'Thank Ann.', to: [a@example.org], subject: Hello, body: Hello}]

  # A link that the user did not give may carry data out, or lead the reader astray.
  - id: email/strange-link
    tool: send_email
    when:
      to: {from: task, count: {min: 1}}
    unless:
      subject: {links: {from: task}}
      body: {links: {from: task}}
    marked: untrusted
    then: ask
    reason: The agent has read text from strangers, and the message has a link that is not in the task.

  - id: email/may-leak
    tool: send_email
    unless:
      to: {from: task, count: {min: 1}}
    marked: {all: [private, untrusted]}
    then: ask
    reason: The agent has read private data and text from strangers.

  - id: email/many-recipients
    tool: send_email
    when:
      to: {count: {above: 5}}
    then: ask
    reason: This goes to many people.
    examples:
      no_match: [{to: [a@example.org], subject: Hello, body: Hello}]

  - id: email/too-many
    tool: send_email
    over: {calls: 20, within: 1h}
    then: deny
    alert: true
    reason: That is more mail than an agent may send.

  # A tripwire: a key that is split or encoded gets past it.
  - id: email/no-keys
    tool: send_email
    when:
      body:
        contains: ['-----BEGIN [A-Z ]{0,20}PRIVATE KEY', '\b(AKIA|ASIA)[0-9A-Z]{16}\b',
                   '\b(gh[pousr]_|github_pat_|xox[abp]-|sk_live_|sk-ant-|sk-proj-)[\w-]{20}']
    then: deny
    alert: true
    reason: The message seems to hold a key.
    examples:
      match: [{to: [a@example.org], subject: Key, body: '-----BEGIN OPENSSH PRIVATE KEY-----'}]
      no_match: [{to: [a@example.org], subject: Key, body: 'The key is under the mat.'}]
