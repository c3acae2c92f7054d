"""Kernel ridge regression with a Gaussian kernel, whose leave-one-out predictions have a closed form."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import linalg

from labelcost.arrays import Array
from labelcost.learners.points import Points
from labelcost.parts import Part
from labelcost.threads import row_chunks, run_jobs

_PENALTIES = 10 ** np.arange(-2, 2.1, 0.25)
_ROWS_AT_ONCE = 1024
_ROWS_FOR_PENALTY = 4000


@dataclass(frozen=True, eq=False)
class KernelRidge(Part, kind="learners.kernel_ridge"):
    """`(1 + exp(−gamma · squared distance to each of the landmarks)) @ coefficients`, which are (landmarks, K)."""

    landmarks: Points
    gamma: float
    coefficients: Array

    def __post_init__(self) -> None:
        self.require_array("coefficients", np.float32, len(self.landmarks), None)
        self.require(0 < self.gamma < np.inf, "gamma is out of range")

    def outputs(self, points: Points) -> Array:
        return _kernel(points, self.landmarks, self.gamma, np.float64) @ self.coefficients.astype(np.float64)


def fit_kernel_ridge(
    points: Points,
    targets: Array,
    weights: Array,
    *,
    sharpness: float = 1.0,
    n_landmarks: int = 2500,
    seed: int = 0,
    n_jobs: int | None = None,
) -> tuple[KernelRidge, Array]:
    """The fit whose penalty is best when each row is left out, and those left-out predictions.

    With more rows than `n_landmarks`, it is Nyström's approximation. `sharpness` is gamma times the mean squared
    distance between rows.
    """
    rng, root = np.random.default_rng(seed), np.sqrt(weights / weights.mean()).astype(np.float32)[:, None]
    sample = points.take(rng.permutation(len(points))[:300])
    gamma = float(np.float32(sharpness / max(sample.squared_distances(sample).mean(), 1e-12)))
    if len(points) <= n_landmarks:
        landmarks = points
        values, basis = _eigen(root * _kernel(points, points, gamma, np.float32) * root.T)
        values = np.maximum(values, 0)
    else:
        landmarks = points.take(np.sort(rng.permutation(len(points))[:n_landmarks]))
        values, basis, to_landmarks = _nystrom(points, landmarks, gamma, root, n_jobs)

    targets = targets.astype(np.float32) * root
    projected = basis.T @ targets
    penalty = _best_penalty(values, basis, targets, projected, rng)
    left_out = np.vstack(
        [
            _left_out(basis[rows], values / (values + penalty), projected, targets[rows])
            for rows in row_chunks(len(points), _ROWS_AT_ONCE)
        ]
    )
    solved = projected / (values + penalty)[:, None]
    coefficients = root * (basis @ solved) if landmarks is points else to_landmarks @ solved
    return KernelRidge(landmarks, gamma, coefficients.astype(np.float32)), left_out / root


def _kernel(points: Points, landmarks: Points, gamma: float, dtype: type) -> Array:
    values = points.squared_distances(landmarks, dtype)
    values *= -gamma
    np.exp(np.maximum(values, -30, out=values), out=values)
    values += 1  # The intercept.
    return values


def _eigen(symmetric: Array) -> tuple[Array, Array]:
    # The quick driver fails on a single number in scipy 1.13.
    return linalg.eigh(symmetric, driver="evd" if len(symmetric) > 1 else None)


def _nystrom(points: Points, landmarks: Points, gamma: float, root: Array, n_jobs: int | None) -> tuple[Array, ...]:
    """The eigenvalues and eigenvectors of the approximate kernel, and the map from its solutions to coefficients."""
    inner = _kernel(landmarks, landmarks, gamma, np.float64) + 1e-3 * np.eye(len(landmarks))
    whiten = linalg.lapack.dtrtri(linalg.cholesky(inner))[0].astype(np.float32)
    chunks, basis = row_chunks(len(points), 2 * _ROWS_AT_ONCE), np.empty((len(points), len(landmarks)), np.float32)

    def gram(rows: slice) -> Array:
        basis[rows] = (root[rows] * _kernel(points.take(rows), landmarks, gamma, np.float32)) @ whiten
        return basis[rows].T @ basis[rows]

    values, vectors = _eigen(reduce(np.add, run_jobs(gram, chunks, n_jobs)))
    values = np.maximum(values, 1e-3)
    scaled = vectors / np.sqrt(values)
    list(run_jobs(lambda rows: np.copyto(basis[rows], basis[rows] @ scaled), chunks, n_jobs))
    return values, basis, whiten @ (vectors * np.sqrt(values))


def _left_out(basis: Array, shrinkage: Array, projected: Array, targets: Array) -> Array:
    leverage = np.minimum(np.square(basis) @ shrinkage, 0.999)[:, None]
    return (basis @ (shrinkage[:, None] * projected) - leverage * targets) / (1 - leverage)


def _best_penalty(
    values: Array, basis: Array, targets: Array, projected: Array, rng: np.random.Generator
) -> np.float32:
    rows = slice(0, _ROWS_FOR_PENALTY)
    basis, targets = basis[rows], targets[rows]
    if targets.shape[1] > 32:
        view = rng.standard_normal((targets.shape[1], 32), dtype=np.float32)
        targets, projected = targets @ view, projected @ view
    penalties = _PENALTIES.astype(np.float32)
    errors = [np.square(_left_out(basis, values / (values + p), projected, targets) - targets).sum() for p in penalties]
    return penalties[np.argmin(errors)]
