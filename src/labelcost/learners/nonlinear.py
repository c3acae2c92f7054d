"""The built-in non-linear regressors: a forest, kernel ridge, and their blend."""

from dataclasses import dataclass

import numpy as np

from labelcost.arrays import Array, Matrix
from labelcost.learners.forest import Forest, grow_forest
from labelcost.learners.inputs import Inputs
from labelcost.learners.kernel_ridge import KernelRidge, fit_kernel_ridge
from labelcost.learners.scaling import Scaling
from labelcost.learners.scorer import Scorer
from labelcost.learners.view import View, fit_view
from labelcost.progress import track

LEARNERS = ("forest", "kernel", "blend")


@dataclass(frozen=True, eq=False)
class ForestRegressor(Scorer, kind="learners.forest_regressor"):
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


def fit_nonlinear(name: str, inputs: Inputs, targets: Array, seed: int, n_jobs: int | None, verbose: bool) -> Scorer:
    fits = [fit for kind, fit in (("forest", _forest), ("kernel", _kernel)) if name in (kind, "blend")]
    fitted = [fit(inputs, targets, seed, n_jobs) for fit in track(fits, "Fitting the regressor", verbose)]
    if len(fitted) == 1:
        return fitted[0][0]
    (forest, first), (kernel, second) = fitted
    # The share with the least error on left-out rows, drawn a little towards a half.
    apart = (first - second) * inputs.weights[:, None]
    share = np.clip(np.vdot(apart, targets - second) / max(np.vdot(apart, first - second), 1e-30), 0, 1) * 0.8 + 0.1
    return BlendedRegressor((forest, kernel), np.array([share, 1 - share]))


def _forest(inputs: Inputs, targets: Array, seed: int, n_jobs: int | None) -> tuple[Scorer, Array]:
    rows = np.ascontiguousarray(targets, dtype=np.float32)
    _, first, groups = np.unique(rows.view(f"V{4 * rows.shape[1]}")[:, 0], return_index=True, return_inverse=True)
    forest, left_out = grow_forest(
        inputs.points, groups, rows[first], inputs.weights, seed=seed, n_jobs=n_jobs, n_trees=200
    )
    return ForestRegressor(inputs.scaling, forest, rows[first]), forest.shares(inputs.points, left_out) @ rows[first]


def _kernel(inputs: Inputs, targets: Array, seed: int, n_jobs: int | None) -> tuple[Scorer, Array]:
    view = fit_view(inputs)
    ridge, left_out = fit_kernel_ridge(view.points(inputs.X), targets, inputs.weights, seed=seed, n_jobs=n_jobs)
    return KernelRegressor(view, ridge), left_out
