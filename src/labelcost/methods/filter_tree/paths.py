"""The paths through the tree of label sets that a filter tree learns from."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from labelcost.arrays import Array


class Prefixes(NamedTuple):
    """Nodes as kernels take them. A node's labels are those of its path's run in `labels` that are above `layer`."""

    ids: Array
    rows: Array
    starts: Array
    labels: Array
    layer: int


@dataclass(frozen=True, eq=False)
class Nodes:
    """The distinct prefixes of one layer, in the order of their rows, each with the number of paths through it."""

    paths: "Paths"
    layer: int
    ids: Array
    rows: Array
    counts: Array

    def prefixes(self) -> Array:
        return self.paths.bits[self.ids, : self.layer]

    def listed(self) -> Prefixes:
        return Prefixes(self.ids, self.rows, self.paths.starts, self.paths.labels, self.layer)


class Paths:
    """Each row's label sets so far. A path keeps its id, and is also held as a list of its labels."""

    def __init__(self, first: Array) -> None:
        n_rows, self.n_labels = first.shape
        self.bits = np.array(first, dtype=np.int8)
        self.rows = np.arange(n_rows)
        self.starts, self.labels = np.zeros(1, np.intp), np.zeros(0, np.uint32)
        self._list_labels(self.bits)
        self._counts = np.ones(n_rows)
        # A path joins its `_parent`, an older one of its row, in the layers up to the length of their `_shared` prefix.
        self._parent, self._shared = np.full(n_rows, -1), np.full(n_rows, -1)

    def add(self, new: Array) -> None:
        """One more path for each row."""
        differs = self.bits != new[self.rows]
        shared = differs.argmax(axis=1)
        shared[~differs[np.arange(len(shared)), shared]] = self.n_labels
        n_paths, closest = len(shared), np.zeros(len(new), dtype=np.intp)
        np.maximum.at(closest, self.rows, shared * n_paths + np.arange(n_paths)[::-1])  # The oldest wins a tie.
        longest, parent = closest // n_paths, n_paths - 1 - closest % n_paths
        fresh = longest < self.n_labels
        self._counts[parent[~fresh]] += 1
        self._counts = np.concatenate([self._counts, np.ones(fresh.sum())])
        self._parent = np.concatenate([self._parent, parent[fresh]])
        self._shared = np.concatenate([self._shared, longest[fresh]])
        self.rows = np.concatenate([self.rows, np.flatnonzero(fresh)])
        self.bits = np.vstack([self.bits, new[fresh].astype(np.int8)])
        self._list_labels(new[fresh])

    def last_layer_first(self) -> Iterator[Nodes]:
        ids, counts = np.argsort(self.rows, kind="stable"), self._counts.copy()
        shared, rows = self._shared[ids], self.rows[ids]
        for layer in reversed(range(self.n_labels)):
            joins = shared == layer
            if joins.any():
                np.add.at(counts, self._parent[ids[joins]], counts[ids[joins]])
                stays = np.flatnonzero(~joins)
                ids, shared, rows = ids[stays], shared[stays], rows[stays]
            yield Nodes(self, layer, ids, rows, counts[ids])

    def _list_labels(self, sets: Array) -> None:
        self.starts = np.concatenate([self.starts, self.starts[-1] + np.cumsum(sets.sum(axis=1))])
        labels = np.flatnonzero(sets.astype(bool)) % self.n_labels
        self.labels = np.concatenate([self.labels, labels.astype(np.uint32)])


def one_path_nodes(prefixes: Array) -> Nodes:
    """The nodes of a single path a row, known as far as `prefixes` go."""
    rows = np.arange(len(prefixes))
    paths = Paths(np.column_stack([prefixes, np.zeros(len(rows), np.int8)]))
    return Nodes(paths, prefixes.shape[1], rows, rows, np.ones(len(rows)))
