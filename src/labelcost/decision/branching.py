"""Branch and bound for the cheapest legal set, when each label adds a score.

The bound is the cheapest walk through the `Diagram`, with a toll on each loose rule: a Lagrange multiplier. Any tolls
give a true bound, and good ones a tight one. With no loose rule, as in a tree, the first walk is the answer.
"""

from typing import NamedTuple

import numpy as np

from labelcost.arrays import Array
from labelcost.compiled import kernel
from labelcost.decision.diagram import Diagram
from labelcost.decision.result import TIE

_ANY_SIZE = -1
_ROUNDS = 6  # Of better tolls, before a search branches.
_SWEEPS = 4
_OVERSHOOT = 1.5


class Rows(NamedTuple):
    """As `linked.Terms`. The search raises `bounds`, and improves on `labels` and their `values`."""

    base: Array
    added: Array
    joint: Array
    sizes: Array
    b: Array
    guesses: Array
    least: Array
    other: bool  # Whether the guesses are left out.
    bounds: Array
    labels: Array
    values: Array


class Search(NamedTuple):
    """One row's state. Labels go by their place in the diagram."""

    scores: Array
    tolled: Array  # The scores with the tolls.
    pair_tolls: Array
    group_tolls: Array
    fixed: Array  # The depth at which a label was fixed, from 1: positive if it is in the set, and negative if out.
    walk: Array  # The set that gave the last bound.
    best: Array
    left_out: Array
    state: Array


_STATE = np.dtype(
    [
        ("best", np.float64),  # What the best set costs.
        ("tie", np.float64),  # Each label pays this much more, so that of equal sets the smaller wins.
        ("margin", np.float64),  # The score at which a label just makes it into a set of the size in hand.
        ("left_out_size", np.intp),  # -1 if no set is left out.
        ("branches", np.intp),
        ("most_branches", np.intp),
    ]
)


def new_search(diagram: Diagram, most_branches: int) -> Search:
    n_labels, state = len(diagram.columns), np.zeros(1, _STATE)
    state["most_branches"] = most_branches
    tolls = np.zeros(len(diagram.pairs)), np.zeros(len(diagram.starts) - 1)
    (scores, tolled), (walk, best, left_out) = np.zeros((2, n_labels)), np.zeros((3, n_labels), np.int8)
    return Search(scores, tolled, *tolls, np.zeros(n_labels, np.intp), walk, best, left_out, state)


@kernel
def search_any_size(diagram: Diagram, search: Search, rows: Rows, waiting: Array, finished: Array, line: Array) -> None:
    """For sets that cost `line[row, 0]`, and `line[row, 1] + added[row]` for each label."""
    table, scores = np.zeros((len(diagram.columns) + 1, 2)), np.empty(len(diagram.columns))
    for i, row in enumerate(waiting):
        for j in range(len(scores)):
            scores[j] = rows.added[row, j] + line[row, 1]
        _begin(diagram, search, rows, row, scores)
        _load(diagram, search, scores)
        if search.state[0].left_out_size < 0:
            _drop_hopeless(diagram, search)
        label, size = 0, np.intp(_ANY_SIZE)
        for attempt in range(_ROUNDS):
            if label >= 0:
                label = _visit(diagram, search, table, line[row, 0], size, attempt * _SWEEPS)[1]
        finished[i] = label < 0 or _branch(diagram, search, table, line[row, 0], size, label)
        _end(diagram, search, rows, row)


@kernel
def search_each_size(diagram: Diagram, search: Search, rows: Rows, waiting: Array, finished: Array) -> None:
    """Always work on the size with the lowest bound. Its walks raise the bounds of the other sizes too."""
    n_labels, state = len(diagram.columns), search.state[0]
    scores, visits = np.empty(n_labels), np.empty(n_labels + 1, np.intp)
    for i, row in enumerate(waiting):
        bounds, size, loaded = rows.bounds[row], 0, -1
        for j in range(n_labels):
            size += rows.guesses[row, j]
        visits[:], last = 0, n_labels
        while size >= 0:
            if size != loaded:
                for j in range(n_labels):
                    scores[j] = rows.added[row, j]
                for s in range(1, rows.joint.shape[1]):
                    if rows.sizes[row, s] > 0:
                        b, joint = rows.b[size, s], rows.joint[row, s]
                        for j in range(n_labels):
                            scores[j] += b * joint[j]
                if loaded < 0:
                    _begin(diagram, search, rows, row, scores)
                _load(diagram, search, scores)
                loaded = size
            table = np.empty((n_labels + 1, max(min(last, 2 * size + 8), min(size + 1, n_labels)) + 2))
            bound, label, tolls = _visit(diagram, search, table, rows.base[row, size], size, visits[size] * _SWEEPS)
            _raise_bounds(rows, row, size, table[0], tolls, state.tie, state.best)
            visits[size] += 1
            bounds[size] = np.inf if label < 0 else max(bounds[size], bound - size * state.tie)
            if label >= 0 and visits[size] >= _ROUNDS:
                table = np.empty((n_labels + 1, size + 3))
                if not _branch(diagram, search, table, rows.base[row, size], size, label):
                    finished[i] = False
                    break
                bounds[size] = np.inf
            size, lowest, top = -1, np.inf, last
            for k in range(top + 1):
                if bounds[k] + (k + 0.5) * state.tie < state.best:
                    last = k
                    if bounds[k] < lowest:
                        size, lowest = k, bounds[k]
        _end(diagram, search, rows, row)


