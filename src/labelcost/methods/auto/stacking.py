"""Fitting the stacker to the members' out-of-fold log odds."""

import numpy as np

from labelcost.arrays import Array
from labelcost.learners.losses import sigmoid
from labelcost.methods.auto.stacker import N_CUES, Stacker, with_cues
from labelcost.threads import row_chunks, run_jobs, stop_if_cancelled

# How hard the members' weights are drawn towards equal, the cues' towards 0, and a label's own towards the shared ones.
_PULL_OF_MEMBERS, _PULL_OF_CUES, _PULL_OF_LABELS = 30.0, 6.0, 120.0
_CELLS_FOR_SHARED = 1_000_000


def fit_stacker(
    log_odds: Array, Y: Array, weights: Array, prior: Array, own_priors: Array, n_jobs: int | None
) -> Stacker:
    """`log_odds` is (members, n, K). `own_priors` (n, K) leave each row out, as the members' outputs do."""
    n_members, _, n_labels = log_odds.shape
    equal = np.append(np.full(n_members, 1 / n_members), np.zeros(N_CUES))
    pull = np.append(np.full(n_members, _PULL_OF_MEMBERS), np.full(N_CUES, _PULL_OF_CUES))
    some, mean_size = slice(0, max(1, _CELLS_FOR_SHARED // n_labels)), float(prior.sum())
    weights, truth = (weights / weights.mean()).astype(np.float32), Y.astype(np.float32)

    def shared(inputs: Array, start: Array) -> Array:
        cells = inputs[:, some].reshape(1, len(inputs), -1), truth[some].reshape(1, -1)
        return _logistic(*cells, np.repeat(weights[some], n_labels), equal, pull, start)[0]

    first = shared(with_cues(log_odds[:, some], log_odds[:, some].mean(axis=0), own_priors[some], mean_size), equal)
    guess = np.tensordot(first.astype(np.float32), with_cues(log_odds, log_odds.mean(axis=0), own_priors, mean_size), 1)
    inputs = with_cues(log_odds, guess, own_priors, mean_size)
    common = shared(inputs, first)

    def own(labels: slice) -> Array:
        batch = np.ascontiguousarray(inputs[:, :, labels].transpose(2, 0, 1)), truth[:, labels].T
        return _logistic(*batch, weights, common, np.full(len(common), _PULL_OF_LABELS), common)

    second = np.vstack(list(run_jobs(own, row_chunks(n_labels, max(8, 2**16 // len(Y))), n_jobs)))
    return Stacker(prior, first, np.ascontiguousarray(second.T))


def _logistic(inputs: Array, truth: Array, weights: Array, centre: Array, pull: Array, start: Array) -> Array:
    """Newton's method for a batch of small regressions: `inputs` (batch, features, n) and `truth` (batch, n)."""

    def assess(coefficients: Array) -> tuple[Array, Array]:
        margins = (coefficients.astype(np.float32)[:, None] @ inputs)[:, 0]
        losses = np.log1p(np.exp(-np.minimum(np.abs(margins), 30))) + np.maximum(margins, 0) - truth * margins
        return margins, (losses * weights).sum(axis=1, dtype=np.float64) + np.square(coefficients - centre) @ pull / 2

    coefficients = np.tile(start, (len(inputs), 1))
    margins, objective = assess(coefficients)
    for _ in range(25):
        stop_if_cancelled()
        chances = sigmoid(np.maximum(margins, -25))
        gradient = (inputs @ (weights * (chances - truth))[:, :, None])[:, :, 0] + pull * (coefficients - centre)
        hessian = (inputs * (weights * chances * (1 - chances))[:, None]) @ inputs.transpose(0, 2, 1) + np.diag(pull)
        step = np.linalg.solve(hessian, gradient[:, :, None])[:, :, 0]
        if (gradient * step).sum(axis=1).max() < 0.05:
            return coefficients - step
        for _ in range(10):
            margins, new_objective = assess(coefficients - step)
            too_far = new_objective > objective + 1e-2
            if not too_far.any():
                break
            step[too_far] /= 2
        coefficients, objective = coefficients - step, new_objective
    return coefficients
