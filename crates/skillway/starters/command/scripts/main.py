"""Reads the input as JSON on standard input, and prints the output as JSON."""

import json
import sys


def main() -> None:
    given = json.load(sys.stdin)
    print(json.dumps({"words": len(given["text"].split())}))


if __name__ == "__main__":
    main()
