"""Answers one call: the tool's name is the first argument, and its input is on stdin."""

import json
import sqlite3
import sys
from pathlib import Path
from typing import Any


def answer(db: sqlite3.Connection, command: list[str], given: dict[str, Any]) -> str:
    if command[0] == "add":
        return json.dumps({"id": db.execute("INSERT INTO tasks (title) VALUES (?)", [given["title"]]).lastrowid})
    if command[0] == "finish":
        done = given.get("done", True)
        if not db.execute("UPDATE tasks SET done = ? WHERE id = ?", [done, given["id"]]).rowcount:
            sys.exit(f"There is no task {given['id']}; list shows them.")
        return "Finished." if done else "Opened again."
    if command[0] == "clear":
        return f"Cleared {db.execute('DELETE FROM tasks WHERE done').rowcount} from the list."
    rows = db.execute("SELECT id, title, done FROM tasks ORDER BY done, id * ?", [-1 if "newest" in command else 1])
    return json.dumps({"tasks": [{"id": number, "title": title, "done": bool(done)} for number, title, done in rows]})


# HOME lasts, and is another folder in each workspace.
with sqlite3.connect(Path.home() / "tasks.db") as tasks:
    tasks.execute("CREATE TABLE IF NOT EXISTS tasks (id INTEGER PRIMARY KEY AUTOINCREMENT, title, done DEFAULT 0)")
    print(answer(tasks, sys.argv[1:], json.load(sys.stdin)))
