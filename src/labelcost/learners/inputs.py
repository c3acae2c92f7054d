"""The weighted rows that a learner is given."""

from dataclasses import dataclass
from functools import cached_property

from labelcost.arrays import Array, Matrix
from labelcost.learners.points import Points
from labelcost.learners.scaling import Scaling, fit_scaling
from labelcost.provenance import Block


@dataclass(frozen=True, eq=False)
class Inputs:
    X: Matrix
    weights: Array
    blocks: tuple[Block, ...] = ()

    @cached_property
    def scaling(self) -> Scaling:
        return fit_scaling(self.X, self.weights, self.blocks)

    @cached_property
    def points(self) -> Points:
        return self.scaling.points(self.X)

    @cached_property
    def mean_squared_norm(self) -> float:
        return max(float(self.weights @ self.points.squared_norms / self.weights.sum()), 1e-12)
