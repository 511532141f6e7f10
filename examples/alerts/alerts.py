"""Keeps each alert as a node of the workspace graph, and tells the agents of those they have not heard of.

Nothing here guards against running twice: Paddock answers a retry's calls from its record.
"""

from __future__ import annotations

import json
import socket
import sys
from typing import Any

Json = dict[str, Any]

KIND = "alert"
UNTOLD = "untold"
NOT_FOUND = -32002
MOST_SHOWN = 10

host = socket.socket(fileno=3).makefile("rw", encoding="utf-8")


class HostError(Exception):
    def __init__(self, error: Json) -> None:
        super().__init__(error["message"])
        self.code = error["code"]


def call(method: str, **params: object) -> Json:
    print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}), file=host, flush=True)
    answer: dict[str, Json] = json.loads(host.readline())
    if "error" in answer:
        raise HostError(answer["error"])
    return answer["result"]


def alerts(query: str = KIND) -> list[Json]:
    found = call("graph.search", query=query, limit=10_000)["nodes"]
    return [node for node in found if node["kind"] == KIND]


def is_untold(alert: Json) -> bool:
    return UNTOLD in alert.get("tags", [])


def keep(data: Json) -> None:
    text = data.get("text") or data.get("html") or "(no text)"
    title = f"{data['topic']}: {text}" if "topic" in data else f"{data['from']}: {data['subject']}"
    call("graph.create", kind=KIND, name=" ".join(title.split())[:160], description=text[:8000], tags=[UNTOLD])


def tell() -> None:
    untold = [alert for alert in alerts(f"{KIND} {UNTOLD}") if is_untold(alert)]
    if not untold:
        return
    lines = [f"Alert from {alert['name']}" for alert in untold[-MOST_SHOWN:]]
    if len(untold) > MOST_SHOWN:
        lines.append(f"... and {len(untold) - MOST_SHOWN} earlier ones.")
    try:
        call("agents.send", text="\n".join(lines))
    except HostError as error:
        # With no agent, or one that has yet to read its messages, they wait for the next alert or arrival.
        if error.code != NOT_FOUND:
            print(error, file=sys.stderr)
        return
    for alert in untold[-1000:]:
        call("graph.patch", id=alert["id"], tags=[])


def handle(event: Json) -> None:
    if event["kind"].startswith("source."):
        keep(event["data"])
    tell()


def show() -> None:
    shown = [f"# {alert['name']}\n{alert['description']}" for alert in alerts()[-MOST_SHOWN:]]
    print("\n\n".join(shown) or "There are no alerts.")


def clear() -> None:
    told = [alert for alert in alerts() if not is_untold(alert)]
    for alert in told:
        call("graph.remove", id=alert["id"])
    print(f"Forgot {len(told)} alerts.")


if sys.argv[1] == "event":
    handle(json.load(sys.stdin))
elif sys.argv[1] == "list":
    show()
else:
    clear()
