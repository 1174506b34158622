version: 1
agents:
  a: {auth: topic, tools: [any, shell, fetch, python, read, mail]}
tools:
  any:
    parameters:
      n: {type: number, min: 0, default: 1}
      l: {type: list, optional: true, items: {type: object, fields: {to: {type: email}}}}
      u: {type: url, optional: true}
      p: {type: path, base: '/work/${session}', optional: true}
  shell:
    parameters: {c: {type: command, default: ls}}
    run: {kind: command, command: '${c}'}
    sandbox: {time: 5s, memory: 64MiB, network: ['example.org:443']}
  fetch:
    parameters: {id: {type: string, pattern: '.+'}, q: {type: string, one_of: [x, y]}}
    run: {kind: http, method: GET, url: 'https://example.org/${id}', query: {q: '${q}'}}
  python:
    parameters: {code: {type: string, default: '1'}}
    run: {kind: code, language: python, source: '${code}'}
  read:
    parameters: {p: {type: path, default: /data/a}}
    run: {kind: file, action: read, path: '${p}'}
    sandbox: {mounts: [{host: data, at: /data}]}
  mail:
    parameters: {to: {type: email}, text: {type: string, sensitive: true}}
    run: {kind: email, server: 'smtp://example.org:587', from: a@example.org, to: '${to}',
          subject: '${text}', body: '${text}'}
rules:
  - {id: all, tool: [any, fetch, read], then: allow, hours: Mon-Fri 00:00-17:00 UTC}
  - {id: big, tool: any, then: ask, when: {n: {above: 2}}, unless: {p: {glob: '/work/**/*.md'}}}
  - {id: out, tool: any, then: deny, when: {l: {any: {to: {not: {domain: '*.example.org'}}}}}}
  - {id: site, tool: any, then: ask, when: {u: {host: example.org, path_under: /a}}}
  - {id: net, tool: python, then: deny, when: {code: {imports: socket}}}
  - id: look
    tool: shell
    then: allow
    when: {c: {words: ['git {status,diff} **', 'l*']}}
    examples: {match: [{c: ls}]}
