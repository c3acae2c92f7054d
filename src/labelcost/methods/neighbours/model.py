"""A fitted ML-kNN."""

from dataclasses import dataclass

import numpy as np

from labelcost.arrays import Array, Matrix
from labelcost.costs import Cost
from labelcost.decision import Marginals
from labelcost.learners.points import Points
from labelcost.learners.scaling import Scaling
from labelcost.methods.base.model import DistributionModel


@dataclass(frozen=True, eq=False)
class NeighbourCounts(DistributionModel, kind="models.neighbour_counts"):
    """The training rows are `points` under `scaling`, with their `labels` (n, K).

    `posterior[c, j]` is the probability of label j where c of a row's neighbours have it.
    """

    scaling: Scaling
    points: Points
    labels: Array
    posterior: Array

    def __post_init__(self) -> None:
        self.require_array("labels", np.int8, len(self.points), None, below=2)
        self.require_array("posterior", np.float64, None, self.n_labels)
        self.require(0 < len(self.posterior) <= len(self.points), "it has more neighbours than rows")
        self.require(((self.posterior >= 0) & (self.posterior <= 1)).all(), "a probability is out of range")
        self.require(self.points.widths == self.scaling.widths, "its rows have other features")

    @property
    def n_features(self) -> int:
        return self.scaling.n_features

    @property
    def n_labels(self) -> int:
        return int(self.labels.shape[1])

    @property
    def chunk_rows(self) -> int:
        return rows_at_once(len(self.points))

    def distribution(self, X: Matrix, cost: Cost | None = None) -> Marginals:
        neighbours = nearest(self.scaling.points(X).squared_distances(self.points), len(self.posterior) - 1)
        return Marginals(np.take_along_axis(self.posterior, self.labels[neighbours].sum(axis=1), axis=0))


def rows_at_once(n_points: int) -> int:
    return max(64, 2**19 // n_points)


def nearest(squared_distances: Array, count: int) -> Array:
    """Each row's `count` nearest columns. Distances equal but for rounding go to the lower column."""
    keys = (squared_distances + 1e-3).astype(np.float32).view(np.int32).astype(np.int64)
    keys <<= 32
    keys |= np.arange(keys.shape[1])
    keys.partition(count, axis=1)
    return keys[:, :count] & 0xFFFFFFFF
