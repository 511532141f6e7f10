"""A main whose one tool passes its arguments to the host API, and answers with the reply."""

import json
import os
import sys

host = open(3, "rb", closefd=False)
for line in sys.stdin:
    request = json.loads(line)
    reply = {"jsonrpc": "2.0", "id": request.get("id")}
    if "id" not in request:
        continue
    if request["method"] == "initialize":
        reply["result"] = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "relay", "version": "1"}}
    elif request["method"] == "tools/list":
        reply["result"] = {"tools": [{"name": "host", "inputSchema": {"type": "object"}}]}
    elif request["method"] == "tools/call":
        os.write(3, json.dumps({"jsonrpc": "2.0", "id": os.getpid(), **request["params"]["arguments"]}).encode() + b"\n")
        reply["result"] = {"content": [{"type": "text", "text": host.readline().decode().strip()}]}
    else:
        reply["error"] = {"code": -32601, "message": "no such method"}
    print(json.dumps(reply), flush=True)
