"""How likely each given label is to be wrong, from out-of-fold probabilities and the row's other given labels."""

import numpy as np

from labelcost.arrays import Array
from labelcost.learners.losses import sigmoid
from labelcost.methods.auto.stacking import Evidence

WRONG_ROWS = 0.1  # Before any evidence. Half of those are taken to have a tag too many, and half to lack one.
_COMPANIONS = 24
_PULL = 1.0


def doubts(probabilities: Array, Y: Array, known: Array, folds: list[tuple[Array, Array]]) -> Array:
    """(n, K), and 0 for an unknown cell."""
    for_given = np.where(Y, 1, -1) * _in_company(probabilities, Y, known, folds)
    slips = np.where(Y, *(WRONG_ROWS / 2 / max(1, cells.sum() / len(Y)) for cells in (known & (Y == 0), Y)))
    return sigmoid(np.log(slips) - for_given) * known


def _in_company(probabilities: Array, Y: Array, known: Array, folds: list[tuple[Array, Array]]) -> Array:
    """Each label's log odds, once the surprises in the labels that most often go with or against it are known."""
    sure = np.clip(probabilities, 1e-5, 1 - 1e-5).astype(np.float32)
    log_odds, surprises = np.log(sure / (1 - sure)), (Y - sure) * known
    revised = log_odds.astype(np.float64)
    for train, held in folds:
        together = surprises[train].T @ surprises[train]
        kinship = np.abs(together) / np.sqrt(together.diagonal() + 1)
        for label, ranked in enumerate(np.argsort(-kinship, axis=1, kind="stable")):
            companions = ranked[ranked != label][:_COMPANIONS]
            inputs = np.vstack([log_odds[:, label], np.ones(len(Y), np.float32), surprises[:, companions].T])
            start, pull = np.eye(len(inputs))[0], np.append(10 * _PULL, np.full(len(inputs) - 1, _PULL))
            evidence = Evidence(inputs[:, train], Y[train, label], known[train, label], sure[train, label])
            revised[held, label] = evidence.shared_weights(evidence.log_odds, start, pull, start) @ inputs[:, held]
    return revised
