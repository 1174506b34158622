"""A server built on MCP's official Python SDK, on streamable HTTP."""

import socket
import threading
from contextlib import contextmanager
from typing import Annotated

from harness.mcp_peer import STATELESS


def make_store():
    from mcp.server.streamable_http import EventMessage, EventStore

    class Store(EventStore):
        def __init__(self):
            self.events = []

        async def store_event(self, stream_id, message):
            self.events.append((stream_id, message))
            return str(len(self.events))

        async def replay_events_after(self, last_event_id, send_callback):
            stream, _ = self.events[int(last_event_id) - 1]
            for number, (own, message) in enumerate(self.events, 1):
                if number > int(last_event_id) and own == stream and message:
                    await send_callback(EventMessage(message, str(number)))
            return stream

    return Store()


def make_app(json_response, resumes):
    from mcp.server.mcpserver import Context, MCPServer  # here: collecting tests need not pay
    from pydantic import Field

    server = MCPServer("sdk", log_level="WARNING")

    @server.tool()
    async def greet(
        who: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Who"})], context: Context
    ) -> str:
        await context.report_progress(1)
        if resumes:
            await context.close_sse_stream()
        return f"hello {who}"

    more = {"event_store": make_store(), "retry_interval": 50} if resumes else {}
    return server.streamable_http_app(json_response=json_response, **more)


@contextmanager
def sdk_server(stateless, json_response, resumes=False):
    """Gives its URL, and a list that gets the method, revision and status of each request.

    The SDK speaks both eras. If `stateless`, a gate in front of it turns the handshake down.
    If it `resumes`, it closes the stream of each call before the answer.
    """
    import uvicorn
    from starlette.responses import Response

    app, seen = make_app(json_response, resumes), []

    async def gate(scope, receive, send):
        version = dict(scope.get("headers", [])).get(b"mcp-protocol-version", b"").decode()

        async def note(message):
            if message["type"] == "http.response.start":
                seen.append((scope["method"], version, message["status"]))
            await send(message)

        refused = stateless and scope["type"] == "http" and version != STATELESS
        await (Response(status_code=400) if refused else app)(scope, receive, note)

    server = uvicorn.Server(uvicorn.Config(gate, log_config=None, interface="asgi3"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield url, seen
        finally:
            server.should_exit = True
            thread.join()
