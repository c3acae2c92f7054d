"""The fitted non-linear regressors: a forest, kernel ridge, and their blend."""

from dataclasses import dataclass

import numpy as np

from labelcost.arrays import Array, Matrix
from labelcost.learners.forest.forest import Forest
from labelcost.learners.kernel import KernelRidge
from labelcost.learners.scaling import Scaling
from labelcost.learners.scorer import Scorer
from labelcost.learners.view import View


@dataclass(frozen=True, eq=False)
class ForestRegressor(Scorer, kind="learners.forest_regressor"):
    """The rows of `targets` (groups, outputs), averaged over a row's leaves in a `forest` grown under `scaling`."""

    scaling: Scaling
    forest: Forest
    targets: Array

    def __post_init__(self) -> None:
        self.require_array("targets", np.float32, self.forest.leaves.shape[1], None)
        self.require(self.forest.width == self.n_features, "its forest was grown on other features")

    @property
    def n_features(self) -> int:
        return self.scaling.n_features

    @property
    def n_outputs(self) -> int:
        return int(self.targets.shape[1])

    def outputs(self, X: Matrix) -> Array:
        return (self.forest.shares(self.scaling.points(X)) @ self.targets).astype(np.float64)


@dataclass(frozen=True, eq=False)
class KernelRegressor(Scorer, kind="learners.kernel_regressor"):
    """A kernel `ridge` on the points of `view`."""

    view: View
    ridge: KernelRidge

    def __post_init__(self) -> None:
        self.require(self.ridge.landmarks.widths == self.view.scaling.widths, "its landmarks have other features")

    @property
    def n_features(self) -> int:
        return self.view.scaling.n_features

    @property
    def n_outputs(self) -> int:
        return int(self.ridge.coefficients.shape[1])

    def outputs(self, X: Matrix) -> Array:
        return self.ridge.outputs(self.view.points(X))


@dataclass(frozen=True, eq=False)
class BlendedRegressor(Scorer, kind="learners.blended_regressor"):
    """The outputs of `members`, weighted by `shares` and added."""

    members: tuple[Scorer, ...]
    shares: Array

    def __post_init__(self) -> None:
        self.require_array("shares", np.float64, len(self.members))
        self.require(len({(member.n_features, member.n_outputs) for member in self.members}) == 1, "members differ")

    @property
    def n_features(self) -> int:
        return self.members[0].n_features

    @property
    def n_outputs(self) -> int:
        return self.members[0].n_outputs

    def outputs(self, X: Matrix) -> Array:
        return np.tensordot(self.shares, [member.outputs(X) for member in self.members], 1)
