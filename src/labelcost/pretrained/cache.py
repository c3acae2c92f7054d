"""What training has computed before: embeddings by model and content, and converted networks."""

import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from labelcost.arrays import Array
from labelcost.errors import warn
from labelcost.pretrained.graph import needed


def cache_folder() -> Path:
    return Path(os.environ.get("LABELCOST_CACHE") or needed("platformdirs").user_cache_dir("labelcost"))


def remembered(
    model: str, keys: Sequence[bytes], compute: Callable[[list[int]], Iterator[tuple[list[int], Array]]]
) -> list[Array]:
    """A vector for each key. `compute` is given the rows that are new, and yields some of them with their vectors.

    Each yield is written at once, so a run that was stopped goes on where it was.
    """
    shelf = _Shelf(cache_folder() / "embeddings" / f"{model}.sqlite")
    rows = {key: row for row, key in enumerate(keys)}
    found = shelf.get(list(rows))
    if new := [row for key, row in rows.items() if key not in found]:
        for done, vectors in compute(new):
            fresh = {keys[row]: vector.astype("<f4").tobytes() for row, vector in zip(done, vectors, strict=True)}
            shelf.put(fresh)
            found |= fresh
    return [np.frombuffer(found[key], "<f4") for key in keys]


class _Shelf:
    """A cache that fails costs only time, so it warns once and is then empty."""

    def __init__(self, path: Path) -> None:
        self._path, self._works = path, True

    def get(self, keys: list[bytes]) -> dict[bytes, bytes]:
        query = "SELECT key, vector FROM vectors WHERE key = ?"
        return dict(self._use(lambda base: [row for key in keys for row in base.execute(query, (key,))]))

    def put(self, vectors: dict[bytes, bytes]) -> None:
        self._use(lambda base: base.executemany("REPLACE INTO vectors VALUES (?, ?)", vectors.items()).fetchall())

    def _use(self, action: Callable[[sqlite3.Connection], list[tuple[bytes, bytes]]]) -> list[tuple[bytes, bytes]]:
        if self._works:
            try:
                self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
                with closing(sqlite3.connect(self._path, timeout=60)) as base, base:
                    base.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
                    return action(base)
            except (OSError, sqlite3.Error) as error:
                self._works = False
                warn(f"Embeddings are not cached in {self._path}: {error}. Delete it, or set LABELCOST_CACHE.")
        return []
