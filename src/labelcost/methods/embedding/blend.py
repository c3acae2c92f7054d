"""Fitting the non-linear regressors, and blending them by their errors on rows that they left out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import nnls

from labelcost.arrays import Array
from labelcost.learners.forest.forest import grow_forest
from labelcost.learners.kernel import fit_kernel_ridge
from labelcost.learners.linear.design import Design
from labelcost.learners.points import Points
from labelcost.learners.scorer import Scorer
from labelcost.learners.view import View, fit_view
from labelcost.methods.base.task import Task
from labelcost.methods.embedding.regressors import BlendedRegressor, ForestRegressor, KernelRegressor, focused
from labelcost.progress import track
from labelcost.threads import row_chunks, run_jobs

LEARNERS = ("forest", "kernel", "blend")
_TREES = 200
_ROWS_FOR_TWO_KERNELS = 5000  # Above this a kernel is the dearest member.
_ROWS_FOR_SHARES = 5000  # Plenty for three numbers.
_STRETCH = 1.25  # Members shrink towards the mean, and their blend more so.


def fit_nonlinear(name: str, task: Task, targets: Array) -> Scorer:
    members = _Members(task, targets)
    fits = [members.forest] if name != "kernel" else []
    fits += [members.kernel] if name != "forest" else []
    fits += [members.focused_kernel] if name == "blend" and task.n_rows <= _ROWS_FOR_TWO_KERNELS else []
    fitted, left_out = zip(*(fit() for fit in track(fits, "Fitting the regressor", task.verbose)), strict=True)
    if name != "blend":
        return fitted[0]

    rows, mean = slice(_ROWS_FOR_SHARES), np.average(targets, axis=0, weights=task.weights)
    root = np.sqrt(task.weights[rows] / task.weights[rows].sum())[:, None]
    *columns, wanted = (((outputs[rows] - mean) * root).ravel() for outputs in (*left_out, targets))
    best = nnls(np.column_stack(columns), wanted)[0] + 1e-9
    shares = (best / best.sum() + 1 / len(best)) / 2  # Few rows say little, so only half of the way from equal.
    return BlendedRegressor(fitted, _STRETCH * shares, (1 - _STRETCH) * mean)


@dataclass(frozen=True, eq=False)
class _Members:
    """Each gives its regressor, and its outputs for the first rows had it not learnt from their units."""

    task: Task
    targets: Array

    def forest(self) -> tuple[Scorer, Array]:
        task, points, rows = self.task, self.task.inputs.points, np.ascontiguousarray(self.targets, dtype=np.float32)
        _, first, groups = np.unique(rows.view(f"V{4 * rows.shape[1]}")[:, 0], return_index=True, return_inverse=True)
        distinct = rows[first]
        forest, left_out = grow_forest(
            points, groups, distinct, task.weights, n_trees=_TREES, seed=task.seed, n_jobs=task.n_jobs, units=task.units
        )

        def held_out(chunk: slice) -> Array:
            return forest.shares(points.take(chunk), left_out[chunk]) @ distinct

        outputs = run_jobs(held_out, row_chunks(min(task.n_rows, _ROWS_FOR_SHARES), 512), task.n_jobs)
        return ForestRegressor(task.inputs.scaling, forest, distinct), np.vstack(list(outputs))

    def kernel(self, focus: Array | None = None) -> tuple[Scorer, Array]:
        task, points = self.task, focused(self._points, focus)
        ridge, left_out = fit_kernel_ridge(
            points, self.targets, task.weights, seed=task.seed, n_jobs=task.n_jobs, units=task.units
        )
        return KernelRegressor(self._view, ridge, focus), left_out

    def focused_kernel(self) -> tuple[Scorer, Array]:
        """Where a few features decide, distances should be mostly theirs."""
        return self.kernel(_relevance(self._points, self.targets, self.task.weights))

    @cached_property
    def _view(self) -> View:
        return fit_view(self.task.inputs)

    @cached_property
    def _points(self) -> Points:
        return self._view.points(self.task.X)


def _relevance(points: Points, targets: Array, weights: Array) -> Array:
    """A factor for each feature that grows with the variance of the targets that it explains alone.

    The targets are whitened halfway, so that a feature that decides a rare label counts too.
    """
    shares = (weights / weights.sum())[:, None]
    centred = targets - shares.T @ targets
    spreads, axes = np.linalg.eigh(centred.T @ (centred * shares))
    whitened = centred @ axes / np.maximum(spreads, 1e-3 * spreads[-1] + 1e-30) ** 0.25

    def means(of: Points, values: Array) -> Array:
        return Design(of.submatrices).transposed_times((values * shares).astype(np.float32))[:-1].astype(np.float64)

    ones = np.ones_like(shares)
    squares = means(Points(np.square(points.dense), points.sparse.power(2)), ones)
    variances = np.maximum(squares - np.square(means(points, ones)), 1e-4 * squares + 1e-30)
    explained = (np.square(means(points, whitened)) / variances).sum(axis=1)
    return ((explained / max(explained.max(), 1e-30)) ** 0.75 + 1e-6).astype(np.float32)
