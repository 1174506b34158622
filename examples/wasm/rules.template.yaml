# docs/isolation.md says how to build the module, and to put its SHA-256 in.
version: 1
agents:
  importer: {auth: topic, tools: [check_csv]}
tools:
  check_csv:
    description: Says whether CSV text is well formed, and safe to open in a spreadsheet.
    parameters: {csv: {type: string}}
    run: {kind: command, command: [check_csv, /work/data.csv]}
    sandbox:
      isolation: wasm
      module: {file: check_csv.wasm, sha256: "DIGEST"}
      inputs: {data.csv: {text: "${csv}"}}
      time: 5s
rules:
  - {id: check-any-csv, tool: check_csv, then: allow}
