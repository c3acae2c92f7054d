"""Newton's method with conjugate gradients, for many linear problems on one matrix at once.

Solving them side by side turns each pass over the matrix into a matrix product. Coefficients have shape
(columns, classes, problems), and every step size and stopping test is a problem's own.
"""

from collections.abc import Callable

import numpy as np

from labelcost.arrays import Array
from labelcost.learners.linear.design import Design
from labelcost.learners.losses import Curvature, Loss
from labelcost.threads import stop_if_cancelled

# Bounds on the time that a badly conditioned problem can take.
_MOST_STEPS = 40
_MOST_CONJUGATE_STEPS = 25
_MOST_HALVINGS = 12
_ROWS_FOR_REHEARSAL = 25_000  # On fewer, a sample says too little of the solution to repay its time.
_REHEARSAL_SAMPLE = slice(None, None, 8)
_TINY = np.float32(1e-30)

_Operator = Callable[[Array], Array]


def minimise(design: Design, loss: Loss, penalty: Array, free: Array, start: Array, tolerance: float) -> Array:
    """The coefficients w with the least `loss + Σ penalty·w²/2`. Those not `free` keep their `start`.

    A problem stops once a step promises less than `tolerance` of its objective.
    """
    coefficients = start.astype(np.float32)
    margins = design.times(coefficients)
    objective = loss.value(margins) + _dots(penalty * coefficients, coefficients) / 2
    if len(margins) >= _ROWS_FOR_REHEARSAL:  # The first, long steps are made on a sample.
        near = minimise(design.take(_REHEARSAL_SAMPLE), loss.take(_REHEARSAL_SAMPLE), penalty, free, start, tolerance)
        near_margins = design.times(near)
        near_objective = loss.value(near_margins) + _dots(penalty * near, near) / 2
        better = near_objective < objective  # Not so for a label that the sample lacks.
        coefficients, margins = np.where(better, near, coefficients), np.where(better, near_margins, margins)
        objective = np.where(better, near_objective, objective)
    unsolved = np.ones(start.shape[2], dtype=np.float32)
    for _ in range(_MOST_STEPS):
        slope, diagonal, curvature = loss.derivatives(margins)
        gradient = design.transposed_times(slope) + penalty * coefficients
        precondition = _preconditioner(design, diagonal, penalty, free * unsolved)
        step = _conjugate_gradients(_hessian(design, curvature, penalty), -gradient, precondition)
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


def _hessian(design: Design, curvature: Curvature, penalty: Array) -> _Operator:
    return lambda direction: design.transposed_times(curvature(design.times(direction))) + penalty * direction


def _preconditioner(design: Design, curvatures: Array, penalty: Array, free: Array) -> _Operator:
    """Nearly the inverse of the Hessian's diagonal, had the columns been centred, which sparse ones cannot be."""
    means = design.transposed_times(curvatures)
    total = means[-1].copy()
    means /= total + penalty[-1]
    means[-1] = 0
    inverse = free / (penalty + design.mean_squares[:, None, None] * total)

    def precondition(residual: Array) -> Array:
        scaled = (residual - means * residual[-1]) * inverse
        scaled[-1] -= np.einsum("icp,icp->cp", means, scaled)
        return scaled

    return precondition


def _conjugate_gradients(hessian: _Operator, residual: Array, precondition: _Operator) -> Array:
    step, direction = np.zeros_like(residual), precondition(residual)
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
        scaled = precondition(residual)
        before, size = size, _dots(residual, scaled)
        direction *= going * size / np.maximum(before, _TINY)
        direction += scaled
    return step


def _dots(a: Array, b: Array) -> Array:
    return np.einsum("icp,icp->p", a, b)
