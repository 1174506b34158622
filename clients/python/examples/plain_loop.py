"""A tool-use loop with no framework. usage: plain_loop.py MODEL TASK

It speaks to any server of OpenAI's chat API: set OPENAI_API_KEY, and OPENAI_BASE_URL for another.
"""

import sys
from typing import Any

from openai import OpenAI
from warden_client import Client


def run(model: str, task: str) -> str:
    warden, api = Client(), OpenAI()
    tools: list[Any] = warden.tools("openai")
    messages: list[Any] = [{"role": "user", "content": task}]
    while True:
        answer = api.chat.completions.create(model=model, messages=messages, tools=tools)
        message = answer.choices[0].message
        if not message.tool_calls:
            return message.content or ""
        messages.append(message)
        for call in message.tool_calls:
            assert call.type == "function"
            result = warden.ask(call.function.name, call.function.arguments)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result.text})


if __name__ == "__main__":
    print(run(*sys.argv[1:]))
