"""Counts the items of a list."""

import json
import sys


def main() -> None:
    given = json.load(sys.stdin)
    print(json.dumps({"total": len(given["items"])}))


if __name__ == "__main__":
    main()
