"""A main that adds a graph node for each event. With an argument N, about one attempt in N is killed at a random moment."""

import json
import os
import random
import signal
import socket
import sys
import threading
import time
from typing import Any

host = socket.socket(fileno=3).makefile("rw")


def record(event: dict[str, Any]) -> None:
    data = event["data"]
    name = data.get("path") or data.get("subject") or data.get("text") or data.get("name") or data.get("id") or "nothing"
    # The description differs between attempts, as one that holds the time does.
    params = {"kind": event["kind"], "name": name, "description": f"{time.time()} {json.dumps(data)}"}
    dice = random.Random(f"{name} {event['attempt']}")
    doomed = len(sys.argv) > 1 and event["attempt"] < 4 and dice.randrange(int(sys.argv[1])) == 0
    if doomed:
        threading.Timer(dice.random() / 500, os.kill, [os.getpid(), signal.SIGKILL]).start()
    print(json.dumps({"id": 1, "method": "graph.create", "params": params}), file=host, flush=True)
    assert "result" in json.loads(host.readline())


for line in sys.stdin:
    request = json.loads(line)
    reply: dict[str, Any] = {"result": {}}
    if request["method"] == "initialize":
        reply["result"] = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "r", "version": "1"}}
    elif request["method"] == "paddock/event":
        record(request["params"])
    else:
        reply = {"error": {"code": -32601, "message": "unknown method"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
