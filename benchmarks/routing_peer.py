"""semantic-router behind the line protocol of `skillway route --batch -`.

Usage: routing_peer.py ROUTES.json VECTORS.npy, where ROUTES.json maps each route's name to its utterances.
The utterances' vectors are kept in VECTORS.npy, so that a second start, like Skillway's, encodes none of them.
"""

# The peer is installed only to run the benchmark.
# mypy: disable-error-code="import-not-found, import-untyped"

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from fastembed import TextEmbedding
from fastembed.common.model_description import ModelSource, PoolingType
from semantic_router import IndexedRouter, Route
from semantic_router.encoders import FastEmbedEncoder

MODEL = "Xenova/all-MiniLM-L6-v2"
TextEmbedding.add_custom_model(MODEL, PoolingType.MEAN, True, ModelSource(hf=MODEL), 384)


class KeptEncoder(FastEmbedEncoder):  # type: ignore[misc, unused-ignore]
    """Gives the stored vectors when the router indexes its routes, and encodes requests as usual."""

    kept: Any = None

    def __call__(self, docs: list[str]) -> Any:
        kept, self.kept = self.kept, None
        return super().__call__(docs) if kept is None else kept


def open_router(routes_file: Path, vectors: Path) -> Any:
    utterances: dict[str, list[str]] = json.loads(routes_file.read_text())
    encoder = KeptEncoder(name=MODEL, threads=1)
    texts = [text for group in utterances.values() for text in group]
    if not vectors.exists():
        encoded = {text: encoder([text])[0] for text in dict.fromkeys(texts)}
        np.save(vectors, np.array([encoded[text] for text in texts], dtype=np.float32))
    encoder.kept = list(np.load(vectors))
    routes = [Route(name=name, utterances=group) for name, group in utterances.items()]
    return IndexedRouter(encoder, routes, aggregation="max")


def main() -> None:
    router = open_router(Path(sys.argv[1]), Path(sys.argv[2]))
    for line in sys.stdin:
        choices: Any = router(json.loads(line)["request"], limit=5)
        print(
            json.dumps({"candidates": [{"name": choice.name} for choice in choices]}),
            flush=True,
        )


if __name__ == "__main__":
    main()
