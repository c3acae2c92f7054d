"""The built-in non-linear regressors: a forest, kernel ridge, and their blend."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from labelcost.arrays import Array, Matrix
from labelcost.learners.forest.forest import Forest, grow_forest
from labelcost.learners.inputs import Inputs
from labelcost.learners.kernel import KernelRidge, fit_kernel_ridge
from labelcost.learners.scaling import Scaling
from labelcost.learners.scorer import Scorer
from labelcost.learners.view import View, fit_view
from labelcost.progress import track

LEARNERS = ("forest", "kernel", "blend")
_ROWS_FOR_TWO_KERNELS = 5000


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
    view, given = fit_view(inputs), (inputs, targets, seed, n_jobs)
    fits = [partial(_forest, *given)] if name != "kernel" else []
    fits += [partial(_kernel, view, 1.0, *given)] if name != "forest" else []
    if name == "blend" and len(view.idf) and len(inputs.weights) <= _ROWS_FOR_TWO_KERNELS:
        # Where a few common words decide, a nearly linear kernel with no IDF does better.
        fits.append(partial(_kernel, replace(view, idf=np.ones_like(view.idf)), 0.3, *given))
    members, left_out = zip(*(fit() for fit in track(fits, "Fitting the regressor", verbose)), strict=True)
    return members[0] if len(members) == 1 else BlendedRegressor(members, _shares(left_out, targets, inputs.weights))


def _shares(left_out: Sequence[Array], targets: Array, weights: Array) -> Array:
    """Halfway between equal shares and those with the least error on left-out rows."""
    from scipy.optimize import nnls

    root = np.sqrt(weights / weights.sum())[:, None]
    best = nnls(np.column_stack([(outputs * root).ravel() for outputs in left_out]), (targets * root).ravel())[0] + 1e-9
    return (best / best.sum() + 1 / len(best)) / 2


def _forest(inputs: Inputs, targets: Array, seed: int, n_jobs: int | None) -> tuple[Scorer, Array]:
    rows = np.ascontiguousarray(targets, dtype=np.float32)
    _, first, groups = np.unique(rows.view(f"V{4 * rows.shape[1]}")[:, 0], return_index=True, return_inverse=True)
    forest, left_out = grow_forest(
        inputs.points, groups, rows[first], inputs.weights, seed=seed, n_jobs=n_jobs, n_trees=200
    )
    return ForestRegressor(inputs.scaling, forest, rows[first]), forest.shares(inputs.points, left_out) @ rows[first]


def _kernel(
    view: View, sharpness: float, inputs: Inputs, targets: Array, seed: int, n_jobs: int | None
) -> tuple[Scorer, Array]:
    ridge, left_out = fit_kernel_ridge(
        view.points(inputs.X), targets, inputs.weights, sharpness=sharpness, seed=seed, n_jobs=n_jobs
    )
    return KernelRegressor(view, ridge), left_out
