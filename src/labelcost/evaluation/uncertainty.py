"""How far a mean cost, and a model's probabilities, can be trusted."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import stdtrit

from labelcost.core.arrays import Array, Matrix, rows_of_entries
from labelcost.costs import AveragedF1, Cost
from labelcost.labels.labels import Labels
from labelcost.labels.sets import as_sparse, row_sums
from labelcost.parallel.threads import row_chunks
from labelcost.tuning.rates import effective_count

_N_BINS = 10
_ROUNDING_ERROR = 1e-12
_COSTS_UP_TO_ONE = ("f1", "jaccard", "micro_f1", "macro_f1", "hamming", "zero_one")


class Jackknife(NamedTuple):
    """An `estimate`, the `shifts` by which it falls when each group is left out in turn, and those groups' `weights`.

    For few or unequal groups, the jackknife covers better than the bootstrap does. It also draws no random numbers.
    """

    estimate: float
    shifts: Array
    weights: Array

    def minus(self, other: "Jackknife") -> "Jackknife":
        """The paired difference from another estimate on the same groups."""
        return Jackknife(self.estimate - other.estimate, self.shifts - other.shifts, self.weights)

    @property
    def skew(self) -> float:
        """The shifts' third moment over their second. If one costly row stands out, this is about its shift."""
        squares = np.square(self.shifts)
        return float(squares @ self.shifts / squares.sum()) if squares.any() else 0.0

    def interval(self, other_skew: float = 0.0) -> list[float] | None:
        """Student's 95% interval, lengthened on the side of the skew, and on that of any `other_skew`.

        One group shows nothing of how groups differ, and gives no interval.
        """
        n_groups = len(self.shifts)
        if n_groups < 2:
            return None
        quantile = stdtrit(max(effective_count(self.weights) - 1, 1), 0.975)
        margin = quantile * np.sqrt(np.square(self.shifts).sum() * (n_groups - 1) / n_groups)
        # A sample with too few costly rows has too low a mean and too low a variance together. So, as in Wilson's
        # interval for a rate, each end is judged by the variance that would hold if it were the truth.
        skews = (0.0, self.skew, other_skew)
        down = -(quantile**2) * min(skews) / 2
        up = quantile**2 * max(skews) / 2
        return [float(self.estimate - down - np.hypot(down, margin)), float(self.estimate + up + np.hypot(up, margin))]


