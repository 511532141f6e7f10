"""An MCP server on stdio that keeps web pages as text, and asks the harness's model to sum them up."""

from __future__ import annotations

import hashlib
import json
import re
import sys
from collections import deque
from html.parser import HTMLParser
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.request import urlopen

MOST_BYTES = 5 << 20
MOST_SUMMED_UP = 60_000  # characters

TOOLS = [
    {
        "name": "clip",
        "description": "Keeps a web page as text, and returns its path and a summary in place of the whole page",
        "inputSchema": {"type": "object", "required": ["url"], "properties": {"url": {"type": "string"}}},
    },
]

# Requests that arrived while the model was writing.
waiting: deque[dict[str, Any]] = deque()


class Prose(HTMLParser):
    """Collects the words of a page."""

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.in_code = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.in_code = tag in ("script", "style")
        if re.fullmatch(r"p|div|br|li|tr|td|th|pre|h\d", tag):
            self.parts.append("\n")

    def handle_endtag(self, tag: str) -> None:
        self.in_code = False

    def handle_data(self, data: str) -> None:
        if not self.in_code:
            self.parts.append(data)


def download(url: str) -> str:
    if not url.lower().startswith(("http://", "https://")):
        raise ValueError("only http and https addresses can be clipped")
    with urlopen(url, timeout=30) as response:
        body, kind = response.read(MOST_BYTES + 1), response.headers.get_content_type()
        if len(body) > MOST_BYTES or not kind.startswith("text/"):
            raise ValueError(f"{url} is not text of at most {MOST_BYTES >> 20} MiB")
        text: str = body.decode(response.headers.get_content_charset("utf-8-sig"))
    if kind != "text/html":
        return text
    prose = Prose()
    prose.feed(text)
    prose.close()
    return re.sub(r"\n\s*\n", "\n\n", "".join(prose.parts)).strip()


def send(message: dict[str, Any]) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def sum_up(text: str) -> str:
    """Paddock answers with an error unless agents:sample is granted and the harness can sample."""
    prompt = {"type": "text", "text": f"Sum up this page in one paragraph.\n\n{text[:MOST_SUMMED_UP]}"}
    params = {"messages": [{"role": "user", "content": prompt}], "maxTokens": 400}
    send({"id": "summary", "method": "sampling/createMessage", "params": params})
    while "method" in (reply := json.loads(sys.stdin.buffer.readline())):
        waiting.append(reply)
    if "error" in reply:
        return f"There is no summary ({reply['error']['message']}). It begins:\n{text[:1000]}"
    return str(reply["result"]["content"].get("text", ""))


def clip(url: str) -> str:
    text = download(url)
    name = re.sub(r"\W+", "-", url.partition("://")[2], flags=re.ASCII)[:80].strip("-")
    file = Path(sys.argv[1], f"{name}-{hashlib.sha256(url.encode()).hexdigest()[:8]}.txt")
    file.write_text(f"{url}\n\n{text}\n", encoding="utf-8")
    return f"Kept as {file}.\n{sum_up(text)}"


def answer(method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        server = {"name": "clippings", "version": "1.0.0"}
        return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": server}}
    if method == "ping":
        return {"result": {}}
    if method == "tools/list":
        return {"result": {"tools": TOOLS}}
    if method != "tools/call":
        return {"error": {"code": -32601, "message": f"unknown method {method}"}}
    try:
        return {"result": {"content": [{"type": "text", "text": clip(params["arguments"]["url"])}]}}
    except (OSError, ValueError, LookupError, HTTPException) as error:
        return {"result": {"content": [{"type": "text", "text": str(error)}], "isError": True}}


def main() -> None:
    for line in sys.stdin.buffer:
        waiting.append(json.loads(line))
        while waiting:
            request = waiting.popleft()
            if "id" in request:
                send({"id": request["id"], **answer(request["method"], request.get("params", {}))})


if __name__ == "__main__":
    main()
