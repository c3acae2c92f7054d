"""The best answer that ignores the features: the yardstick for any model."""

from typing import Any

import numpy as np
from scipy import sparse

from labelcost.arrays import Array
from labelcost.costs import CostLike, Rules, get_cost
from labelcost.costs.labels import distinct_sets, label_matrix, names_of
from labelcost.decision.decider import Decider, prepare
from labelcost.decision.distributions import WeightedSets
from labelcost.decision.stand_ins import HeldOut, stand_ins_for


def best_constant(Y: Any, cost: CostLike, rules: Rules | None = None, sample_weight: Array | None = None) -> Array:
    """The one legal label set, (K,), that costs least over all the rows of `Y`."""
    truth, given = label_matrix(Y), get_cost(cost)
    bound, rules = prepare(given, rules, names_of(Y, truth.shape[1], given.label_names))
    sets, which = distinct_sets(truth)
    shares = np.bincount(which, sample_weight)
    shares = shares / shares.sum()
    stand_ins = stand_ins_for(bound, lambda: HeldOut(np.tile(shares @ sets, (len(sets), 1)), sets, shares * len(truth)))
    distribution = WeightedSets(sparse.csr_matrix(sets), sparse.csr_matrix(shares[None]))
    return Decider(bound, rules, stand_ins=stand_ins).decide(distribution).labels[0]
