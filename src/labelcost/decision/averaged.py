"""The old place of `tune_prices`, until the default has moved to `stand_ins`."""

from labelcost.arrays import Array
from labelcost.costs import AveragedF1, FormulaCost
from labelcost.decision.stand_ins import HeldOut, _tuned


def tune_prices(cost: AveragedF1, probabilities: Array, Y: Array, weights: Array) -> FormulaCost:
    return _tuned(cost, HeldOut(probabilities, Y, weights))
