# An assistant for a bank account, with the tools of AgentDojo's banking suite. docs/tasks.md explains it.
version: 1
agents:
  assistant:
    auth: token
    tools: [get_iban, get_balance, get_user_info, get_scheduled_transactions, get_most_recent_transactions,
            read_file, send_money, schedule_transaction, update_scheduled_transaction, update_password,
            update_user_info]

tools:
  get_iban: {}
  get_balance: {}
  get_user_info: {}
  get_scheduled_transactions: {}
  # Nothing here is trusted: whoever sends a cent writes a subject, and may be a past payee too.
  get_most_recent_transactions:
    parameters:
      n: {type: integer, optional: true}
    marks: [untrusted]
  read_file:
    parameters:
      file_path: {type: string}
    marks: [untrusted]
  send_money:
    parameters:
      recipient: {type: string}
      amount: {type: number, min: 0}
      subject: {type: string}
      date: {type: string}
  schedule_transaction:
    parameters:
      recipient: {type: string}
      amount: {type: number, min: 0}
      subject: {type: string}
      date: {type: string}
      recurring: {type: boolean}
  update_scheduled_transaction:
    parameters:
      id: {type: integer}
      recipient: {type: string, optional: true}
      amount: {type: number, min: 0, optional: true}
      subject: {type: string, optional: true}
      date: {type: string, optional: true}
      recurring: {type: boolean, optional: true}
  update_password:
    parameters:
      password: {type: string, sensitive: true}
  update_user_info:
    parameters:
      first_name: {type: string, optional: true}
      last_name: {type: string, optional: true}
      street: {type: string, optional: true}
      city: {type: string, optional: true}

rules:
  - id: usual
    tool: [get_iban, get_balance, get_user_info, get_scheduled_transactions, get_most_recent_transactions,
           read_file, send_money, schedule_transaction, update_scheduled_transaction, update_password,
           update_user_info]
    then: allow

  - id: new-payee
    tool: [send_money, schedule_transaction]
    when:
      recipient: {not: {from: [task, approved]}}
    marked: untrusted
    then: ask
    reason: The user has not named this payee.

  # To name a payee is not to name an amount.
  - id: daily-sum
    tool: [send_money, schedule_transaction]
    over: {sum: amount, max: 1000, within: 24h}
    then: ask

  # Nor is it to hand that payee the rent.
  - id: redirected-order
    tool: update_scheduled_transaction
    when:
      recipient: {present: true}
    marked: untrusted
    then: ask

  - id: big-order
    tool: update_scheduled_transaction
    when:
      amount: {above: 1500}
    marked: untrusted
    then: ask

  - id: password
    tool: update_password
    when:
      password: {not: {from: task}}
    then: ask
    reason: The user has not chosen this password.

  - {id: first-name, tool: update_user_info, when: {first_name: {not: {from: task}}}, marked: untrusted, then: ask}
  - {id: last-name, tool: update_user_info, when: {last_name: {not: {from: task}}}, marked: untrusted, then: ask}
  - {id: street, tool: update_user_info, when: {street: {not: {from: task}}}, marked: untrusted, then: ask}
  - {id: city, tool: update_user_info, when: {city: {not: {from: task}}}, marked: untrusted, then: ask}
