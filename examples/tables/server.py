"""An MCP server on stdio that runs SQL over CSV and TSV files, in memory."""

from __future__ import annotations

import csv
import io
import json
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path
from typing import Any

MOST_ROWS = 200
MOST_SECONDS = 30

TOOLS = [
    {
        "name": "describe",
        "description": "Shows the table name, row count, column types and first rows of a CSV or TSV file",
        "annotations": {"readOnlyHint": True},
        "inputSchema": {"type": "object", "required": ["file"], "properties": {"file": {"type": "string"}}},
    },
    {
        "name": "query",
        "description": "Runs one SQLite query over CSV or TSV files; data/orders.csv is the table orders",
        "annotations": {"readOnlyHint": True},
        "inputSchema": {
            "type": "object",
            "required": ["files", "sql"],
            "properties": {"files": {"type": "array", "items": {"type": "string"}}, "sql": {"type": "string"}},
        },
    },
]


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def is_number(cell: str) -> bool:
    """Tells whether SQLite can hold the cell as a number with nothing lost, unlike the postcode 01067."""
    whole, _, fraction = cell.removeprefix("-").partition(".")
    digits = whole + fraction
    return digits.isascii() and digits.isdigit() and len(digits) <= 15 and (whole == "0" or whole[:1] != "0")


def read_table(file: Path) -> tuple[list[str], list[list[str]]]:
    """Returns a file's header and its rows."""
    with file.open(newline="", encoding="utf-8-sig") as text:
        delimiter = max(",\t;", key=text.readline().count)
        if delimiter == ";":
            raise ValueError(f"{file} uses semicolons, and so perhaps decimal commas; save it as plain CSV")
        text.seek(0)
        rows = [row for row in csv.reader(text, delimiter=delimiter, skipinitialspace=True) if "".join(row).strip()]
    if not rows:
        raise ValueError(f"{file} is empty; it needs a header row")
    header = [name.strip() for name in rows[0]]
    for number, row in enumerate(rows, 1):
        if len(row) != len(header):
            raise ValueError(f"{file}: row {number} has {len(row)} cells, but the header row has {len(header)}")
    return header, rows[1:]


def load(db: sqlite3.Connection, file: Path) -> int:
    """Copies a file into a table named after it, and returns its row count."""
    header, rows = read_table(file)
    columns = [
        quoted(name) + (" NUMERIC" if all(is_number(row[i]) for row in rows if row[i]) else " TEXT")
        for i, name in enumerate(header)
    ]
    table, places = quoted(file.stem), ", ".join("?" * len(header))
    db.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
    db.executemany(f"INSERT INTO {table} VALUES ({places})", ([cell or None for cell in row] for row in rows))
    return len(rows)


def select(db: sqlite3.Connection, sql: str) -> str:
    deadline = time.monotonic() + MOST_SECONDS
    db.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)
    cursor = db.execute(sql)
    if cursor.description is None:
        raise ValueError("only a query that returns rows is of use here: the files are never changed")
    rows = cursor.fetchmany(MOST_ROWS)
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([[column[0] for column in cursor.description], *rows])
    if cursor.fetchone():
        text.write(f"... only the first {MOST_ROWS} rows are shown.\n")
    return text.getvalue()


def run_tool(name: str, arguments: dict[str, Any]) -> str:
    with closing(sqlite3.connect(":memory:")) as db:
        if name == "describe":
            file = Path(arguments["file"])
            count = load(db, file)
            (schema,) = db.execute("SELECT sql FROM sqlite_master").fetchone()
            return f"{file.stem}: {count} rows\n{schema}\n" + select(db, f"SELECT * FROM {quoted(file.stem)} LIMIT 5")
        for path in arguments["files"]:
            load(db, Path(path))
        return select(db, arguments["sql"])


def call_tool(params: dict[str, Any]) -> dict[str, Any]:
    try:
        return {"content": [{"type": "text", "text": run_tool(params["name"], params["arguments"])}]}
    except (OSError, ValueError, csv.Error, sqlite3.Error, sqlite3.Warning) as error:
        return {"content": [{"type": "text", "text": str(error)}], "isError": True}


def answer(method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        server = {"name": "tables", "version": "1.0.0"}
        return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": server}}
    if method == "ping":
        return {"result": {}}
    if method == "tools/list":
        return {"result": {"tools": TOOLS}}
    if method == "tools/call":
        return {"result": call_tool(params)}
    return {"error": {"code": -32601, "message": f"unknown method {method}"}}


def main() -> None:
    for line in sys.stdin.buffer:
        request = json.loads(line)
        if "id" in request:
            reply = {"jsonrpc": "2.0", "id": request["id"], **answer(request["method"], request.get("params", {}))}
            print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
