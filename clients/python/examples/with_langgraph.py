"""The agent's tools in LangGraph. Pass run() any chat model of LangChain's that calls tools."""

from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import HumanMessage
from langchain_core.tools import StructuredTool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from warden_client import Client


def as_tool(warden: Client, tool: dict[str, Any]) -> StructuredTool:
    return StructuredTool(
        name=tool["name"],
        description=tool["description"],
        args_schema=tool["input_schema"],
        func=lambda **arguments: warden.ask(tool["name"], arguments).text,
    )


def run(model: BaseChatModel, task: str) -> str:
    warden = Client()
    tools = [as_tool(warden, tool) for tool in warden.tools()]
    with_tools = model.bind_tools(tools)

    def think(state: MessagesState) -> MessagesState:
        return {"messages": [with_tools.invoke(state["messages"])]}

    graph = StateGraph(MessagesState)
    graph.add_node("think", think)
    graph.add_node("tools", ToolNode(tools))
    graph.add_edge(START, "think")
    graph.add_conditional_edges("think", tools_condition)
    graph.add_edge("tools", "think")
    return str(graph.compile().invoke({"messages": [HumanMessage(task)]})["messages"][-1].content)
