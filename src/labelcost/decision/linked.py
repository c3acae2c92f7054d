"""The cheapest sets under the rules that link labels, and the next cheapest, when each label adds a score."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from labelcost.arrays import Array
from labelcost.costs import LegalSets
from labelcost.decision.branching import Rows, new_search, search_any_size, search_each_size
from labelcost.decision.diagram import diagram_of
from labelcost.decision.distributions import JOINT_CELLS, Distribution
from labelcost.threads import row_chunks, stop_if_cancelled

_MOST_BRANCHES = 2000  # For one row. They take about as long as the integer solver, which then takes over.


class Terms(NamedTuple):
    """A set of size k costs `base[row, k]`, and for each label `added[row]` plus `b[k] @ distribution.joint(row)`."""

    base: Array  # (n, K + 1), infinite at illegal sizes
    added: Array  # (n, K), infinite for barred labels
    floor: Array  # (n, K + 1): no set of size k costs less.
    hits: tuple[Distribution, Array] | None = None  # The distribution, and b.
    line: Array | None = None  # (n, 2): `base` at size 0 and its slope, if it is straight and there are no `hits`.


def cheapest_legal(
    legal: LegalSets, terms: Terms, rows: Array, guesses: Array, least: Array, other: bool = False
) -> tuple[Array, Array]:
    """The cheapest legal sets of these `rows` and their costs, which are infinite where there is none.

    `guesses` (n, K) are likely to be near them, and no set costs less than `least` (n,). With `other`, the guesses are
    legal, and are left out.
    """
    labels, values = np.zeros((len(rows), legal.n_labels), np.int8), np.full(len(rows), np.inf)
    depth = 1 if terms.hits is None else terms.hits[0].sizes.shape[1]
    for part in row_chunks(len(rows), JOINT_CELLS // (depth * legal.n_labels)):
        stop_if_cancelled()
        some = rows[part]
        if terms.hits is None:
            hits = np.zeros((len(some), 0, legal.n_labels)), np.zeros((len(some), 0)), np.zeros((legal.n_labels + 1, 0))
        else:
            hits = terms.hits[0].joint(some), terms.hits[0].sizes[some], terms.hits[1]
        given = terms.base[some], terms.added[some], *hits, guesses[some], least[some], other
        _solve(
            legal,
            Rows(*given, terms.floor[some], labels[part], values[part]),
            None if terms.line is None else terms.line[some],
        )
    return labels, values


def cheapest_of_sizes(legal: LegalSets, scores: Array, sizes: Array) -> Array:
    """For each of the `sizes` that a legal set has, the one with the least sum of `scores`, infinite if barred."""
    order = np.argsort(scores, kind="stable")
    sizes = sizes[sizes <= np.isfinite(scores).sum()]
    sets = (np.argsort(order) < sizes[:, None]).astype(np.int8)
    broken = np.flatnonzero(~legal.allows(sets))
    base = np.where(np.arange(len(scores) + 1) == sizes[:, None], 0, np.inf)
    least = np.append(0, np.cumsum(scores[order]))[sizes]
    terms = Terms(base, np.broadcast_to(scores, sets.shape), base + least[:, None])
    sets[broken], least[broken] = cheapest_legal(legal, terms, broken, sets, least)
    return sets[np.isfinite(least)]


def _solve(legal: LegalSets, rows: Rows, line: Array | None) -> None:
    if legal.alone.any():
        _take_single(legal, rows)
        rows.added[:, legal.alone] = np.inf
    waiting = np.arange(len(rows.values))
    if line is not None:  # Bounds on the size are left out at first, where they seem not to bind.
        sizes = rows.guesses.sum(axis=1)
        inside = ((sizes > legal.fewest) | (legal.fewest == 0)) & (
            (sizes < legal.most) | (legal.most == legal.n_labels)
        )
        free = rows._replace(labels=rows.labels.copy(), values=rows.values.copy())
        for row in _unfinished(search_any_size, legal, free, np.flatnonzero(inside), line):
            _by_solver(legal, free, row, line[row, 0], rows.added[row] + line[row, 1], 0, legal.n_labels)
        sizes = free.labels.sum(axis=1)
        inside &= (sizes >= legal.fewest) & (sizes <= legal.most)
        rows.labels[inside], rows.values[inside], waiting = free.labels[inside], free.values[inside], waiting[~inside]
    for row in _unfinished(search_each_size, legal, rows, waiting):
        for size in np.argsort(rows.bounds[row], kind="stable").tolist():
            if rows.bounds[row, size] < rows.values[row]:
                scores = rows.added[row] + rows.b[size, : rows.joint.shape[1]] @ rows.joint[row]
                _by_solver(legal, rows, row, rows.base[row, size], scores, size, size)


def _unfinished(kernel: Callable[..., None], legal: LegalSets, rows: Rows, waiting: Array, *more: Array) -> list[int]:
    """Search the `waiting` rows, and give those that ran out of branches."""
    finished = np.ones(len(waiting), dtype=bool)
    if len(waiting):
        diagram = diagram_of(legal)
        kernel(diagram, new_search(diagram, _MOST_BRANCHES), rows, waiting, finished, *more)
    return waiting[~finished].tolist()


def _take_single(legal: LegalSets, rows: Rows) -> None:
    """Start from the cheapest of the labels that come only alone."""
    singles = np.flatnonzero(legal.alone & (np.diff(legal.needs.indptr) == 0))
    values = rows.base[:, 1:2] + rows.added[:, singles] + rows.b[1, : rows.joint.shape[1]] @ rows.joint[:, :, singles]
    if rows.other:
        values[rows.guesses[:, singles] == 1] = np.inf
    if len(singles):
        rows.values[:] = values.min(axis=1)
        rows.labels[np.arange(len(values)), singles[values.argmin(axis=1)]] = 1


def _by_solver(legal: LegalSets, rows: Rows, row: int, base: float, scores: Array, fewest: int, most: int) -> None:
    stop_if_cancelled()
    labels = legal.cheapest(scores, np.isinf(scores), fewest, most, rows.guesses[row] if rows.other else None)
    if labels is not None and (value := base + scores[labels == 1].sum()) < rows.values[row]:
        rows.labels[row], rows.values[row] = labels, value
