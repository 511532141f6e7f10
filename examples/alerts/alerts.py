"""Keeps each alert as a node of the workspace graph, and tells the agents of those they have not heard of.

Nothing here guards against running twice: Paddock answers a retry's calls from its record.
"""

from __future__ import annotations

import json
import sys
from typing import Any

import paddock

KIND = "alert"
UNTOLD = "untold"
MOST_SHOWN = 10


def alerts(query: str = KIND) -> list[paddock.Node]:
    found = paddock.graph_search(query=query, limit=10_000)["nodes"]
    return [node for node in found if node["kind"] == KIND]


def is_untold(alert: paddock.Node) -> bool:
    return UNTOLD in alert.get("tags", [])


def keep(data: dict[str, Any]) -> None:
    text = data.get("text") or data.get("html") or "(no text)"
    title = f"{data['topic']}: {text}" if "topic" in data else f"{data['from']}: {data['subject']}"
    paddock.graph_create(kind=KIND, name=" ".join(title.split())[:160], description=text[:8000], tags=[UNTOLD])


def tell() -> None:
    untold = [alert for alert in alerts(f"{KIND} {UNTOLD}") if is_untold(alert)]
    if not untold:
        return
    lines = [f"Alert from {alert['name']}" for alert in untold[-MOST_SHOWN:]]
    if len(untold) > MOST_SHOWN:
        lines.append(f"... and {len(untold) - MOST_SHOWN} earlier ones.")
    try:
        paddock.agents_send(text="\n".join(lines))
    except paddock.HostError as error:
        # With no agent, or one that has yet to read its messages, they wait for the next alert or arrival.
        if error.code != paddock.NOT_FOUND:
            print(error, file=sys.stderr)
        return
    for alert in untold[-1000:]:
        paddock.graph_patch(id=alert["id"], tags=[])


def handle(event: paddock.Event) -> None:
    if event["kind"].startswith("source."):
        keep(event["data"])
    tell()


def show() -> None:
    shown = [f"# {alert['name']}\n{alert['description']}" for alert in alerts()[-MOST_SHOWN:]]
    print("\n\n".join(shown) or "There are no alerts.")


def clear() -> None:
    told = [alert for alert in alerts() if not is_untold(alert)]
    for alert in told:
        paddock.graph_remove(id=alert["id"])
    print(f"Forgot {len(told)} alerts.")


if sys.argv[1] == "event":
    handle(json.load(sys.stdin))
elif sys.argv[1] == "list":
    show()
else:
    clear()