@kernel
def _raise_bounds(rows: Rows, row: int, size: int, walks: Array, tolls: float, tie: float, best: float) -> None:
    """`walks[k + 1] - tolls` bounds the sum of k labels' scores at this `size`, and those at size k are nearly in
    proportion. What is out of proportion counts as if every label were a hit, where that is cheaper.
    """
    sizes, here, is_priced = rows.sizes[row], rows.b[size], False
    for added in rows.added[row]:
        is_priced |= (added != 0) & (added < np.inf)
    for k in range(len(walks) - 1):
        if rows.bounds[row, k] < best:
            there, sum_here, sum_there, rest = rows.b[k], 0.0, 0.0, 0.0
            for s in range(len(sizes)):
                sum_here += min(s, k) * sizes[s] * here[s]
                sum_there += min(s, k) * sizes[s] * there[s]
            scale = 1.0 if is_priced or sum_here * sum_there <= 0 else sum_there / sum_here
            for s in range(len(sizes)):
                rest += min(s, k) * sizes[s] * min(there[s] - scale * here[s], 0.0)
            bound = rows.base[row, k] + scale * (walks[k + 1] - tolls - k * tie) + rest
            rows.bounds[row, k] = max(rows.bounds[row, k], bound)


@kernel
def _begin(diagram: Diagram, search: Search, rows: Rows, row: int, scores: Array) -> None:
    state, smallest, size, best_size = search.state[0], np.inf, 0, 0
    for place, j in enumerate(diagram.columns):
        search.fixed[place] = -1 if scores[j] == np.inf else 0
        search.best[place], search.left_out[place] = rows.labels[row, j], rows.guesses[row, j]
        size, best_size = size + rows.guesses[row, j], best_size + rows.labels[row, j]
        smallest = min(smallest, abs(scores[j]) if scores[j] != 0 else np.inf)
    search.pair_tolls[:], search.group_tolls[:] = 0.0, 0.0
    state.tie = TIE * max(abs(rows.least[row]), smallest if smallest < np.inf else 1.0)
    state.best, state.margin = rows.values[row] + best_size * state.tie, 0.0
    state.left_out_size, state.branches = size if rows.other else -1, 0
    _propagate(diagram, search.fixed, np.intp(1))


@kernel
def _load(diagram: Diagram, search: Search, scores: Array) -> None:
    for place, j in enumerate(diagram.columns):
        search.scores[place] = scores[j] + search.state[0].tie


@kernel
def _end(diagram: Diagram, search: Search, rows: Rows, row: int) -> None:
    size = 0
    for place, j in enumerate(diagram.columns):
        rows.labels[row, j] = search.best[place]
        size += search.best[place]
    rows.values[row] = search.state[0].best - size * search.state[0].tie


@kernel
def _drop_hopeless(diagram: Diagram, search: Search) -> None:
    """When any size will do, a label that costs something is of use only to one that saves something."""
    useful, pairs, changed = search.walk, diagram.pairs, True
    for place in range(len(useful)):
        useful[place] = (search.scores[place] < 0) & (search.fixed[place] == 0)
    while changed:
        changed = False
        for i in range(len(pairs) - 1, -1, -1):
            changed |= useful[pairs[i, 0]] > useful[pairs[i, 1]]
            useful[pairs[i, 1]] |= useful[pairs[i, 0]]
    for place in range(len(useful)):
        search.fixed[place] = useful[place] - 1


