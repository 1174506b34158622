"""Many calls of agents at once, each on a socket of its own."""

import http.client
import json
import resource
import socket

from harness.programs import PATIENCE

resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)


def connect(s, source="127.0.0.1"):
    host, port = s.listen.split(":")
    return socket.create_connection((host, int(port)), PATIENCE, (source, 0))


def send(connection, token, path, body, accept="application/json"):
    text = json.dumps(body).encode()
    connection.sendall(
        f"POST {path} HTTP/1.1\r\nHost: warden\r\nAuthorization: Bearer {token}\r\n"
        f"Accept: {accept}\r\nContent-Length: {len(text)}\r\n\r\n".encode()
        + text
    )
    return connection


def over_http(connection, token, tool, parameters, wait=300):
    body = {"tool_name": tool, "parameters": parameters}
    return send(connection, token, f"/v1/requests?wait={wait}", body)


def over_mcp(connection, token, tool, parameters):
    params = {"name": tool, "arguments": parameters}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    return send(connection, token, "/mcp", body, "application/json, text/event-stream")


def reply_on(connection):
    """The connection stays open."""
    reply = http.client.HTTPResponse(connection)
    reply.begin()
    reply.text = reply.read().decode()
    return reply


def status_on(connection):
    """Of the request, by either protocol; or that of HTTP, if it is no success."""
    reply = reply_on(connection)
    if reply.status >= 300:
        return reply.status
    answer = json.loads(reply.text.rpartition("\ndata: ")[2])
    return (answer["result"]["_meta"]["warden/result"] if "jsonrpc" in answer else answer)["status"]
