"""The rules that link labels, laid out for the search in `branching`.

Each label hangs from one of those that it implies, which makes a forest. A walk through it in depth-first order takes
a label or skips its whole subtree, so every walk keeps those implications. Siblings that exclude each other stand side
by side, and leaving the subtree of one leads past the others. The rules that walks may still break are *loose*.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from labelcost.arrays import Array
from labelcost.costs import LegalSets


class Diagram(NamedTuple):
    """Labels go by their place in the walk, which ends at place K. The loose pairs and groups come first."""

    columns: Array  # (K,) the label at each place
    take: Array  # (K,) the next place if this label is taken
    skip: Array  # (K,) and if it is not
    pairs: Array  # (m, 2): the first needs the second.
    n_loose_pairs: int
    starts: Array  # Group g is members[starts[g] : starts[g + 1]].
    members: Array
    n_loose_groups: int


@lru_cache(maxsize=4)
def diagram_of(legal: LegalSets) -> Diagram:
    n_labels, pairs = legal.n_labels, legal.implies[legal.implies[:, 0] != legal.implies[:, 1]]
    parents = _deepest_parents(n_labels, pairs.tolist())
    groups = sorted((group.tolist() for group in legal.exclusive if len(group) > 1), key=len, reverse=True)
    runs, run_of = _runs(parents, groups)
    columns, take, skip = _walk(runs, n_labels)
    place = np.argsort(columns)

    in_forest = np.array(parents)[pairs[:, 0]] == pairs[:, 1]
    pairs = place[pairs]
    loose = [group for group in groups if len({run_of[label] for label in group}) > 1]
    groups = loose + [group for group in groups if len({run_of[label] for label in group}) == 1]
    return Diagram(
        columns,
        take,
        skip,
        pairs[np.lexsort((-pairs[:, 0], in_forest))],
        int((~in_forest).sum()),
        np.cumsum([0, *map(len, groups)], dtype=np.intp),
        place[[label for group in groups for label in group]],
        len(loose),
    )


def _deepest_parents(n_labels: int, pairs: list[list[int]]) -> list[int]:
    """For each label the deepest one that it needs, or K if there is none. A circle is cut where it closes."""
    needs: list[list[int]] = [[] for _ in range(n_labels)]
    for label, needed in pairs:
        needs[label].append(needed)
    parents, depths = [n_labels] * n_labels, [-1] * n_labels + [0]  # A depth is -1 until met, and 0 until known.
    waiting = list(range(n_labels))
    while waiting:
        label = waiting[-1]
        if depths[label] < 0:
            depths[label] = 0
            waiting += [needed for needed in needs[label] if depths[needed] < 0]
        elif depths[waiting.pop()] == 0:
            parents[label] = max([n_labels, *needs[label]], key=depths.__getitem__)
            depths[label] = depths[parents[label]] + 1
    return parents


def _runs(parents: list[int], groups: list[list[int]]) -> tuple[list[list[list[int]]], list[int]]:
    """Each label's children, in runs of which at most one is taken, and the first label of each label's run."""
    run_of, is_free = list(range(len(parents))), [True] * len(parents)
    for group in groups:
        siblings: dict[int, list[int]] = {}
        for label in group:
            if is_free[label]:
                siblings.setdefault(parents[label], []).append(label)
        for run in siblings.values():
            for label in run:
                run_of[label], is_free[label] = run[0], len(run) == 1
    by_first: dict[int, list[int]] = {}
    for label, first in enumerate(run_of):
        by_first.setdefault(first, []).append(label)
    runs: list[list[list[int]]] = [[] for _ in range(len(parents) + 1)]
    for first, run in by_first.items():
        runs[parents[first]].append(run)
    return runs, run_of


def _walk(runs: list[list[list[int]]], n_labels: int) -> tuple[Array, Array, Array]:
    order, take, skip = [], [n_labels] * (n_labels + 1), [n_labels] * n_labels
    waiting = [n_labels]
    while waiting:
        order.append(parent := waiting.pop())
        for run in reversed(runs[parent]):  # `take[parent]` is where the walk goes on after this run.
            after = take[parent]
            for label in reversed(run):
                take[label], skip[label], take[parent] = after, take[parent], label
                waiting.append(label)
    columns = np.array(order[1:], dtype=np.intp)
    place = np.append(np.argsort(columns), n_labels)
    return columns, place[take][columns], place[skip][columns]
