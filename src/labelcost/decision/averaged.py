"""Micro and macro F1 as prices per label.

Near its best value F, an F1 score changes with one more hit or false alarm as if a miss cost 1 − F/2 and a false alarm
F/2. So each label's threshold is half the F1 that it reaches, and that F1 is found by iterating.
"""

import numpy as np

from labelcost.arrays import Array
from labelcost.costs import Cost, FormulaCost, Prices

# A label's observed hits and those that its probabilities promise count equally when it has this many positives.
_POSITIVES_TO_TRUST = 100


def tune_prices(cost: Cost, probabilities: Array, Y: Array, weights: Array) -> FormulaCost:
    """The prices that serve micro or macro F1, from calibrated probabilities of rows with known labels."""
    positives = weights @ Y
    trust = positives / (positives + _POSITIVES_TO_TRUST)
    truth = (weights[:, None] * (trust * Y + (1 - trust) * probabilities)).astype(np.float32)
    present = truth.sum(axis=0, dtype=np.float64)
    thresholds = np.zeros(Y.shape[1])
    for _ in range(12):
        predicted = probabilities > thresholds
        hits, total = np.einsum("ij,ij->j", truth, predicted), present + np.einsum("i,ij->j", weights, predicted)
        if str(cost) == "micro_f1":
            hits, total = hits.sum(), total.sum()
        thresholds = np.maximum(thresholds, hits / np.maximum(total, 1e-12))
    thresholds = np.where(positives > 0, np.clip(thresholds, 1e-6, 0.5), 0.5)
    return FormulaCost("prices", Prices(1 - thresholds, thresholds), label_names=cost.label_names)
