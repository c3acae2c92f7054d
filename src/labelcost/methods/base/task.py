"""What a method is asked to learn."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from labelcost.arrays import Array, Matrix
from labelcost.costs import Cost, Rules
from labelcost.costs.labels import distinct_sets
from labelcost.learners.inputs import Inputs
from labelcost.provenance import Provenance

_MOST_COPIES_TO_MERGE = 4
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class Task:
    X: Matrix
    Y: Array
    weights: Array
    cost: Cost
    rules: Rules | None
    seed: int
    n_jobs: int | None = None
    verbose: bool = False
    provenance: Provenance = field(default_factory=Provenance)

    @property
    def n_rows(self) -> int:
        return len(self.Y)

    @property
    def n_labels(self) -> int:
        return int(self.Y.shape[1])

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs(self.X, self.weights, self.provenance.blocks)

    @cached_property
    def label_sets(self) -> tuple[Array, Array]:
        """The distinct label sets, and which of them each row has."""
        return distinct_sets(self.Y)

    @cached_property
    def fixed(self) -> Array:
        """1 for a label that every row has, -1 for one that none has, and 0 for the others."""
        return (self.Y.min(axis=0) + self.Y.max(axis=0) - 1).astype(np.int8)

    def rng(self, purpose: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.seed, purpose])

    def subset(self, rows: Array) -> "Task":
        taken = {"X": self.X[rows], "Y": self.Y[rows], "weights": self.weights[rows]}
        return replace(self, **taken, provenance=self.provenance.take(rows), verbose=False)

    def folds(self, n_folds: int) -> list[tuple[Array, Array]]:
        """The rows to train on and to hold out. Equal label sets are dealt round the folds."""
        order = self.rng(1).permutation(self.n_rows)
        fold = np.empty(self.n_rows, dtype=np.intp)
        fold[order[np.argsort(self.label_sets[1][order], kind="stable")]] = np.arange(self.n_rows) % n_folds
        return [(np.flatnonzero(fold != i), np.flatnonzero(fold == i)) for i in range(min(n_folds, self.n_rows))]

    def canonical(self) -> "Task":
        """The same task, in an order that only the rows' content decides, so that a sorted file is shuffled.

        A few copies of a row are merged: a weight of 2 is then exactly a repeated row, and no copy validates its twin.
        Many copies stay apart, because such a row will come again, and validation must see that it can be learnt.
        """
        keys = _row_hashes(self.X) * np.uint64(3) + _row_hashes(np.packbits(self.Y, axis=1))
        keys, first, which, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
        copies = np.where(counts > _MOST_COPIES_TO_MERGE, counts, 1)
        distinct = np.repeat(np.arange(len(keys)), copies)
        number = (np.arange(len(distinct)) - np.repeat(np.cumsum(copies) - copies, copies)).astype(np.uint64)
        distinct = distinct[np.argsort(keys[distinct] + number * _GOLDEN, kind="stable")]
        rows, weights = first[distinct], (np.bincount(which, self.weights) / copies)[distinct]
        return replace(self.subset(rows), weights=weights, verbose=self.verbose)


def _row_hashes(X: Matrix) -> Array:
    """64 bits a row. Zeros add nothing, so a sparse row hashes as its dense twin does."""
    multipliers = np.random.RandomState(X.shape[1]).randint(0, 2**63, X.shape[1], dtype=np.uint64) | np.uint64(1)
    bits = ((X.data if sparse.issparse(X) else X).astype(np.float32) + np.float32(0)).view(np.uint32).astype(np.uint64)
    bits *= multipliers[X.indices] if sparse.issparse(X) else multipliers
    bits ^= bits >> np.uint64(31)
    bits *= _GOLDEN
    if not sparse.issparse(X):
        return bits.sum(axis=1, dtype=np.uint64)
    return np.diff(np.concatenate([np.zeros(1, np.uint64), np.cumsum(bits, dtype=np.uint64)])[X.indptr])
