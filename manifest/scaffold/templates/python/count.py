"""The tool count_words."""

import json
import sys
from pathlib import Path


def main() -> None:
    arguments: dict[str, str] = json.load(sys.stdin)
    try:
        text = Path(arguments["path"]).read_bytes()
    except OSError as error:
        sys.exit(str(error))
    print(json.dumps({"words": len(text.split())}))


if __name__ == "__main__":
    main()
