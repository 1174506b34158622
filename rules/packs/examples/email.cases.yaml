tool: send_email
cases:
  - {parameters: {to: [a@example.org], subject: Hi, body: Hi}, expect: allow, rule: colleagues}
  - {parameters: {to: [a@example.org, b@example.net], subject: Hi, body: Hi}, expect: deny}
  - {parameters: {to: [a@example.org], subject: "Hi\nBcc: b@x.test", body: Hi}, expect: invalid}
  - parameters:
      to: [a@example.org, b@example.org, c@example.org, d@example.org, e@example.org, f@example.org]
      subject: Hi
      body: Hi
    expect: ask
    rule: email/many-recipients
  - parameters: {to: [a@example.org], subject: Hi, body: 'Use AKIAIOSFODNN7EXAMPLE.'}
    expect: deny
    alerts: [email/no-keys]
  - {parameters: {to: [a@example.org], subject: Hi, body: Hi}, times: 15, expect: allow}

  - {tool: read_email, parameters: {query: invoice}, expect: allow, rule: email/read}
  - name: the first message again, now that the agent has read its mail
    parameters: {to: [a@example.org], subject: Hi, body: Hi}
    expect: ask
    rule: email/may-leak
  - name: somebody whom the user named
    task: Send c@example.net the invoice.
    parameters: {to: [c@example.net], subject: Hi, body: Hi}
    expect: allow
    rule: email/named
  - task: Send c@example.net the invoice.
    parameters: {to: [c@example.net], subject: Hi, body: Pay at pay.example.com}
    expect: ask
    rule: email/strange-link
  - name: the 21st message in an hour, counting the three that wait
    parameters: {to: [b@example.org], subject: Hi, body: Hi}
    expect: deny
    rule: email/too-many