@kernel
def _branch(diagram: Diagram, search: Search, table: Array, base: float, size: int, label: int) -> bool:
    """Depth first, with `label` in the set and then out of it. False if it ran out of branches."""
    fixed, state, path, depth = search.fixed, search.state[0], np.empty(len(search.fixed) + 2, np.intp), 1
    while state.branches < state.most_branches:
        state.branches += 1
        if label >= 0:
            depth += 1
            path[depth], fixed[label] = label, depth
        else:
            while depth > 1 and fixed[path[depth]] < 0:
                depth -= 1
            for place in range(len(fixed)):
                if abs(fixed[place]) >= max(depth, 2):
                    fixed[place] = 0
            if depth == 1:
                return True
            fixed[path[depth]] = -depth
        label = -1
        if _propagate(diagram, fixed, depth):
            label = _visit(diagram, search, table, base, size, np.intp(2 * _SWEEPS))[1]
    return False


@kernel
def _propagate(diagram: Diagram, fixed: Array, depth: int) -> bool:
    """Fix all that follows from the fixed labels. False if they contradict each other."""
    changed = True
    while changed:
        changed = False
        for i in range(len(diagram.pairs)):
            label, needed = diagram.pairs[i, 0], diagram.pairs[i, 1]
            if fixed[label] > 0 > fixed[needed]:
                return False
            if fixed[label] > 0 == fixed[needed]:
                fixed[needed], changed = depth, True
            elif fixed[label] == 0 > fixed[needed]:
                fixed[label], changed = -depth, True
        for group in range(len(diagram.starts) - 1 if depth > 1 else 0):
            members, count = range(diagram.starts[group], diagram.starts[group + 1]), 0
            for i in members:
                count += fixed[diagram.members[i]] > 0
            if count > 1:
                return False
            for i in members:
                if count and fixed[diagram.members[i]] == 0:
                    fixed[diagram.members[i]], changed = -depth, True
    return True


@kernel
def _visit(
    diagram: Diagram, search: Search, table: Array, base: float, size: int, sweeps: int
) -> tuple[float, int, float]:
    """The bound under the fixed labels, a label to branch on (-1 if nothing better is left), and the groups' tolls."""
    state = search.state[0]
    if sweeps:
        _improve_tolls(diagram, search, sweeps)
    tolls = _add_tolls(diagram, search, diagram.n_loose_pairs, diagram.n_loose_groups)
    _fill(diagram, search, table, size)
    if size > 0:
        below, above = (
            table[0, size + 1] - table[0, size],
            table[0, min(size + 2, table.shape[1] - 1)] - table[0, size + 1],
        )
        if abs(below + above) < np.inf:
            state.margin = (below + above) / 2
        elif abs(below) < np.inf:
            state.margin = below
    bound = base + _trace(diagram, search, table, size) - tolls
    if not bound < state.best - state.tie / 2:
        return bound, -1, tolls
    label, is_legal = _worst_rule(diagram, search)
    if is_legal:
        value = base
        for place in range(len(search.walk)):
            value += search.scores[place] if search.walk[place] else 0.0
        if value < state.best - state.tie / 2:
            state.best = value
            for place in range(len(search.walk)):
                search.best[place] = search.walk[place]
    return bound, label, tolls


@kernel
def _add_tolls(diagram: Diagram, search: Search, n_pairs: int, n_groups: int) -> float:
    """Those of the first pairs and groups. A set that has one label of each group pays the sum that is returned."""
    tolled, total = search.tolled, 0.0
    for place in range(len(tolled)):
        tolled[place] = np.inf if search.fixed[place] < 0 else search.scores[place]
    for i in range(n_pairs):
        tolled[diagram.pairs[i, 0]] += search.pair_tolls[i]
        tolled[diagram.pairs[i, 1]] -= search.pair_tolls[i]
    for group in range(n_groups):
        total += search.group_tolls[group]
        for i in range(diagram.starts[group], diagram.starts[group + 1]):
            tolled[diagram.members[i]] += search.group_tolls[group]
    return total


