version: 1
agents:
  worker: {auth: topic, tools: [note, echo, gated, previewed, far]}
tools:
  note:
    parameters: {text: {type: string}, pin: {type: string, sensitive: true, optional: true}}
  echo:
    parameters: {script: {type: string}}
    run: {kind: code, language: shell, source: '${script}'}
  gated:
    parameters: {script: {type: string}}
    run: {kind: code, language: shell, source: '${script}'}
  previewed:
    parameters: {script: {type: string}}
    run: {kind: code, language: shell, source: '${script}'}
    preview: {tool: echo, parameters: {script: echo would run}}
  far:
    parameters: {script: {type: string}}
    run: {kind: code, language: shell, source: '${script}'}
    pool: far
rules:
  - {id: work, tool: [note, echo, far], then: allow}
  - {id: gate, tool: [gated, previewed], then: ask}
