"""The agent's tools in the OpenAI Agents SDK. usage: with_openai_agents.py MODEL TASK"""

import asyncio
import sys
from typing import Any

from agents import Agent, FunctionTool, Model, RunConfig, Runner
from warden_client import AsyncClient


def as_tool(warden: AsyncClient, tool: dict[str, Any]) -> FunctionTool:
    async def invoke(_context: object, arguments: str) -> str:
        return (await warden.ask(tool["name"], arguments)).text

    return FunctionTool(
        tool["name"], tool["description"], tool["input_schema"], invoke, strict_json_schema=False
    )


async def run(model: str | Model, task: str) -> str:
    async with AsyncClient() as warden:
        tools = await warden.tools()
        agent = Agent(name="worker", model=model, tools=[as_tool(warden, tool) for tool in tools])
        result = await Runner.run(agent, task, run_config=RunConfig(tracing_disabled=True))
        return str(result.final_output)


if __name__ == "__main__":
    print(asyncio.run(run(*sys.argv[1:])))
