version: 1
agents: {a: {auth: topic, tools: [shell, apply]}}
tools:
  shell:
    parameters: {command: {type: command}}
    run: {kind: command, command: '${command}'}
    hide: ['**/.env', '**/.env.*']
    sandbox: {mounts: [{host: repo, at: /work, write: staged}]}
  apply:
    run: {kind: changes, action: apply}
    sandbox: {mounts: [{host: repo, at: /work, write: staged}]}
rules:
  - {id: anything-contained, tool: shell, contained: true, then: allow}
  - {id: edits, tool: apply, then: allow}
  - {id: deletions, tool: apply, changes: {deleted: {min: 1}}, then: ask}
  - {id: no-hooks, tool: apply, changes: {any: {glob: '**/.git/hooks/**'}}, then: deny}
  - {id: few, tool: apply, changes: {every: {under: /work}, bytes: {max: 9}}, then: allow, examples: {match: [{changes: {added: [/work/a], bytes: 1}}]}}
