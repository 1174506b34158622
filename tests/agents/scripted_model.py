"""A model on loopback that follows a script, in the four APIs that the real agents speak.

    with scripted_model([shell("make test"), write("/work/a.c", "..."), say("Done.")]) as model:
        ...  # run an agent against model.url
    assert "ok" in model.results[0]

A step becomes a call of whichever fitting tool the agent offers. The next step is chosen by how
many results the conversation holds, so a repeated request does no harm. A request that offers no
shell, such as one for a title, gets a word of text.
"""

import json
import shlex
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SHELLS = {
    "Bash": "command",
    "exec_command": "cmd",
    "run_shell_command": "command",
    "bash": "command",
}


# A step takes the names of the tools on offer. It gives text, or a tool's name and its input.


def call(name, arguments):
    return lambda tools: (name, arguments)


def shell(command):
    return lambda tools: next(
        (name, {key: command}) for name, key in SHELLS.items() if name in tools
    )


def write(path, text):
    """`path` is absolute, and `text` is whole lines. Claude Code replaces only what it has read."""

    def step(tools):
        for name in tools & {"Write", "write_file"}:
            return name, {"file_path": str(path), "content": text}
        if "apply_patch" in tools:
            lines = "".join("+" + line for line in text.splitlines(keepends=True))
            return "apply_patch", f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n"
        return shell(f"printf %s {shlex.quote(text)} >{shlex.quote(str(path))}")(tools)

    return step


def read(path):
    def step(tools):
        for name in tools & {"Read", "read_file"}:
            return name, {"file_path": str(path)}
        return shell(f"cat {shlex.quote(str(path))}")(tools)

    return step


def say(text):
    """Ends the turn. mini-swe-agent ends only by a command."""
    submit = shell(f"printf '%s\\n' COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT {shlex.quote(text)}")
    return lambda tools: submit(tools) if "bash" in tools else text


def text_of(content):
    if isinstance(content, list):
        return "\n".join(map(text_of, content))
    if isinstance(content, dict):
        return content.get("text") or "\n".join(map(text_of, content.values()))
    return str(content)


# An API has `tools` and `results`, which read a request, and `events`, which streams a move. One
# that an agent also uses without streaming has `whole`.


class Messages:
    """Anthropic's."""

    def tools(self, body):
        return {tool["name"] for tool in body.get("tools", [])}

    def results(self, body):
        blocks = [
            b for m in body["messages"] if isinstance(m["content"], list) for b in m["content"]
        ]
        return [block.get("content", "") for block in blocks if block["type"] == "tool_result"]

    def whole(self, body, move, id):
        if isinstance(move, str):
            block, stop = {"type": "text", "text": move}, "end_turn"
        else:
            block, stop = (
                {"type": "tool_use", "id": id, "name": move[0], "input": move[1]},
                "tool_use",
            )
        usage = {"input_tokens": 1, "output_tokens": 1}
        head = {"id": f"msg_{id}", "type": "message", "role": "assistant", "model": body["model"]}
        return head | {"content": [block], "stop_reason": stop, "usage": usage}

    def events(self, body, move, id):
        message = self.whole(body, move, id)
        [block] = message["content"]
        if isinstance(move, str):
            empty, delta = {"text": ""}, {"type": "text_delta", "text": move}
        else:
            empty = {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(move[1])}
        stop = {"stop_reason": message["stop_reason"]}
        return [
            {"type": "message_start", "message": message | {"content": [], "stop_reason": None}},
            {"type": "content_block_start", "index": 0, "content_block": block | empty},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": stop, "usage": message["usage"]},
            {"type": "message_stop"},
        ]


