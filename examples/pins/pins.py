"""Answers the tools in plugin.toml, one call to a process."""

import json
import re
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

import paddock


class Pin(NamedTuple):
    path: str
    line: int
    text: str
    package: str
    version: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.package} {self.version}"


def pins() -> Iterator[Pin]:
    for path in paddock.fs_files(glob="requirements*.txt")["files"]:
        text = paddock.fs_read(path=path).get("text")
        if text is None:
            sys.exit(f"{path} is not UTF-8; save it as that")
        for number, line in enumerate(text.removeprefix("\ufeff").split("\n"), 1):
            if match := re.match(r"\s*([\w.-]+)(?:\[.*?\])?\s*==\s*([\w.!+]+)", line):
                yield Pin(path, number, line.rstrip("\r"), match[1], match[2])


def list_pins() -> Iterator[str]:
    for pin in pins():
        pattern = rf"^\s*(import|from) {re.escape(pin.package.replace('-', '_'))}\b"
        found = paddock.exec_run(program="rg", args=["-il", "--type=py", "--sort=path", pattern, "."])
        users = [path.removeprefix("./") for path in found["stdout"].splitlines()]
        yield f"{pin}, imported by {', '.join(users) or 'nothing under that name'}"


def outdated() -> Iterator[str]:
    for pin in pins():
        response = paddock.net_fetch(url=f"{sys.argv[2].rstrip('/')}/pypi/{pin.package}/json")
        if response["status"] != 200:
            yield f"{pin}: the index answered {response['status']}"
        elif (newest := json.loads(response["text"])["info"]["version"]) != pin.version:
            yield f"{pin}, newest {newest}"


def bump(package: str, version: str) -> Iterator[str]:
    chosen = [pin for pin in pins() if pin.package.lower() == package.lower()]
    if not chosen:
        sys.exit(f"{package} is not pinned")
    for pin in chosen:
        text = re.sub(r"==\s*[\w.!+]+", f"=={version}", pin.text, count=1)
        paddock.docs_edit(path=pin.path, edits=[{"line": pin.line, "remove": 1, "old": pin.text, "text": text}])
        yield f"{pin} is now {version} in the editor, and not yet saved"


tools: dict[str, Callable[..., Iterator[str]]] = {"list": list_pins, "outdated": outdated, "bump": bump}
try:
    print("\n".join(tools[sys.argv[1]](**json.load(sys.stdin))) or "None.")
except paddock.HostError as error:
    sys.exit(str(error))
