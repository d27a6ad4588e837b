"""Splits a text into words."""

import json
import sys


def main() -> None:
    given = json.load(sys.stdin)
    print(json.dumps({"words": given["text"].split()}))


if __name__ == "__main__":
    main()