@dataclass(frozen=True, eq=False)
class MeanCost:
    """The cost of some answers, in a form that gives it quickly for any of their rows.

    Every cost is a mean of ratios: in each column, the weighted sum of the `amounts` over that of the `sizes`. The two
    are CSR with the same entries. Only macro F1 has more than one column. Rows with equal `groups` are not independent.
    """

    amounts: Matrix
    sizes: Matrix
    weights: Array
    groups: Array
    highest: float
    has_fixed_prices: bool

    @classmethod
    def of(
        cls,
        cost: Cost,
        truth: Labels,
        predicted: Matrix,
        weights: Array | None = None,
        savings: Array | None = None,
        groups: Array | None = None,
    ) -> Self:
        """The `savings` are taken off each row's cost."""
        n_rows = len(truth)
        if not isinstance(cost, AveragedF1):
            sizes = as_sparse(np.ones((n_rows, 1)))
            amounts = cost.row_costs(truth, predicted) - (0 if savings is None else savings)
        else:
            # One minus F1 is the number of mistakes over the number of true and of given labels.
            predicted = as_sparse(truth.where_known(predicted))
            sizes = truth.true + predicted
            amounts = sizes.data == 1
            if cost.name == "micro_f1":
                sizes = sparse.csr_matrix(row_sums(sizes)[:, None])
                amounts = row_sums(truth.true != predicted)[rows_of_entries(sizes)]
        return cls(
            sparse.csr_matrix((amounts.astype(np.float64), sizes.indices, sizes.indptr), sizes.shape),
            sizes,
            cost.scored_rows(truth) * (1.0 if weights is None else weights),
            np.arange(n_rows) if groups is None else groups,
            highest=1.0 if str(cost).lower() in _COSTS_UP_TO_ONE and savings is None else np.inf,
            has_fixed_prices=not cost.varies_by_row,
        )

    def jackknife(self, rows: Array | None = None) -> Jackknife:
        """Of these rows, or of all. At least one must have weight."""
        rows = np.flatnonzero(self.weights) if rows is None else rows[self.weights[rows] > 0]
        group_of_row = np.unique(self.groups[rows], return_inverse=True)[1]
        group_weights = np.bincount(group_of_row, self.weights[rows])
        sizes = self.sizes[rows]
        if not sizes.nnz:
            return Jackknife(0.0, np.zeros(len(group_weights)), group_weights)

        # A cell is one column of one group.
        entry_rows = rows_of_entries(sizes)
        cells, cell_of_entry = np.unique(group_of_row[entry_rows] * sizes.shape[1] + sizes.indices, return_inverse=True)
        group, column = np.divmod(cells, sizes.shape[1])
        column = np.unique(column, return_inverse=True)[1]
        entry_weights = self.weights[rows][entry_rows]
        amount = np.bincount(cell_of_entry, entry_weights * self.amounts[rows].data)
        size = np.bincount(cell_of_entry, entry_weights * sizes.data)
        total_amount = np.bincount(column, amount)
        total_size = np.bincount(column, size)
        ratios = total_amount / total_size

        # Without its only group, a column has no ratio and leaves the mean.
        is_only_group = np.bincount(column)[column] == 1
        other_size = np.where(is_only_group, np.inf, total_size[column] - size)
        ratio_changes = (total_amount[column] - amount) / other_size - ratios[column]
        sums_without = ratios.sum() + np.bincount(group, ratio_changes, len(group_weights))
        n_columns_without = len(ratios) - np.bincount(group, is_only_group, len(group_weights))
        shifts = ratios.mean() - sums_without / np.maximum(n_columns_without, 1)
        shifts[np.abs(shifts) < _ROUNDING_ERROR * np.abs(ratios).max()] = 0
        return Jackknife(float(ratios.mean()), shifts, group_weights)

    def interval(self, rows: Array | None = None) -> list[float] | None:
        """The 95% interval of the cost of these rows, or of all. Rows that all cost the same have none."""
        jackknife = self.jackknife(rows)
        other_skew = 0.0
        if rows is not None and self.has_fixed_prices:
            # A small segment may by chance have none of the costly mistakes that the whole table shows.
            other_skew = self._skew_by_weight / jackknife.weights.sum()
        ends = jackknife.interval(other_skew)
        if ends is None:
            return None
        low = max(ends[0], self._lowest)
        high = min(ends[1], self.highest)
        return [low, high] if low < high else None

    @cached_property
    def _lowest(self) -> float:
        return -np.inf if (self.amounts.data < 0).any() else 0.0

    @cached_property
    def _skew_by_weight(self) -> float:
        """The whole table's skew by single rows, as it would be in a segment whose weights add up to 1."""
        by_row = replace(self, groups=np.arange(len(self.weights))).jackknife()
        return float(by_row.skew * by_row.weights.sum())


@dataclass(frozen=True)
class Calibration:
    """A reliability curve. Each bin in use has its mean probability, its share of true cells and its weight."""

    stated: Array
    observed: Array
    counts: Array

    @classmethod
    def measure(cls, truth: Labels, probabilities: Matrix, weights: Array | None = None) -> "Calibration":
        """Over the known cells. Of sparse `probabilities`, only the stored entries count."""
        is_sparse = sparse.issparse(probabilities)
        sums = np.zeros((3, _N_BINS))
        for chunk in row_chunks(len(truth), 4096 if is_sparse else 2**20 // truth.n_labels):
            some = truth.take(chunk)
            stated = probabilities[chunk]
            if is_sparse:
                rows, labels = some.where_known(stated).nonzero()
            else:
                rows, labels = some.known().nonzero()
            if not len(rows):
                continue
            true = np.ravel(some.true_like(stated)[rows, labels])
            stated = np.ravel(stated[rows, labels])
            bins = np.minimum((stated * _N_BINS).astype(np.intp), _N_BINS - 1)
            cell_weights = np.ones(len(rows)) if weights is None else weights[chunk][rows]
            sums += [np.bincount(bins, cell_weights * values, _N_BINS) for values in (stated, true, 1.0)]
        stated_sums, true_sums, counts = sums[:, sums[2] > 0]
        return cls(stated_sums / counts, true_sums / counts, counts)

    @property
    def error(self) -> float:
        """The expected calibration error: the mean gap between what was stated and what came true."""
        return float(np.average(abs(self.stated - self.observed), weights=self.counts))