class Responses:
    """OpenAI's, for Codex."""

    def tools(self, body):
        lists = [body.get("tools") or [], *(item.get("tools", []) for item in body["input"])]
        tools = [tool for tools in lists for tool in tools]
        tools += [inner for tool in tools for inner in tool.get("tools", [])]
        return {tool.get("name", tool["type"]) for tool in tools}

    def results(self, body):
        return [i["output"] for i in body["input"] if i.get("type", "").endswith("call_output")]

    def events(self, body, move, id):
        if isinstance(move, str):
            content = [{"type": "output_text", "text": move}]
            item = {"type": "message", "role": "assistant", "content": content}
        elif isinstance(move[1], str):
            item = {"type": "custom_tool_call", "call_id": id, "name": move[0], "input": move[1]}
        else:
            item = {"type": "function_call", "call_id": id, "name": move[0]}
            item["arguments"] = json.dumps(move[1])
        usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
        return [
            {"type": "response.created", "response": {"id": f"resp_{id}"}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": f"resp_{id}", "usage": usage}},
        ]


class ChatCompletions:
    """OpenAI's, for mini-swe-agent, which does not stream."""

    def tools(self, body):
        return {tool["function"]["name"] for tool in body.get("tools", [])}

    def results(self, body):
        return [message["content"] for message in body["messages"] if message["role"] == "tool"]

    def whole(self, body, move, id):
        message, stop = {"role": "assistant", "content": move}, "stop"
        if not isinstance(move, str):
            function = {"name": move[0], "arguments": json.dumps(move[1])}
            calls = [{"id": id, "type": "function", "function": function}]
            message, stop = message | {"content": None, "tool_calls": calls}, "tool_calls"
        return {
            "id": id,
            "object": "chat.completion",
            "model": body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": stop}],
            "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
        }


class Gemini:
    def tools(self, body):
        lists = [tool.get("functionDeclarations", []) for tool in body.get("tools", [])]
        return {function["name"] for functions in lists for function in functions}

    def results(self, body):
        parts = [part for content in body["contents"] for part in content["parts"]]
        return [
            part["functionResponse"]["response"] for part in parts if "functionResponse" in part
        ]

    def whole(self, body, move, id):
        if isinstance(move, str):
            part = {"text": move}
        else:
            part = {"functionCall": {"id": id, "name": move[0], "args": move[1]}}
        usage = {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2}
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        return {"candidates": [candidate], "usageMetadata": usage}

    def events(self, body, move, id):
        return [self.whole(body, move, id)]


APIS = {
    "/messages": Messages(),
    "/responses": Responses(),
    "/chat/completions": ChatCompletions(),
    ":generateContent": Gemini(),
    ":streamGenerateContent": Gemini(),
}


@dataclass
class Model:
    steps: list
    url: str = ""
    results: list = field(default_factory=list)  # the text that came of each step but the last
    tools: set = field(default_factory=set)  # the names of those that the agent offered
    keys: set = field(default_factory=set)  # the API keys that were sent
    bodies: list = field(default_factory=list)  # of all requests, as text

    def move(self, api, body):
        tools = api.tools(body)
        if not tools & SHELLS.keys():
            return "ok", "aside"
        self.tools |= tools
        self.results = [text_of(result) for result in api.results(body)]
        done = len(self.results)
        step = self.steps[done] if done < len(self.steps) else say("Done.")
        return step(tools), f"call_{done}"


class Handler(BaseHTTPRequestHandler):
    """Any other method gets 501, which includes the CONNECT of a client that uses it as a proxy."""

    def do_POST(self):
        model, path = self.server.model, self.path.partition("?")[0]
        text = self.read_body().decode()
        model.bodies.append(text)
        for name in ("Authorization", "x-api-key", "x-goog-api-key"):
            model.keys |= {key.removeprefix("Bearer ") for key in self.headers.get_all(name, [])}
        api = next((api for end, api in APIS.items() if path.endswith(end)), None)
        if not api:
            return self.send_error(404)
        body = json.loads(text)
        move, id = model.move(api, body)
        if body.get("stream") or ":stream" in path:
            self.reply("text/event-stream", "".join(map(event_text, api.events(body, move, id))))
        else:
            self.reply("application/json", json.dumps(api.whole(body, move, id)))

    def read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:size]
        self.rfile.readline()
        return body

    def reply(self, kind, text):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def event_text(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


@contextmanager
def scripted_model(steps):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.model = Model(steps, f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield server.model
        finally:
            server.shutdown()
