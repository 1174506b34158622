"""The examples of clients/python, with scripted models. Each makes two calls, and one is denied."""

import json
import runpy

import pytest

from harness import ROOT
from harness.coroutines import finish
from harness.mcp_clients import RULES
from harness.model import model_api

CALLS = [("shell", {"script": "echo hello"}), ("wipe", {})]
SEEN = ["hello\n", "denied: Nothing is wiped here. [rule: never]"]
TOOLS = ["deploy", "permit", "refund", "shell", "wipe"]


@pytest.fixture(scope="module")
def s(module_stack):
    return module_stack(RULES)


@pytest.fixture
def example(s, monkeypatch):
    monkeypatch.setenv("WARDEN_URL", s.url)
    monkeypatch.setenv("WARDEN_AGENT_TOKEN", s.agent_token("worker"))
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    monkeypatch.setenv("LANGSMITH_TRACING_V2", "false")
    monkeypatch.setenv("no_proxy", "*")
    return lambda name: runpy.run_path(ROOT / f"clients/python/examples/{name}.py")["run"]


def test_the_plain_loop(example, monkeypatch):
    asked = []

    def answer(_path, _headers, body):
        asked.append(body)
        calls = [
            {"id": name, "type": "function", "function": {"name": name, "arguments": json.dumps(a)}}
            for name, a in CALLS
        ]
        message = {"tool_calls": calls} if len(asked) == 1 else {"content": "Done."}
        return 200, {"choices": [{"index": 0, "message": message | {"role": "assistant"}}]}

    with model_api(answer) as url:
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        assert example("plain_loop")("scripted", "Tidy up.") == "Done."
    assert [tool["function"]["name"] for tool in asked[0]["tools"]] == TOOLS
    assert [m["content"] for m in asked[1]["messages"] if m["role"] == "tool"] == SEEN


def test_the_openai_agents_sdk(example):
    play = example("with_openai_agents")
    from agents.testing import ScriptedModel, assistant_message, function_call

    calls = [function_call(name, arguments, call_id=name) for name, arguments in CALLS]
    model = ScriptedModel([calls, [assistant_message("Done.")]])
    assert finish(play(model, "Tidy up.")) == "Done."
    assert [tool.name for tool in model.calls[0].tools] == TOOLS
    assert [item["output"] for item in model.calls[1].input if "output" in item] == SEEN


def test_langgraph(example):
    play, offered = example("with_langgraph"), []
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult

    class Scripted(BaseChatModel):
        _llm_type = property(lambda _: "scripted")

        def bind_tools(self, tools):
            offered.extend(tool.name for tool in tools)
            return self

        def _generate(self, messages, **_):
            seen = [message.content for message in messages if message.type == "tool"]
            calls = [{"name": name, "args": arguments, "id": name} for name, arguments in CALLS]
            message = AIMessage(json.dumps(seen), tool_calls=[] if seen else calls)
            return ChatResult(generations=[ChatGeneration(message=message)])

    assert json.loads(play(Scripted(), "Tidy up.")) == SEEN and offered == TOOLS
