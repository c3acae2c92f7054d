"""Telling whether rows were among those of training."""

import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from labelcost.core.arrays import Array
from labelcost.core.parts import Part
from labelcost.io.matrix_column import MatrixColumn

MOST_KEPT = 10_000
_FALSE_POSITIVES = 0.25
_N_HASHES = 2**32
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class Fingerprints(Part, kind="features.fingerprints"):
    """A filter of the rows that training had once, which are a `share` of all its rows.

    Each such row whose hash is below `limit` leaves its remainder by `modulus` in the sorted `hashes`. A quarter of all
    remainders are there, so the filter shows how far a table overlaps training's, and confirms no single row.
    A new row from the same source equals one of those rows by `chance`.
    """

    hashes: Array
    limit: int
    share: float
    chance: float
    modulus: int = _N_HASHES

    def __post_init__(self) -> None:
        self.require_array("hashes", np.uint32, None)
        self.require(0 < self.limit <= _N_HASHES and 0 <= self.share <= 1, "it samples no rows")
        self.require(
            isinstance(self.modulus, int) and len(self.hashes) < self.modulus <= _N_HASHES, "the filter is full"
        )

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        return cls.of_hashes(row_hashes(values), _N_HASHES)

    @classmethod
    def of_hashes(cls, hashes: Array, below: int) -> Self:
        """From the `row_hashes` of all the rows, or from only those that are `below` some number."""
        hashes, counts = np.unique(hashes, return_counts=True)
        once = hashes[counts == 1]
        n_rows = max(1, counts.sum())
        limit = below * MOST_KEPT // max(len(once), MOST_KEPT)
        sampled = once[once.astype(np.int64) < limit]
        # This is the size of a Bloom filter with one hash function and that rate of false positives.
        modulus = max(4, math.floor(len(sampled) / -math.log(1 - _FALSE_POSITIVES)))
        # By Good and Turing, the rows seen twice tell how often one seen once comes again.
        chance = float(2 * np.sum(counts == 2) / n_rows)
        remainders = np.unique(sampled % modulus).astype(np.uint32)
        return cls(remainders, limit, float(len(once) / n_rows), chance, modulus)

    @property
    def is_sample(self) -> bool:
        """Whether training had too many rows to keep them all."""
        return self.limit < _N_HASHES

    def may_hold(self, hashes: Array) -> Array:
        """True for each row that the filter holds, and for a quarter of all others."""
        hashes = hashes.astype(np.int64)
        return (hashes < self.limit) & np.isin(hashes % self.modulus, self.hashes)

    def missing_share(self, hashes: Array) -> float:
        """At least this share of the filter's rows are not among the rows with these `hashes`."""
        hashes = hashes.astype(np.int64)
        is_missing = ~np.isin(self.hashes, hashes[hashes < self.limit] % self.modulus)
        return float(is_missing.sum() / max(1, len(self.hashes)))

    def training_share(self, hashes: Array) -> float:
        """About what share of the rows with these `hashes` were in training. 0 where chance explains them."""
        hashes = hashes.astype(np.int64)
        sampled = hashes[hashes < self.limit]
        distinct = np.unique(sampled)  # The copies of a row would all be false positives together.
        false_rate = len(self.hashes) / self.modulus
        passed = self.may_hold(distinct).sum()
        found = float(passed - false_rate * len(distinct)) / (1 - false_rate)
        by_chance = len(sampled) * self.chance
        variance = by_chance + len(distinct) * false_rate / (1 - false_rate)
        margin = max(4 * np.sqrt(variance), 0.05 * len(sampled) + 2)
        if found < 1.5 * by_chance + margin:
            return 0.0
        return min(1.0, found / len(sampled) / max(self.share, 1e-9))


def row_hashes(values: Mapping[str, Any]) -> Array:
    """32 bits for each row of the feature columns. Model files depend on these, so they never change."""
    hashes = np.zeros(len(next(iter(values.values()))), np.uint64)
    for name in sorted(values):
        hashes = (hashes + _cell_hashes(values[name])) * _MULTIPLIER
        hashes ^= hashes >> np.uint64(29)
    return (hashes * _MULTIPLIER >> np.uint64(32)).astype(np.uint32)


def _cell_hashes(values: Any) -> Array:
    if isinstance(values, list):
        return np.array([zlib.crc32(str(value).encode(errors="replace")) for value in values], np.uint64)
    cells = sparse.csr_matrix(values.matrix if isinstance(values, MatrixColumn) else values.reshape(len(values), -1))
    numbers = np.nan_to_num(cells.data.astype(np.float32), nan=-1e30)
    bits = numbers.view(np.uint32).astype(np.uint64)
    bits *= _MULTIPLIER * (2 * cells.indices.astype(np.uint64) + 1)
    bits ^= bits >> np.uint64(31)
    # A row's hash is the sum of those of its numbers, which wraps around at 64 bits.
    running_sums = np.append(np.uint64(0), np.cumsum(bits * _MULTIPLIER, dtype=np.uint64))
    return np.diff(running_sums[cells.indptr])
