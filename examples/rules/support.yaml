# A support agent that bills, refunds, writes to customers and reads a repository's history.
# It never holds a key. Put your own servers in, and a git repository at `repo` beside this file.
version: 1

secrets:
  billing: {env: BILLING_KEY}
  payments: {env: PAYMENTS_KEY}
  smtp: {env: SMTP_PASSWORD}

agents:
  support:
    auth: topic
    tools: [add_charge, refund, send_mail, git_log]

tools:
  add_charge:
    description: Add a charge to a customer's next invoice.
    parameters:
      customer: {type: string, pattern: 'cus_[0-9a-z]+'}
      cents: {type: integer, min: 1}
    run:
      kind: http
      method: POST
      url: https://billing.example.org/v1/charges
      body: {customer: '${customer}', amount: '${cents}', currency: EUR}
      auth: {secret: billing, header: X-Api-Key}
  refund:
    description: Refund a payment, or a part of it.
    parameters:
      payment: {type: string}
      cents: {type: integer, min: 1}
      note: {type: string, optional: true}
    run:
      kind: http
      method: POST
      url: https://payments.example.org/v2/payments/${payment}/refunds
      body: {amount: '${cents}', note: '${note}'}
      auth: {secret: payments}
  send_mail:
    description: Send plain text to customers.
    parameters:
      to: {type: list, items: {type: email}, max_length: 5}
      subject: {type: string}
      text: {type: string}
    run:
      kind: email
      server: smtp://mail.example.org:587
      auth: {secret: smtp, user: support}
      from: support@example.org
      to: '${to}'
      subject: '${subject}'
      body: '${text}'
  git_log:
    description: The last commits of a branch or a tag.
    parameters:
      ref: {type: string, default: HEAD}
    run: {kind: command, command: [git, -C, /repo, log, --oneline, '-20', '${ref}', --]}
    sandbox:
      mounts: [{host: repo, at: /repo}]

rules:
  - {id: small-amounts, tool: [add_charge, refund], when: {cents: {max: 5000}}, then: allow}
  - id: large-amounts
    tool: [add_charge, refund]
    when: {cents: {above: 5000}}
    then: ask
    reason: More than 50 euros needs somebody from finance.
    approval: {group: finance}
  - {id: mail-inside, tool: send_mail, when: {to: {every: {domain: example.org}}}, then: allow}
  - {id: mail-outside, tool: send_mail, when: {to: {any: {not: {domain: example.org}}}}, then: ask}
  - {id: history, tool: git_log, then: allow}
