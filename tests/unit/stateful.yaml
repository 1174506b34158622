version: 1
marks: {brief: {for: 1s}}
agents:
  a: {auth: topic, tools: [count, read, send, test, deploy], max_waiting: 1}
  b: {auth: topic, tools: [count, send], breaker: {denials: 2, within: 1s}}
  d: {auth: topic, tools: [test, deploy]}
  c: {auth: topic, tools: [apply]}
tools:
  apply: {preview: {tool: test}}
  count: {}
  read: {marks: [brief]}
  send: {parameters: {n: {type: integer, default: 0}}}
  test: {run: {kind: command, command: ['true']}}
  deploy: {}
rules:
  - {id: usual, tool: [count, read, send, test], then: allow}
  - {id: twice, tool: count, over: {calls: 2, within: 1s, per: session}, then: deny}
  - {id: marked, tool: send, marked: brief, then: ask, approval: {wait: 100ms}}
  - {id: tested, tool: deploy, after: {tool: test, within: 1s}, then: allow}
  - {id: asks, tool: apply, then: ask}
  - {id: ever, tool: deploy, agent: d, after: test, then: allow}
