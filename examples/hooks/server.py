"""An MCP server that catches webhooks, and replays them to an application's unix socket."""

import errno
import functools
import json
import socket
import sys
import threading
from collections.abc import Callable
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple


class Hook(NamedTuple):
    path: str
    headers: dict[str, str]
    body: bytes


hooks: list[Hook] = []


class Catcher(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        hooks.append(Hook(self.path, dict(self.headers), self.rfile.read(int(self.headers.get("Content-Length", 0)))))
        self.send_response(204)
        self.end_headers()


@functools.cache
def address() -> str:
    """Starts catching webhooks, and says where to send them"""
    try:
        server = ThreadingHTTPServer(("127.0.0.1", 9470), Catcher)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise
        server = ThreadingHTTPServer(("127.0.0.1", 0), Catcher)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def received() -> str:
    """Lists the webhooks that have arrived"""
    lines = (f"{number}. {hook.path} {hook.body.decode(errors='replace')}" for number, hook in enumerate(hooks, 1))
    return "\n".join(lines) or "Nothing has arrived."


def replay(number: int) -> str:
    """Sends a webhook to the application, and gives its answer"""
    if not 1 <= number <= len(hooks):
        raise ValueError(f"There is no webhook {number}.")
    hook, application = hooks[number - 1], HTTPConnection("localhost")
    with socket.socket(socket.AF_UNIX) as application.sock:
        application.sock.connect("/tmp/app.sock")
        application.request("POST", hook.path, hook.body, hook.headers)
        answer = application.getresponse()
        return f"{answer.status} {answer.read().decode(errors='replace')}"


TOOLS: dict[str, Callable[..., str]] = {"address": address, "received": received, "replay": replay}
NUMBER = {"properties": {"number": {"type": "integer"}}, "required": ["number"]}


def define(name: str) -> dict[str, Any]:
    schema = {"type": "object", **(NUMBER if name == "replay" else {})}
    return {"name": name, "description": TOOLS[name].__doc__, "inputSchema": schema}


def call(params: dict[str, Any]) -> dict[str, Any]:
    try:
        text, failed = TOOLS[params["name"]](**params.get("arguments", {})), False
    except (OSError, ValueError, TypeError, KeyError) as error:
        text, failed = str(error), True
    return {"content": [{"type": "text", "text": text}], "isError": failed}


HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {"tools": {}},
    "serverInfo": {"name": "hooks", "version": "1.0.0"},
}
METHODS: dict[str, Callable[[dict[str, Any]], object]] = {
    "initialize": lambda _: HELLO,
    "ping": lambda _: {},
    "tools/list": lambda _: {"tools": [define(name) for name in TOOLS]},
    "tools/call": call,
}

for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        reply: dict[str, object] = {"error": {"code": -32601, "message": "There is no such method."}}
        if method := METHODS.get(request.get("method")):
            reply = {"result": method(request.get("params", {}))}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
