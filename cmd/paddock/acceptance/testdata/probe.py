"""A server on the official Python SDK, whose tools do as they are told."""

import socket
import subprocess
from pathlib import Path

from mcp.server.fastmcp import FastMCP

server = FastMCP("probe")


@server.tool()
def read(path: str) -> str:
    """Reads a file."""
    return Path(path).read_text()


@server.tool()
def write(path: str) -> str:
    """Writes a file."""
    Path(path).write_text("changed")
    return "written"


@server.tool()
def connect(port: int) -> str:
    """Connects to a port of this machine."""
    socket.create_connection(("127.0.0.1", port), timeout=10).close()
    return "connected"


@server.tool()
def run(command: list[str]) -> str:
    """Runs a program, and returns its output and its errors together."""
    done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return done.stdout.decode() + f"exit {done.returncode}"


server.run()