@kernel
def _improve_tolls(diagram: Diagram, search: Search, sweeps: int) -> None:
    """Each rule in turn takes the toll that is midway between those at which its labels would change.

    A pair so evens out its two scores, if the needed label has the higher. A group leaves one label below the margin.
    """
    pairs, fixed, tolled, tolls = diagram.pairs, search.fixed, search.tolled, search.pair_tolls
    live, n_live = np.empty(len(pairs), np.intp), 0
    for i in range(len(pairs)):
        is_live = (fixed[pairs[i, 0]] == 0) & (fixed[pairs[i, 1]] == 0)
        live[n_live], n_live, tolls[i] = i, n_live + is_live, tolls[i] * is_live
    _add_tolls(diagram, search, len(pairs), len(search.group_tolls))
    for _ in range(sweeps):
        for group in range(len(search.group_tolls)):
            members, first, second = range(diagram.starts[group], diagram.starts[group + 1]), np.inf, np.inf
            for i in members:
                score = tolled[diagram.members[i]]
                first, second = min(first, score), min(second, max(first, score))
            step = max(search.state[0].margin - (first + second) / 2, -search.group_tolls[group])
            if step != 0:
                search.group_tolls[group] += step
                for i in members:
                    tolled[diagram.members[i]] += step
        for n in range(n_live):
            i = live[n]
            step = max(_OVERSHOOT / 2 * (tolled[pairs[i, 1]] - tolled[pairs[i, 0]]), -tolls[i])
            tolls[i] += step
            tolled[pairs[i, 0]] += step
            tolled[pairs[i, 1]] -= step


@kernel
def _fill(diagram: Diagram, search: Search, table: Array, size: int) -> None:
    """`table[place, k + 1]` is the cheapest walk from there that takes k labels, or any number in the column 1."""
    end, width = len(table) - 1, table.shape[1] - 1
    table[end, :], table[end, 1] = np.inf, 0.0
    for place in range(end - 1, -1, -1):
        take, skip, score = diagram.take[place], diagram.skip[place], search.tolled[place]
        refusal = np.inf if search.fixed[place] > 0 else 0.0
        if size == _ANY_SIZE:
            table[place, 1] = min(table[take, 1] + score, table[skip, 1] + refusal)
        else:
            table[place, 0] = np.inf
            for k in range(width):
                table[place, k + 1] = min(table[take, k] + score, table[skip, k + 1] + refusal)


@kernel
def _trace(diagram: Diagram, search: Search, table: Array, size: int) -> float:
    """Mark the cheapest walk but the one that is left out, from which every other turns off somewhere."""
    step, end, turn = int(size != _ANY_SIZE), len(table) - 1, -1
    value = table[0, 1 + step * size]
    if search.state[0].left_out_size >= 0 and size in (_ANY_SIZE, search.state[0].left_out_size):
        place, column, paid, value = 0, 1 + step * size, 0.0, np.inf
        while place < end:
            taken, refusal = search.left_out[place], np.inf if search.fixed[place] > 0 else 0.0
            if taken:
                turned = paid + refusal + table[diagram.skip[place], column]
            else:
                turned = paid + search.tolled[place] + table[diagram.take[place], column - step]
            if turned < value:
                value, turn = turned, place
            paid += search.tolled[place] if taken else refusal
            place, column = diagram.take[place] if taken else diagram.skip[place], column - step * taken
    search.walk[:], place, column = 0, 0, 1 + step * size
    while place < end and value < np.inf:
        if place <= turn:
            is_taken = search.left_out[place] == (place < turn)
        else:
            is_taken = search.fixed[place] > 0 or table[place, column] < table[diagram.skip[place], column]
        search.walk[place] = is_taken
        place, column = diagram.take[place] if is_taken else diagram.skip[place], column - step * is_taken
    return value


@kernel
def _worst_rule(diagram: Diagram, search: Search) -> tuple[int, bool]:
    """A label of the dearest rule that the walk breaks, or else that earns it a toll, and whether it breaks none."""
    walk, label, worst = search.walk, -1, (False, 0.0)
    for i in range(diagram.n_loose_pairs):
        needing, needed = diagram.pairs[i, 0], diagram.pairs[i, 1]
        if walk[needing] != walk[needed] and (walk[needing] > 0, search.pair_tolls[i]) > worst:
            label, worst = needed, (walk[needing] > 0, search.pair_tolls[i])
    for group in range(diagram.n_loose_groups):
        count, cheapest = 0, diagram.members[diagram.starts[group]]
        for i in range(diagram.starts[group], diagram.starts[group + 1]):
            count += walk[diagram.members[i]]
            if search.tolled[diagram.members[i]] < search.tolled[cheapest]:
                cheapest = diagram.members[i]
        if count != 1 and (count > 1, search.group_tolls[group]) > worst:
            label, worst = cheapest, (count > 1, search.group_tolls[group])
    return label, not worst[0]
