"""Exact decisions for costs of the form a(s, k) + b(s, k)·t, plus prices.

The expected cost of a set of size k is a constant plus one score for each of its labels, so the best set of each size
is the k lowest scores, and the best of those is the best of all.
"""

import numpy as np

from labelcost.arrays import Array
from labelcost.compiled import kernel
from labelcost.costs import LegalSets
from labelcost.costs.forms import AffineForm
from labelcost.decision.choice import Choice, ascending, mark_first, prefix_sums
from labelcost.decision.distributions import Marginals
from labelcost.decision.independent import best_affine_prefix
from labelcost.decision.result import TIE, Decision, first_least, note_runner_up
from labelcost.threads import row_chunks, stop_if_cancelled

_JOINT_CELLS = 2**18


def decide_affine(choice: Choice, form: AffineForm) -> Decision:
    distribution, decision = choice.distribution, choice.blank()
    if_empty, added = choice.price_terms(form.price_weight)
    base = choice.by_size(form.a) + if_empty
    if form.is_flat:
        added += form.b[0, 0] * distribution.marginals
        _by_one_ranking(base, added, decision)
    elif isinstance(distribution, Marginals) and form.rewards_hits:
        _by_probability(choice, distribution, form, base, decision)
    else:
        _by_size(choice, form, base, added, choice.by_size(form.floor) + if_empty, decision)

    unsettled = choice.unsettled(decision)
    for row in np.flatnonzero(unsettled | choice.runner_up).tolist():
        stop_if_cancelled()
        scores = added[row : row + 1]
        if not form.is_flat:
            joint = distribution.joint(slice(row, row + 1))[0]
            scores = scores + form.b_by_size[:, : len(joint)] @ joint
        sizes = _Sizes(base[row], scores, choice.legal, choice.barred[row])
        if unsettled[row]:
            labels, decision.expected_cost[row] = sizes.cheapest()
            decision.labels[row] = 0 if labels is None else labels
        if choice.runner_up:
            labels, value = sizes.cheapest(other_than=decision.labels[row])
            note_runner_up(decision, row, labels, value - float(decision.expected_cost[row]))
    return decision


def _by_one_ranking(base: Array, scores: Array, decision: Decision) -> None:
    order = ascending(scores)
    totals = base + prefix_sums(np.take_along_axis(scores, order, axis=1))
    counts = first_least(totals)
    decision.expected_cost[:] = totals[np.arange(len(totals)), counts]
    mark_first(decision.labels, order, counts)


def _by_probability(choice: Choice, distribution: Marginals, form: AffineForm, base: Array, decision: Decision) -> None:
    order, counts = choice.likeliest_first, np.zeros(len(base), dtype=np.intp)
    ranked, floor = np.take_along_axis(distribution.marginals, order, axis=1), choice.by_size(form.floor)
    sizes, tops = distribution.sizes, distribution.largest_sets
    best_affine_prefix(ranked, sizes, tops, base, floor, form.b_by_size, counts, decision.expected_cost)
    mark_first(decision.labels, order, counts)


def _by_size(choice: Choice, form: AffineForm, base: Array, added: Array, floor: Array, decision: Decision) -> None:
    distribution = choice.distribution
    floor += prefix_sums(np.sort(added, axis=1))
    order = ascending(added + form.b[1, 1] * distribution.marginals)  # A guess, which the kernel refines.
    for rows in row_chunks(len(base), _JOINT_CELLS // (distribution.sizes.shape[1] * added.shape[1])):
        terms = distribution.joint(rows), distribution.sizes[rows], form.b_by_size, base[rows], added[rows]
        _best_of_each_size(*terms, floor[rows], order[rows], decision.labels[rows], decision.expected_cost[rows])


@kernel
def _best_of_each_size(
    joint: Array,
    sizes: Array,
    b: Array,
    base: Array,
    added: Array,
    floor: Array,
    orders: Array,
    labels: Array,
    expected: Array,
) -> None:
    n_labels = joint.shape[2]
    scores = np.empty(n_labels)
    for row in range(len(joint)):
        best, order = 1e300, orders[row]
        for k in range(n_labels + 1):
            if floor[row, k] >= best:
                continue
            for j in range(n_labels):
                scores[j] = added[row, j]
            for s in range(1, joint.shape[1]):
                if sizes[row, s] > 0:
                    for j in range(n_labels):
                        scores[j] += b[k, s] * joint[row, s, j]
            for end in range(1, n_labels):  # Insertion: the order changes little from one size to the next.
                label, place = order[end], end
                while place > 0 and scores[order[place - 1]] > scores[label]:
                    order[place] = order[place - 1]
                    place -= 1
                order[place] = label
            value = base[row, k]
            for place in range(k):
                value += scores[order[place]]
            if value < best - TIE * abs(best):
                best = expected[row] = value
                for place in range(n_labels):
                    labels[row, order[place]] = place < k


class _Sizes:
    """One row under every rule. Sizes are tried from the cheapest they could be if no rule linked labels."""

    def __init__(self, base: Array, scores: Array, legal: LegalSets, barred: Array) -> None:
        sums = prefix_sums(np.sort(scores, axis=1))
        self.bounds = base + (sums[0] if len(sums) == 1 else sums.diagonal())
        self.scores = np.broadcast_to(np.where(barred, 0, scores), (len(base), len(barred)))
        self.base, self.legal, self.barred = base, legal, barred

    def cheapest(self, other_than: Array | None = None) -> tuple[Array | None, float]:
        best, best_value = None, np.inf
        for size in np.argsort(self.bounds, kind="stable").tolist():
            if self.bounds[size] >= best_value:
                break
            bans = [self.barred]
            if other_than is not None and size == other_than.sum():  # Any other set of this size lacks one label.
                bans = [self.barred | (np.arange(len(other_than)) == j) for j in np.flatnonzero(other_than)]
            for barred in bans:
                labels = self.legal.cheapest(self.scores[size], size, barred)
                if labels is not None and (value := self.base[size] + self.scores[size] @ labels) < best_value:
                    best, best_value = labels, float(value)
        return best, best_value
