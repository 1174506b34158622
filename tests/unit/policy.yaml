# The rules of test_policy.c.
version: 1
agents:
  a: {auth: topic, tools: [typed, script, write, shell]}
tools:
  typed:
    parameters:
      n: {type: number, default: 2.50}
      flag: {type: boolean, optional: true}
      url: {type: url, optional: true}
      to: {type: list, items: {type: email}, optional: true}
      counts: {type: list, items: {type: integer}, optional: true}
      text: {type: string, optional: true}
  script:
    parameters:
      code: {type: string}
      n: {type: integer, default: 1}
    run: {kind: code, language: shell, source: "n=${n} s=${session} h=$${HOME}\n${code}"}
    sandbox:
      time: 5s
      mounts: [{host: '/srv/${agent}/', at: /data/, write: true}]
    pool: batch
    idempotent: true
  write:
    parameters:
      path: {type: path, base: /data}
      text: {type: string}
    run: {kind: file, action: write, path: '${path}', content: '${text}${text}${text}'}
    sandbox:
      mounts: [{host: ../system, at: /data}]
  shell:
    parameters:
      command: {type: command}
    run: {kind: command, command: '${command}'}
rules:
  - {id: rest, tool: [typed, script, write, shell], then: allow}
  - id: z-push
    tool: shell
    when: {command: {words: 'push **'}}
    then: ask
    alert: true
    approval: {group: sre, count: 2, wait: 30m, web_only: true}
  - {id: m-tag, tool: shell, when: {command: {words: 'tag **'}}, then: ask, reason: Public.}
  - {id: b-rm, tool: shell, when: {command: {words: 'rm **'}}, then: deny, alert: true}
  - {id: keys, tool: write, when: {path: {glob: '/data/${session}/*.pem'}}, then: deny}
