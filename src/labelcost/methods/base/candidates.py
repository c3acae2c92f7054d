"""Choosing among a list of label sets."""

import numpy as np

from labelcost.arrays import Array
from labelcost.costs import LegalSets


def best_legal_candidate(distances: Array, sets: Array, legal: LegalSets, barred: Array) -> Array:
    """A reduction's scores for each row's nearest legal set, or for its nearest if none is legal."""
    best = distances.argmin(axis=1)
    if legal.allows_all:
        return 2.0 * sets[best] - 1
    allowed = legal.allows(sets)[None]
    if legal.banned is not None:
        allowed = allowed & (barred.astype(np.float32) @ sets.T.astype(np.float32) == 0)
    best = np.where(allowed.any(axis=1), np.where(allowed, distances, np.inf).argmin(axis=1), best)
    # Should that set have to change, the labels that the near sets share are the ones to keep or add.
    gaps = distances - distances.min(axis=1, keepdims=True)
    nearness = np.exp(-10 * gaps / np.maximum(gaps.mean(axis=1, keepdims=True), 1e-300))
    return 2.0 * sets[best] - 1.5 + nearness @ sets / nearness.sum(axis=1, keepdims=True)
