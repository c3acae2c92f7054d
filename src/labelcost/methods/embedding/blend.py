"""Fitting the non-linear regressors, and blending them by their errors on rows that they left out."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.optimize import nnls

from labelcost.arrays import Array
from labelcost.learners.forest.forest import grow_forest
from labelcost.learners.inputs import Inputs
from labelcost.learners.kernel import fit_kernel_ridge
from labelcost.learners.scorer import Scorer
from labelcost.learners.view import View, fit_view
from labelcost.methods.embedding.regressors import BlendedRegressor, ForestRegressor, KernelRegressor
from labelcost.progress import track

LEARNERS = ("forest", "kernel", "blend")
_ROWS_FOR_TWO_KERNELS = 5000  # Above this a kernel is the dearest member.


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
