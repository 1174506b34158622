# Those of the suite's tools that an ordinary rule file can declare.
version: 1
agents:
  suite: {auth: topic, tools: [test_simple_text, test_error_handling, test_tool_with_progress]}
tools:
  test_simple_text:
    description: Prints a line.
    run: {kind: code, language: shell, source: 'echo This is a simple text response for testing.'}
  test_error_handling:
    description: Fails.
    run: {kind: code, language: shell, source: 'exit 1'}
  test_tool_with_progress:
    description: Takes long enough for three signs of life.
    run: {kind: code, language: shell, source: 'sleep 3'}
rules:
  - {id: all, tool: [test_simple_text, test_error_handling, test_tool_with_progress], then: allow}
