"""Rules on column numbers: which sets they allow, and the cheapest allowed set of a size."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from labelcost.arrays import Array, Matrix
from labelcost.errors import InputError

_MOST_CHOICES = 4096  # A group of linked labels with more legal subsets than this goes to the integer solver.


@dataclass(frozen=True, eq=False)
class LegalSets:
    fewest: int
    most: int
    never: Array  # (K,) mask
    alone: Array  # (K,) mask
    exclusive: tuple[Array, ...]  # At most one label of each.
    implies: Array  # (m, 2): the first label needs the second.
    banned: Array | None = None  # (n, K) mask

    @property
    def n_labels(self) -> int:
        return len(self.never)

    @property
    def n_rows(self) -> int | None:
        return None if self.banned is None else len(self.banned)

    @cached_property
    def links_labels(self) -> bool:
        return bool(self.alone.any() or self.exclusive or len(self.implies))

    @cached_property
    def allows_all(self) -> bool:
        bounded = self.fewest > 0 or self.most < self.n_labels
        return not (bounded or self.links_labels or self.never.any() or self.banned is not None)

    def barred(self, rows: slice) -> Array:
        """The labels that these rows may not get, (n, K)."""
        if self.banned is None:
            return np.tile(self.never, (rows.stop - rows.start, 1))
        return self.banned[rows] | self.never

    def allows(self, sets: Array, barred: Array | None = None) -> Array:
        on = sets.astype(bool)
        sizes = on.sum(axis=1)
        legal = (sizes >= self.fewest) & (sizes <= self.most)
        legal &= ~(on & (self.never if barred is None else barred)).any(axis=1)
        if self.links_labels:
            legal &= (sizes <= 1) | ~on[:, self.alone].any(axis=1)
            legal &= (on[:, self.implies[:, 0]] <= on[:, self.implies[:, 1]]).all(axis=1)
            for group in self.exclusive:
                legal &= on[:, group].sum(axis=1) <= 1
        return legal

    def drops(self, other: "LegalSets") -> list[str]:
        """The names of the rules of `other` that these do not repeat, or make stricter."""
        groups = [set(group.tolist()) for group in self.exclusive]
        lost = {
            "at_least": self.fewest < other.fewest,
            "at_most": self.most > other.most,
            "never": (other.never & ~self.never).any(),
            "alone": (other.alone & ~self.alone).any(),
            "never_together": any(all(set(old.tolist()) - group for group in groups) for old in other.exclusive),
            "implies": set(map(tuple, other.implies.tolist())) - set(map(tuple, self.implies.tolist())),
        }
        return [rule for rule, is_lost in lost.items() if is_lost]

    def any_exists(self) -> bool:
        # The smallest legal set may be far above `fewest`, but seldom is.
        free = np.zeros(self.n_labels)
        return any(self.cheapest(free, size, self.never) is not None for size in range(self.fewest, self.most + 1))

    def none_for_row(self, row: int) -> InputError:
        return InputError(f"no label set satisfies the rules in row {row}: too many of its labels are banned.")

    def cheapest(self, prices: Array, size: int, barred: Array) -> Array | None:
        """The legal set of `size` labels, none of them barred, with the least sum of `prices`."""
        if size > 1:
            barred = barred | self.alone
        if size > self.n_labels - barred.sum():
            return None
        chosen = np.zeros(self.n_labels, dtype=np.int8)
        chosen[np.argsort(np.where(barred, np.inf, prices), kind="stable")[:size]] = 1
        if not self.links_labels or self.allows(chosen[None], barred)[0]:
            return chosen
        if self._groups is None:
            return self._by_integer_programme(prices, size, barred)
        return self._by_groups(self._groups, prices, size, barred)

    def _by_groups(self, groups: list[tuple[Array, Array]], prices: Array, size: int, barred: Array) -> Array | None:
        """A knapsack: `best[m]` is the least price of m labels from the unlinked ones and the groups so far."""
        unlinked = np.flatnonzero(~barred & ~self._linked)
        unlinked = unlinked[np.argsort(prices[unlinked], kind="stable")[:size]]
        best = np.full(size + 1, np.inf)
        best[: len(unlinked) + 1] = np.concatenate([[0], np.cumsum(prices[unlinked])])
        picks = []
        for labels, subsets in groups:
            price = np.where(subsets @ barred[labels], np.inf, subsets @ prices[labels])
            before = np.arange(size + 1)[:, None] - subsets.sum(axis=1)
            totals = np.where(before >= 0, best[np.maximum(before, 0)] + price, np.inf)
            picks.append(totals.argmin(axis=1))
            best = totals.min(axis=1)
        if np.isinf(best[size]):
            return None
        chosen = np.zeros(self.n_labels, dtype=np.int8)
        for (labels, subsets), pick in zip(reversed(groups), reversed(picks), strict=True):
            chosen[labels] = subsets[pick[size]]
            size -= int(chosen[labels].sum())
        chosen[unlinked[:size]] = 1
        return chosen

    def _by_integer_programme(self, prices: Array, size: int, barred: Array) -> Array | None:
        from scipy.optimize import Bounds, LinearConstraint, milp

        matrix, upper = self._constraints
        solution = milp(
            prices * (1e6 / max(np.abs(prices).max(), 1e-300)),  # The solver's tolerances are absolute.
            integrality=np.ones(self.n_labels),
            bounds=Bounds(0, (~barred).astype(float)),
            constraints=[LinearConstraint(matrix, ub=upper), LinearConstraint(np.ones(self.n_labels), size, size)],
            options={"mip_rel_gap": 0},
        )
        return None if solution.x is None else np.round(solution.x).astype(np.int8)

    @cached_property
    def _constraints(self) -> tuple[Matrix, Array]:
        """`matrix @ labels <= upper` states the exclusions and the implications."""
        matrix = sparse.lil_matrix((len(self.exclusive) + len(self.implies), self.n_labels))
        for row, group in enumerate(self.exclusive):
            matrix[row, group] = 1
        for row, (label, needed) in enumerate(self.implies, len(self.exclusive)):
            matrix[row, label] += 1
            matrix[row, needed] -= 1
        return matrix.tocsr(), (np.arange(matrix.shape[0]) < len(self.exclusive)).astype(float)

    @cached_property
    def _linked(self) -> Array:
        return self._constraints[0].getnnz(axis=0) > 0

    @cached_property
    def _groups(self) -> list[tuple[Array, Array]] | None:
        """Each connected group of labels with its legal subsets, or None if one has too many."""
        from scipy.sparse.csgraph import connected_components

        matrix, upper = self._constraints
        _, component = connected_components(abs(matrix).T @ abs(matrix), directed=False)
        groups = []
        for number in np.unique(component[self._linked]):
            labels = np.flatnonzero(component == number)
            subsets = _subsets_within(matrix[:, labels], upper)
            if subsets is None:
                return None
            groups.append((labels, subsets))
        return groups


def _subsets_within(matrix: Matrix, upper: Array) -> Array | None:
    used = matrix.getnnz(axis=1) > 0
    if matrix.shape[1] > 64:
        return None
    rows, upper = matrix[used].toarray(), upper[used]
    subsets = np.zeros((1, 0), dtype=bool)
    for count in range(1, rows.shape[1] + 1):
        subsets = np.vstack([np.column_stack([subsets, np.full(len(subsets), bit)]) for bit in (False, True)])
        relief = np.minimum(rows[:, count:], 0).sum(axis=1)  # A needed label may yet come.
        subsets = subsets[(subsets @ rows[:, :count].T + relief <= upper).all(axis=1)]
        if len(subsets) > _MOST_CHOICES:
            return None
    return subsets
