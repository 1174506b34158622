"""Events as the coding agents write them, and rules that tell the vocabulary's tools apart."""

import json

RULES = """
version: 1
agents:
  worker:
    auth: topic
    tools: [shell, read_file, write_file, fetch, web_search, mcp__docs__find, Workflow]
tools:
  shell:
    parameters: {command: {type: command}}
    run: {kind: command, command: '${command}'}
  read_file: {parameters: {path: {type: path}}}
  write_file: {parameters: {path: {type: path}, content: {type: string}}}
  fetch: {parameters: {url: {type: url}}}
  web_search: {parameters: {query: {type: string}}}
  mcp__docs__find: {parameters: {text: {type: string}}}
  Workflow: {parameters: {name: {type: string}}}
rules:
  - {id: look, tool: shell, when: {command: {words: '{cd,ls,echo,touch} **'}}, then: allow}
  - {id: make, tool: shell, when: {command: {words: 'make **'}}, then: ask, reason: It builds.}
  - {id: keep, tool: shell, when: {command: {words: 'rm **'}}, then: deny, reason: Files stay.}
  - {id: own, tool: [read_file, write_file], when: {path: {under: '${workdir}'}}, then: allow}
  - {id: ci, tool: write_file, when: {path: {glob: '**/ci/*'}}, then: ask}
  - {id: keys, tool: [read_file, write_file], when: {path: {glob: ['**/.env', '**/*.pem']}},
     then: deny, reason: Keys stay secret.}
  - {id: docs, tool: fetch, when: {url: {host: docs.example}}, then: allow}
  - {id: rest, tool: [web_search, mcp__docs__find, Workflow], then: allow}
"""
EVENTS = {"claude-code": "PreToolUse", "codex": "PreToolUse", "gemini": "BeforeTool"}
SHELLS = {"claude-code": "Bash", "codex": "Bash", "gemini": "run_shell_command"}


def with_tokens(make_stack, rules=RULES):
    """A stack with the agent's `token`, and that of an `approver`."""
    s = make_stack(rules, executors=0)
    s.token, s.approver = s.agent_token("worker"), s.add_user("approver")
    return s


def event(agent, cwd, tool, arguments, **more):
    common = {"session_id": "s-1", "cwd": str(cwd), "hook_event_name": EVENTS[agent]}
    return common | {"tool_name": tool, "tool_input": arguments} | more


def requests_made(stack, session=None):
    """Each with its `id`, `status` and `action`, the earliest first."""
    rows = stack.sql(
        "SELECT r.id, r.status, r.session_id, e.payload FROM requests AS r"
        " JOIN audit_events AS e ON e.request = r.id AND strpos(e.payload, '\"rule_set\"') > 0"
        " AND e.kind IN ('request.received', 'request.decided') ORDER BY e.id"
    )
    chosen = [row for row in rows if session in (None, row["session_id"])]
    return [row | {"action": json.loads(row["payload"]).get("action")} for row in chosen]


def command_event(agent, cwd, command, **more):
    return event(agent, cwd, SHELLS[agent], {"command": command}, **more)
