"""The members of the default model. Each gives its own log odds for every label."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from labelcost.arrays import Array, Matrix
from labelcost.learners.forest.forest import Forest
from labelcost.learners.kernel import KernelRidge
from labelcost.learners.network import Network
from labelcost.learners.points import Points
from labelcost.parts import Part

Widths = tuple[int, int]
_SUREST = 10


class Views:
    """The same rows as `plain` scaled points and in the `viewed` form."""

    def __init__(self, plain: Points, viewed: Points) -> None:
        self.plain, self.viewed = plain, viewed
        self.found: dict[Part, Any] = {}  # What a member has worked out for these rows, and needs again.


@dataclass(frozen=True, eq=False)
class Member(Part):
    name: str

    def fits(self, plain: Widths, viewed: Widths, n_labels: int) -> bool:
        """Whether it takes rows of these widths, and gives this many outputs."""
        raise NotImplementedError

    def outputs(self, rows: Views) -> Array:
        raise NotImplementedError

    def log_odds(self, outputs: Array, prior: Array) -> Array:
        return np.clip(outputs, -_SUREST, _SUREST)


@dataclass(frozen=True, eq=False)
class LinearMember(Member, kind="models.linear_member"):
    on_view: bool
    weights: Array

    def __post_init__(self) -> None:
        self.require_array("weights", np.float32, None, None)

    def fits(self, plain: Widths, viewed: Widths, n_labels: int) -> bool:
        return self.weights.shape == (sum(plain) + 1, n_labels)

    def outputs(self, rows: Views) -> Array:
        return (rows.viewed if self.on_view else rows.plain).times(self.weights)


@dataclass(frozen=True, eq=False)
class NetworkMember(Member, kind="models.network_member"):
    """The mean of networks that see the dense features and these sparse `columns`."""

    columns: Array
    networks: tuple[Network, ...]

    def __post_init__(self) -> None:
        self.require_array("columns", np.int64, None, below=2**31)

    def fits(self, plain: Widths, viewed: Widths, n_labels: int) -> bool:
        shapes = {(len(network.hidden), network.output.shape[1]) for network in self.networks}
        return shapes == {(viewed[0] + len(self.columns) + 1, n_labels)} and bool((self.columns < viewed[1]).all())

    def outputs(self, rows: Views) -> Array:
        points = narrowed(rows.viewed, self.columns)
        return np.mean([network.log_odds(points) for network in self.networks], axis=0)


@dataclass(frozen=True, eq=False)
class KernelMember(Member, kind="models.kernel_member"):
    ridge: KernelRidge

    def fits(self, plain: Widths, viewed: Widths, n_labels: int) -> bool:
        return self.ridge.landmarks.widths == viewed and self.ridge.coefficients.shape[1] == n_labels

    def outputs(self, rows: Views) -> Array:
        return self.ridge.outputs(rows.viewed)

    def log_odds(self, outputs: Array, prior: Array) -> Array:
        """A regression can leave [0, 1], so both ends are softened, by about its noise for a label this rare."""
        softness = np.sqrt(prior * (1 - prior)) / 8 + 0.005

        def softened(share: Array) -> Array:
            bend = softness * np.log1p(np.exp(-np.minimum(np.abs(share) / softness, 30)))
            return np.log(np.maximum(share, 0) + bend + 1e-4)

        return softened(outputs) - softened(1 - outputs)


@dataclass(frozen=True, eq=False)
class ForestMember(Member, kind="models.forest_member"):
    """The forest's groups are the label `sets` of training."""

    forest: Forest
    sets: Matrix

    def __post_init__(self) -> None:
        self.require(
            sparse.issparse(self.sets) and self.sets.shape[0] == self.forest.leaves.shape[1],
            "its leaves hold other sets",
        )
        self.require((self.sets.data == 1).all() and self.sets.has_canonical_format, "its sets are not sets")

    def shares(self, rows: Views) -> Matrix:
        if self not in rows.found:
            rows.found[self] = self.forest.shares(rows.plain)
        return rows.found[self]

    def fits(self, plain: Widths, viewed: Widths, n_labels: int) -> bool:
        return self.forest.width == sum(plain) and self.sets.shape[1] == n_labels

    def outputs(self, rows: Views) -> Array:
        return self.marginals(self.shares(rows))

    def marginals(self, shares: Matrix) -> Array:
        return (shares @ self._sets).toarray()

    def log_odds(self, outputs: Array, prior: Array) -> Array:
        return np.log(outputs + 0.02 * np.minimum(1, 4 * np.sqrt(prior)) + 1e-3) - np.log(1.02 - np.minimum(outputs, 1))

    @cached_property
    def _sets(self) -> Matrix:
        return sparse.csr_matrix(self.sets, dtype=np.float32)


def narrowed(points: Points, columns: Array) -> Points:
    return points if len(columns) == points.widths[1] else Points(points.dense, points.sparse[:, columns])
