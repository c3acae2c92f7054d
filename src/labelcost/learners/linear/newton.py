"""Newton's method with conjugate gradients, for many linear problems on one matrix at once.

Solving them side by side turns each pass over the matrix into a matrix product. Coefficients have shape
(columns, classes, problems), and every step size and stopping test is a problem's own.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise

import numpy as np

from labelcost.arrays import Array
from labelcost.learners.losses import Curvature, Loss
from labelcost.learners.points import Submatrix
from labelcost.threads import stop_if_cancelled

# Bounds on the time that a badly conditioned problem can take.
_MOST_STEPS = 40
_MOST_CONJUGATE_STEPS = 25
_MOST_HALVINGS = 12
_TINY = np.float32(1e-30)


class Design:
    """Submatrices side by side, and then a column of ones."""

    def __init__(self, submatrices: Sequence[Submatrix]) -> None:
        edges = accumulate((part.width for part in submatrices), initial=0)
        self._submatrices = [(part, slice(*edge)) for part, edge in zip(submatrices, pairwise(edges), strict=True)]
        self.width = sum(part.width for part in submatrices) + 1
        self.mean_squares = np.concatenate([*(part.mean_squares for part in submatrices), [1]]).astype(np.float32)

    def times(self, coefficients: Array) -> Array:
        flat = coefficients.reshape(self.width, -1)
        (part, columns), *others = self._submatrices
        margins = np.ascontiguousarray(part.times(flat[columns]))
        for part, columns in others:
            margins += part.times(flat[columns])
        margins += flat[-1]
        return margins.reshape(-1, *coefficients.shape[1:])

    def transposed_times(self, values: Array) -> Array:
        flat = values.reshape(len(values), -1)
        products = [part.transposed_times(flat) for part, _ in self._submatrices]
        return np.vstack([*products, np.ones(len(flat), np.float32) @ flat]).reshape(-1, *values.shape[1:])


def minimise(design: Design, loss: Loss, penalty: Array, free: Array, start: Array, tolerance: float) -> Array:
    """The coefficients w with the least `loss + Σ penalty·w²/2`. Those not `free` keep their `start`.

    A problem stops once a step promises less than `tolerance` of its objective.
    """
    coefficients = start.astype(np.float32)
    margins = design.times(coefficients)
    objective = loss.value(margins) + _dots(penalty * coefficients, coefficients) / 2
    unsolved = np.ones(start.shape[2], dtype=np.float32)
    for _ in range(_MOST_STEPS):
        slope, diagonal, curvature = loss.derivatives(margins)
        gradient = design.transposed_times(slope) + penalty * coefficients
        total = (np.ones(len(diagonal), np.float32) @ diagonal.reshape(len(diagonal), -1)).reshape(start.shape[1:])
        inverse = free * unsolved / (penalty + design.mean_squares[:, None, None] * total)
        step = _conjugate_gradients(_hessian(design, curvature, penalty), -gradient, inverse)
        promised, moved = -_dots(gradient, step), design.times(step)

        length = np.ones_like(unsolved)
        for _ in range(_MOST_HALVINGS):
            new, new_margins = coefficients + length * step, margins + length * moved
            new_objective = loss.value(new_margins) + _dots(penalty * new, new) / 2
            too_far = ~(new_objective <= objective * (1 + 1e-5) - 0.01 * length * promised)
            if not too_far.any():
                break
            length[too_far] /= 2
        else:  # No step helps those problems: they stay where they are.
            length[too_far] = 0
            new, new_margins = coefficients + length * step, margins + length * moved
        coefficients, margins, objective = new, new_margins, np.where(too_far, objective, new_objective)
        unsolved *= (promised > 2 * tolerance * objective) & ~too_far
        if not unsolved.any():
            break
    return coefficients


def _hessian(design: Design, curvature: Curvature, penalty: Array) -> Callable[[Array], Array]:
    return lambda direction: design.transposed_times(curvature(design.times(direction))) + penalty * direction


def _conjugate_gradients(hessian: Callable[[Array], Array], residual: Array, inverse_diagonal: Array) -> Array:
    step, direction = np.zeros_like(residual), residual * inverse_diagonal
    size = _dots(residual, direction)
    enough = 0.1 * size
    for _ in range(_MOST_CONJUGATE_STEPS):
        stop_if_cancelled()
        going = size > np.maximum(enough, 1e-20)
        if not going.any():
            break
        bent = hessian(direction)
        length = going * size / np.maximum(_dots(direction, bent), 1e-6 * size + _TINY)
        step += length * direction
        residual -= length * bent
        scaled = residual * inverse_diagonal
        before, size = size, _dots(residual, scaled)
        direction *= going * size / np.maximum(before, _TINY)
        direction += scaled
    return step


def _dots(a: Array, b: Array) -> Array:
    return np.einsum("icp,icp->p", a, b)
