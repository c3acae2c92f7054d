"""Whether rules allow any label set: by counting, then greedily, and last by the integer solver."""

from dataclasses import replace
from heapq import heappop, heappush

import numpy as np

from labelcost.arrays import Array
from labelcost.costs.legal_sets import LegalSets

_INFEASIBLE = 2  # A status of scipy's integer solver.


def any_exists(legal: LegalSets, seconds: float = np.inf) -> bool | None:
    """None if the integer solver is needed, and cannot tell in so many `seconds`."""
    if not 0 < legal.fewest <= legal.most:
        return legal.fewest <= legal.most
    if legal.fewest == 1 and (~legal.never & (np.diff(legal.needs.indptr) == 0)).any():
        return True
    barred = _with_dependants(legal, legal.never | legal.alone)  # What is left has two labels or more.
    if legal.fewest > (~barred).sum():
        return False
    if _greedy_size(legal, barred) >= legal.fewest:
        return True
    solution = legal.solve(np.zeros(legal.n_labels), barred, (legal.fewest, legal.most), None, seconds)
    return solution.x is not None or (False if solution.status == _INFEASIBLE else None)


def _with_dependants(legal: LegalSets, mask: Array) -> Array:
    """The labels of `mask`, and all that imply one of them."""
    mask = mask.copy()
    mask[replace(legal, implies=legal.implies[:, ::-1]).closure(np.flatnonzero(mask))] = True
    return mask


def _greedy_size(legal: LegalSets, barred: Array) -> int:
    """How far a legal set grows, one label at a time, if those with the fewest rivals come first."""
    dependants, groups_of = legal.needs.T.tocsr(), legal.groups_of
    rivals, lacking = (groups_of @ (np.diff(legal.members.indptr) - 1)).tolist(), np.diff(legal.needs.indptr)
    ready = sorted((rivals[label], label) for label in np.flatnonzero(~barred & (lacking == 0)).tolist())
    size, taken = 0, set[int]()
    while ready and size < legal.fewest:
        label = heappop(ready)[1]
        groups = groups_of.indices.data[groups_of.indptr[label] : groups_of.indptr[label + 1]]
        if taken.isdisjoint(groups):
            size += 1
            taken.update(groups)
            for other in dependants.indices.data[dependants.indptr[label] : dependants.indptr[label + 1]]:
                lacking[other] -= 1
                if lacking[other] == 0 and not barred[other]:
                    heappush(ready, (rivals[other], other))
    return size
