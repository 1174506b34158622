version: 1
agents:
  assistant: {auth: token, tools: [update_ticket]}
tools:
  update_ticket:
    parameters:
      owner: {type: string, nullable: true, optional: true}
      labels: {type: object, others: {type: string}, optional: true}
      refund: {type: union, any_of: [{type: number}, {type: string}], optional: true}
      steps: {type: list, items: {type: ref, name: step}, optional: true}
    types:
      step:
        type: object
        fields:
          title: {type: string}
          steps: {type: list, items: {type: ref, name: step}, optional: true}
rules:
  - {id: updates, tool: update_ticket, then: allow}
  - {id: unassign, tool: update_ticket, when: {owner: {is: null}}, then: ask}
  - {id: production, tool: update_ticket, when: {labels: {env: {is: prod}}}, then: ask}
  - id: large-refunds
    tool: update_ticket
    when: {refund: {above: 100}}
    then: deny
    examples:
      match: [{refund: 500}, {refund: '500'}, {refund: all}]
      no_match: [{refund: 5}]
  - id: no-passwords
    tool: update_ticket
    when: {steps: {anywhere: {title: {contains: '(?i)password'}}}}
    then: deny
