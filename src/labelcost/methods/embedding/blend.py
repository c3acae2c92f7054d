"""Fitting the non-linear regressors, and blending them by their errors on held-out rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import nnls

from labelcost.core.arrays import Array
from labelcost.core.progress import track
from labelcost.learners.centres import find_clusters
from labelcost.learners.forest.blurring import blurred, fewest_rows_a_leaf
from labelcost.learners.forest.forest import GrownTree, assemble_forest, tree_grower
from labelcost.learners.interfaces import Scorer
from labelcost.learners.kernel_ridge import fit_kernel_ridge
from labelcost.learners.linear.design import Design
from labelcost.learners.points import Points
from labelcost.learners.view import View, fit_view
from labelcost.methods.base.task import Task
from labelcost.methods.embedding.regressors import BlendedRegressor, ForestRegressor, KernelRegressor, weigh_features
from labelcost.parallel.threads import row_chunks, run_jobs, thread_count

NONLINEAR_LEARNERS = ("forest", "kernel", "blend")
_N_TREES = 200
_MAX_CENTRES = 2500  # As many as the kernel can use.
_MAX_ROWS_FOR_TWO_KERNELS = 5000  # With more rows, a kernel is the slowest of the regressors.
_ROWS_FOR_BLENDING = 5000  # That is plenty to estimate three weights.
_STRETCH = 1.25  # Each regressor shrinks towards the mean, and their blend more so. This undoes some of that.


class _FittedRegressor(NamedTuple):
    """A regressor, and its outputs for at least the first training rows, each with its CV group held out."""

    regressor: Scorer
    held_out: Array


def fit_nonlinear(name: str, task: Task, targets: Array) -> Scorer:
    """Fit one of the `NONLINEAR_LEARNERS` to the `targets`, (n, outputs)."""
    fitter = _RegressorFitter(task, targets)
    if name == "kernel":
        return fitter.kernel().regressor
    tree_jobs = fitter.tree_jobs()
    if name == "forest":
        return fitter.forest(_run(tree_jobs, task, task.n_jobs)).regressor

    kernel_jobs = [fitter.kernel]
    if task.n_rows <= _MAX_ROWS_FOR_TWO_KERNELS:
        kernel_jobs.append(fitter.weighted_kernel)
    # A kernel takes about as long as all the trees, and much of its work is serial. So few threads are best used by
    # growing the trees beside it.
    if thread_count(task.n_jobs) <= 2:
        results = _run([*kernel_jobs, *tree_jobs], task, task.n_jobs)
        kernels = results[: len(kernel_jobs)]
        trees = results[len(kernel_jobs) :]
    else:
        kernels = _run(kernel_jobs, task, None)
        trees = _run(tree_jobs, task, task.n_jobs)
    return _blend([fitter.forest(trees), *kernels], task, targets)


def _blend(fitted: list[_FittedRegressor], task: Task, targets: Array) -> BlendedRegressor:
    """Weigh the regressors by non-negative least squares on their held-out outputs."""
    mean = np.average(targets, axis=0, weights=task.weights)
    row_weights = task.weights[:_ROWS_FOR_BLENDING]
    root_weights = np.sqrt(row_weights / row_weights.sum())[:, None]

    def as_column(outputs: Array) -> Array:
        return ((outputs[:_ROWS_FOR_BLENDING] - mean) * root_weights).ravel()

    columns = np.column_stack([as_column(each.held_out) for each in fitted])
    best_weights, _ = nnls(columns, as_column(targets))
    best_weights += 1e-9  # They may all be 0.
    # With few rows the estimate is noisy, so the weights go only half of the way from equal ones.
    weights = (best_weights / best_weights.sum() + 1 / len(fitted)) / 2
    regressors = tuple(each.regressor for each in fitted)
    return BlendedRegressor(regressors, _STRETCH * weights, (1 - _STRETCH) * mean)


def _run(jobs: Sequence[Callable[[], Any]], task: Task, n_jobs: int | None) -> list[Any]:
    results = run_jobs(lambda job: job(), jobs, n_jobs)
    return list(track(results, "Fitting the regressor", task.verbose, len(jobs)))


@dataclass(frozen=True, eq=False)
class _RegressorFitter:
    """Fits the forest and the kernels, and holds the work that they share."""

    task: Task
    targets: Array

    def tree_jobs(self) -> list[Callable[[], GrownTree]]:
        task = self.task
        distinct_targets, target_index = self._distinct_targets
        points = task.inputs.points
        if not task.keep_rows:
            points = blurred(points, target_index, self._points, lambda: self._clusters)
        rows = (points, target_index, distinct_targets, task.weights)
        min_samples_leaf = 1 if task.keep_rows else fewest_rows_a_leaf(points)
        grow = tree_grower(*rows, min_samples_leaf=min_samples_leaf, seed=task.seed, cv_groups=task.cv_groups)
        return [partial(grow, number) for number in range(_N_TREES)]

    def forest(self, trees: list[GrownTree]) -> _FittedRegressor:
        task = self.task
        points = task.inputs.points
        distinct_targets, _ = self._distinct_targets
        forest, out_of_bag = assemble_forest(trees, sum(points.widths))

        def held_out_outputs(chunk: slice) -> Array:
            return forest.leaf_weights(points.take(chunk), out_of_bag[chunk]) @ distinct_targets

        chunks = row_chunks(min(task.n_rows, _ROWS_FOR_BLENDING), 512)
        held_out = np.vstack(list(run_jobs(held_out_outputs, chunks, task.n_jobs)))
        regressor = ForestRegressor(task.inputs.scaling, forest, distinct_targets, task.keep_rows)
        return _FittedRegressor(regressor, held_out)

    def kernel(self) -> _FittedRegressor:
        return self._fit_kernel(None)

    def weighted_kernel(self) -> _FittedRegressor:
        """A kernel whose distances are mostly those of the relevant features. It helps where a few features decide."""
        return self._fit_kernel(_feature_relevance(self._points, self.targets, self.task.weights))

    def _fit_kernel(self, feature_weights: Array | None) -> _FittedRegressor:
        task = self.task
        ridge, held_out = fit_kernel_ridge(
            weigh_features(self._points, feature_weights),
            self.targets,
            task.weights,
            clusters=None if task.keep_rows else self._clusters,
            seed=task.seed,
            n_jobs=task.n_jobs,
            cv_groups=task.cv_groups,
        )
        return _FittedRegressor(KernelRegressor(self._view, ridge, feature_weights), held_out)

    @cached_property
    def _distinct_targets(self) -> tuple[Array, Array]:
        """The distinct rows of the targets, and which of them each training row has."""
        rows = np.ascontiguousarray(self.targets, dtype=np.float32)
        as_bytes = rows.view(f"V{4 * rows.shape[1]}")[:, 0]  # These are much quicker to sort than rows of numbers.
        _, first_rows, target_index = np.unique(as_bytes, return_index=True, return_inverse=True)
        return rows[first_rows], target_index

    @cached_property
    def _clusters(self) -> Array:
        return find_clusters(self._points, self.task.cv_groups, _MAX_CENTRES, self.task.seed)

    @cached_property
    def _view(self) -> View:
        return fit_view(self.task.inputs)

    @cached_property
    def _points(self) -> Points:
        return self._view.points(self.task.X)


def _feature_relevance(points: Points, targets: Array, weights: Array) -> Array:
    """A weight for each feature that grows with the variance of the targets that it explains alone.

    The targets are whitened halfway, so that a feature that decides a rare label counts too.
    """
    row_fractions = (weights / weights.sum())[:, None]
    centred = targets - row_fractions.T @ targets
    eigenvalues, axes = np.linalg.eigh(centred.T @ (centred * row_fractions))
    eigenvalues = np.maximum(eigenvalues, 1e-3 * eigenvalues[-1] + 1e-30)
    whitened = centred @ axes / eigenvalues**0.25

    def mean_products(features: Points, columns: Array) -> Array:
        """The weighted mean of each feature times each column."""
        weighted = (columns * row_fractions).astype(np.float32)
        products = Design(features.submatrices).transposed_times(weighted)
        return products[:-1].astype(np.float64)  # The last row is that of the intercept.

    ones = np.ones_like(row_fractions)
    means = mean_products(points, ones)
    mean_squares = mean_products(Points(np.square(points.dense), points.sparse.power(2)), ones)
    variances = np.maximum(mean_squares - np.square(means), 1e-4 * mean_squares + 1e-30)
    covariances = mean_products(points, whitened)
    explained = (np.square(covariances) / variances).sum(axis=1)
    relative = explained / max(explained.max(), 1e-30)
    return (relative**0.75 + 1e-6).astype(np.float32)
