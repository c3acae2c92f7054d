"""Choosing one option for each row, so that the total cost is least and the total usage of each resource is limited.

This is a multiple-choice knapsack problem with several resources, and far too many options to list. It is solved by
column generation (Dantzig and Wolfe 1960). Each resource gets a Lagrange multiplier, which is a price for using it. At
fixed multipliers the rows are independent, and a `Pricing` finds each row's cheapest option. Those options join a pool,
and a linear programme over the pool gives the next multipliers. Any multipliers give a lower bound on the best total.

The linear programme leaves only a few rows between two options, and a small integer programme settles those.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np
from scipy import sparse

from labelcost.core.arrays import Array, Matrix
from labelcost.decision.result import Decision, concatenate, take_rows
from labelcost.parallel.threads import stop_if_cancelled

# With more rows than this, the first multipliers come from a sample of one row in `_SAMPLING_STEP`.
_FEW_ROWS = 2000
_SAMPLING_STEP = 10
_BRACKET = 1.15  # The pool starts with the options at the sample's multipliers times and divided by this.
_LONGEST_STEP = 1.07  # The factor by which a multiplier may move while the linear programme looks for its options.
_MOST_ROUNDS = 500
# With many rows a round is slow, so the search ends when it could gain less than this share of the total.
_GOOD_ENOUGH = 2e-4
_MANY_ROWS = 20_000
# A programme sees only the options that are nearest to being the cheapest. So many at first.
_FIRST_LINEAR_OPTIONS = 2000
_FIRST_INTEGER_OPTIONS = 60
_MOST_OPTIONS_FOR_A_PROOF = 2000
_MOST_NODES = 2000  # Of the integer solver's search. A limit in seconds would make the answer depend on the machine.
# These heuristics only slow such small programmes, and in HiGHS 1.12 they print to standard output, among the answers.
_NO_SUB_PROBLEMS = {f"mip_heuristic_run_{name}": False for name in ("rins", "rens", "root_reduced_cost")}
# The linear programme may exceed a limit, at a penalty of so many times the largest cost for each typical usage.
_PENALTIES = (1e2, 1e6, 1e10)
# The limits get this much slack, so that a multiplier is the worth of one more unit, and not that of the last one.
_SLACK = 1e-4
_TOLERANCE = 1e-6  # HiGHS's own, in the units of the scaled programme.
_ROUNDING = 1e-12  # A sum may be over its limit by this share, since 0.1 + 0.2 is more than 0.3 in floating point.


@dataclass(frozen=True, eq=False)
class Options:
    """Each option is one of the `answers` for one of the `rows`. It has a cost, and a row in `usage`, which is CSR."""

    rows: Array
    costs: Array
    usage: Matrix
    answers: Decision

    def __len__(self) -> int:
        return len(self.rows)

    @classmethod
    def concatenate(cls, parts: Sequence["Options"]) -> "Options":
        parts = [part for part in parts if len(part)] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        return cls(
            np.concatenate([part.rows for part in parts]),
            np.concatenate([part.costs for part in parts]),
            sparse.vstack([part.usage for part in parts], format="csr"),
            concatenate([part.answers for part in parts]),
        )

    def take(self, options: Array) -> "Options":
        return Options(self.rows[options], self.costs[options], self.usage[options], take_rows(self.answers, options))

    def charged_costs(self, multipliers: Array) -> Array:
        return np.asarray(self.costs + self.usage @ multipliers)

    def total_usage(self, options: Array) -> Array:
        return np.asarray(np.bincount(options, minlength=len(self)) @ self.usage)


class Pricing(Protocol):
    """Finds options for some rows, which it numbers from 0. Their costs are charged for their usage."""

    @property
    def start(self) -> Options:
        """Each row's cheapest option when usage is free."""

    @property
    def largest_cost(self) -> float:
        """About the most that one row's cost can change."""

    def take(self, rows: Array) -> Self: ...

    def cheaper(self, multipliers: Array, bounds: Array) -> Options:
        """For each row, its cheapest option, if that costs less than its bound."""

    def all_cheaper(self, multipliers: Array, bounds: Array, width: float) -> Options | None:
        """Every useful option that costs less than its row's bound, or None if they are too many to find.

        No option costs less than its bound minus the `width`.
        """


class Solution(NamedTuple):
    """The option that is `chosen` for each row, in order. No choice has a total that is lower by more than `gap`."""

    chosen: Options
    multipliers: Array
    gap: float


class Infeasible(Exception):
    """No choice was found that keeps within the limits of these `resources`."""

    def __init__(self, resources: Array) -> None:
        super().__init__(resources)
        self.resources = resources


def exceeds(usage: Array, limits: Array) -> Array:
    return np.asarray(usage > limits * (1 + _ROUNDING))


def solve(pricing: Pricing, limits: Array) -> Solution:
    search = _Search(pricing, limits)
    for penalty in _PENALTIES:
        relaxed = search.relax(penalty)
        if not relaxed.overflows.any():
            break
    else:
        raise Infeasible(np.flatnonzero(relaxed.overflows))
    return search.settle(relaxed)


class _Relaxed(NamedTuple):
    """A solution of the linear programme. `rounded` has each row's option with the largest share.

    The rows of the options that are `fractional` are split between several. `value` includes the penalties of the
    resources that it `overflows`.
    """

    multipliers: Array
    value: float
    rounded: Array
    fractional: Array
    overflows: Array


class _Programme(NamedTuple):
    """Minimise `costs @ x` where `matrix @ x <= bounds`. Each x replaces its row's present option with another."""

    costs: Array
    matrix: Matrix
    bounds: Array
    cost_unit: float


class _Search:
    def __init__(self, pricing: Pricing, limits: Array, is_sample: bool = False) -> None:
        self._pricing = pricing
        self._limits = limits
        self._pool = pricing.start
        self._n_rows = len(self._pool)
        self._may_end_early = is_sample or self._n_rows > _MANY_ROWS
        self._scale = max(pricing.largest_cost, float(np.abs(self._pool.costs).max())) or 1.0
        self._usage_units = _typical_usage(self._pool.usage, limits)
        # The multipliers round which the linear programme looks for options.
        self._centre = np.zeros(len(limits))
        if self._n_rows > _FEW_ROWS:
            self._start_from_a_sample()

    def relax(self, penalty: float) -> _Relaxed:
        """Solve the linear relaxation. Afterwards the pool has each row's cheapest option at its multipliers."""
        for _ in range(_MOST_ROUNDS):
            stop_if_cancelled()
            relaxed = self._solve_linear(penalty * self._scale)
            self._centre = np.where(relaxed.overflows, self._centre, relaxed.multipliers)
            if not self._add_cheapest(relaxed.multipliers):
                break
            if self._may_end_early and not relaxed.overflows.any():
                possible_gain = relaxed.value - self._lower_bound(relaxed.multipliers, self._slack_limits)
                if possible_gain <= _GOOD_ENOUGH * abs(relaxed.value):
                    break
        return relaxed

    def settle(self, relaxed: _Relaxed) -> Solution:
        """Give each row one whole option, and prove that choice to be the best if that is quick."""
        multipliers = relaxed.multipliers
        bound = self._lower_bound(multipliers, self._limits)
        tolerance = 1e-9 * abs(bound - self._pricing.start.costs.sum()) + 1e-12 * abs(bound)

        def gap(choice: Array | None) -> float:
            return np.inf if choice is None else max(float(self._pool.costs[choice].sum()) - bound, 0.0)

        choice: Array | None = relaxed.rounded
        if exceeds(self._pool.total_usage(relaxed.rounded), self._limits).any():
            choice = None
        if gap(choice) > tolerance:
            choice = min(choice, self._repair(relaxed), key=gap)
        if gap(choice) > tolerance:
            # A better choice can use only options that are within the gap of their rows' cheapest.
            width = min(gap(choice), _PENALTIES[0] * self._scale)
            best, is_proven = self._best_within(width, multipliers, relaxed.rounded if choice is None else choice)
            choice = min(choice, best, key=gap)
            if is_proven and choice is not None:
                return Solution(self._pool.take(choice), multipliers, 0.0)
        if choice is None:
            is_binding = exceeds(self._pool.total_usage(relaxed.rounded), self._limits) | (multipliers > 0)
            raise Infeasible(np.flatnonzero(is_binding))
        return Solution(self._pool.take(choice), multipliers, gap(choice) if gap(choice) > tolerance else 0.0)

    # The pool.

    def _start_from_a_sample(self) -> None:
        sample = np.sort(np.random.RandomState(0).permutation(self._n_rows)[::_SAMPLING_STEP])
        search = _Search(self._pricing.take(sample), self._limits * len(sample) / self._n_rows, is_sample=True)
        search.relax(_PENALTIES[0])
        self._centre = search._centre
        self._add_cheapest(self._centre * _BRACKET)
        self._add_cheapest(self._centre / _BRACKET)

    def _add_cheapest(self, multipliers: Array) -> int:
        """Add the options that beat the pool at these multipliers, and say how many there are."""
        least = self._least_by_row(self._pool.charged_costs(multipliers))
        found = self._pricing.cheaper(multipliers, least - 1e-11 * np.abs(least) - 1e-14 * self._scale)
        self._pool = Options.concatenate([self._pool, found])
        return len(found)

    def _least_by_row(self, costs: Array) -> Array:
        least = np.full(self._n_rows, np.inf)
        np.minimum.at(least, self._pool.rows, costs)
        return least

    def _excess_costs(self, multipliers: Array) -> Array:
        """How much more each option costs at these multipliers than the cheapest of its row."""
        costs = self._pool.charged_costs(multipliers)
        return np.asarray(costs - self._least_by_row(costs)[self._pool.rows])

    def _lower_bound(self, multipliers: Array, limits: Array) -> float:
        """No choice from the pool costs less. Nor does any at all, if the pool has the cheapest at the multipliers."""
        return float(self._least_by_row(self._pool.charged_costs(multipliers)).sum() - multipliers @ limits)

    @property
    def _slack_limits(self) -> Array:
        return np.asarray(self._limits + _SLACK * self._usage_units)

    # The linear and the integer programme.

    def _solve_linear(self, penalty: float) -> _Relaxed:
        """Sifting: the programme sees more and more of the pool, until the rest of it could not improve the answer."""
        from scipy.optimize import linprog

        pool = self._pool
        n_resources = len(self._limits)
        centre = self._centre
        size = _FIRST_LINEAR_OPTIONS
        while True:
            excess = self._excess_costs(centre)
            cheapest = np.flatnonzero(excess == 0)[::-1]
            present = np.empty(self._n_rows, np.intp)
            present[pool.rows[cheapest]] = cheapest
            others = _nearest_others(excess, present, size)
            programme = self._programme(present, others, self._slack_limits, 1e-10 * penalty)
            overflow = -sparse.eye(programme.matrix.shape[0], n_resources)
            result = linprog(
                np.append(programme.costs, np.full(n_resources, penalty / programme.cost_unit)),
                A_ub=sparse.hstack([programme.matrix, overflow]),
                b_ub=programme.bounds,
                bounds=np.column_stack(
                    [np.zeros(len(others) + n_resources), np.append(np.ones(len(others)), [np.inf] * n_resources)]
                ),
                method="highs-ds",
                options={"presolve": False},
            )
            assert result.success, result.message  # It always has a solution, because a limit may overflow.
            shares, overflows = np.split(result.x, [len(others)])
            multipliers = np.maximum(-result.ineqlin.marginals[:n_resources], 0) * programme.cost_unit
            multipliers /= self._usage_units
            value = pool.costs[present].sum() + result.fun * programme.cost_unit
            tolerance = _TOLERANCE * programme.cost_unit + 1e-10 * abs(value)
            if len(others) < size or value - self._lower_bound(multipliers, self._slack_limits) <= tolerance:
                break
            # These multipliers point the right way, but overshoot where the programme ran out of options.
            nearer = np.clip(multipliers, centre / _LONGEST_STEP, centre * _LONGEST_STEP)
            centre = np.where((centre > 0) | (overflows > _TOLERANCE), nearer, multipliers)
            size += size // 2

        split_rows = pool.rows[others[(shares > _TOLERANCE) & (shares < 1 - _TOLERANCE)]]
        has_share = np.append(present, others[shares > _TOLERANCE])
        fractional = has_share[np.isin(pool.rows[has_share], split_rows)]
        rounded = self._replaced(present, others[shares > 0.5 + _TOLERANCE])
        return _Relaxed(multipliers, float(value), rounded, fractional, overflows > _TOLERANCE)

    def _repair(self, relaxed: _Relaxed) -> Array | None:
        """The best choice that differs from the rounded one only in options that are near to being the cheapest."""
        size = _FIRST_INTEGER_OPTIONS + len(relaxed.fractional)
        while True:
            excess = self._excess_costs(relaxed.multipliers)
            excess[relaxed.fractional] = -1
            others = _nearest_others(excess, relaxed.rounded, size)
            choice, _ = self._solve_integer(relaxed.rounded, others)
            if choice is not None:
                return choice
            # If the whole pool has no choice, it may lack the options that use the least.
            if len(others) < size and not self._add_cheapest(_PENALTIES[0] * self._scale / self._usage_units):
                return None
            size *= 8

    def _best_within(self, width: float, multipliers: Array, present: Array) -> tuple[Array | None, bool]:
        """The best choice of options within the `width` of their rows' cheapest, and whether it is proven to be."""
        least = self._least_by_row(self._pool.charged_costs(multipliers))
        width *= 1 + _TOLERANCE
        found = self._pricing.all_cheaper(multipliers, least + width, width)
        if found is None or len(found) > self._n_rows + _MOST_OPTIONS_FOR_A_PROOF:
            return None, False
        # An option that uses as much as the present one of its row, and is no cheaper, would only slow the solver.
        own = present[found.rows]
        usage_differs = np.diff((found.usage != self._pool.usage[own]).indptr) > 0
        found = found.take(np.flatnonzero(usage_differs | (found.costs < self._pool.costs[own] - 1e-12 * self._scale)))
        others = len(self._pool) + np.arange(len(found))
        self._pool = Options.concatenate([self._pool, found])
        return self._solve_integer(present, others)

    def _solve_integer(self, present: Array, others: Array) -> tuple[Array | None, bool]:
        """The best choice of the `present` options and the `others`, and whether it is proven to be the best."""
        from scipy.optimize import Bounds, LinearConstraint, milp

        is_over = exceeds(self._pool.total_usage(present), self._limits)
        if not len(others):
            return None if is_over.any() else present, True
        limits = self._limits
        for _ in range(2):
            stop_if_cancelled()
            programme = self._programme(present, others, limits, 0.0)
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Unrecognized options")  # scipy passes them on all the same.
                result = milp(
                    1e3 * programme.costs,  # The solver ends at an absolute gap of 1e-6.
                    integrality=np.ones(len(others)),
                    bounds=Bounds(0, 1),
                    constraints=LinearConstraint(programme.matrix, ub=programme.bounds),
                    options={"mip_rel_gap": 0, "node_limit": _MOST_NODES, **_NO_SUB_PROBLEMS},
                )
            if result.x is None:
                break
            choice = self._replaced(present, others[result.x > 0.5])
            is_over = exceeds(self._pool.total_usage(choice), self._limits)
            if not is_over.any():
                return choice, bool(result.success) and limits is self._limits
            # The solver lets a sum pass that is a little over its limit.
            limits = np.maximum(limits - is_over * 10 * _TOLERANCE * self._usage_units, 0)
        return None, False

    def _programme(self, present: Array, others: Array, limits: Array, least_unit: float) -> _Programme:
        """The resources are its first constraints. It is scaled, because HiGHS's tolerances are absolute."""
        pool = self._pool
        rows = pool.rows[others]
        added_costs = pool.costs[others] - pool.costs[present[rows]]
        sizes = np.abs(added_costs[added_costs != 0])
        cost_unit = max(float(np.median(sizes)) if len(sizes) else self._scale, 1e-6 * self._scale, least_unit)
        added_usage = (pool.usage[others] - pool.usage[present[rows]]).T.tocsr()
        added_usage.data /= np.repeat(self._usage_units, np.diff(added_usage.indptr))
        room = (limits - pool.total_usage(present)) / self._usage_units

        # A row with several other options may take only one of them.
        shared = np.flatnonzero(np.bincount(rows, minlength=1)[rows] > 1)
        distinct, constraints = np.unique(rows[shared], return_inverse=True)
        only_one = sparse.csr_matrix((np.ones(len(shared)), (constraints, shared)), (len(distinct), len(others)))
        matrix = sparse.vstack([added_usage, only_one], format="csr")
        return _Programme(added_costs / cost_unit, matrix, np.append(room, np.ones(len(distinct))), cost_unit)

    def _replaced(self, present: Array, taken: Array) -> Array:
        choice = present.copy()
        choice[self._pool.rows[taken]] = taken
        return choice


def _typical_usage(usage: Matrix, limits: Array) -> Array:
    """Each resource's mean usage among its users. None counts for more than the limit, unless they all exceed it."""
    resources = usage.indices
    least = np.full(len(limits), np.inf)
    np.minimum.at(least, resources, usage.data)
    counted = np.minimum(usage.data, np.maximum(limits, least)[resources])
    n_users = np.bincount(resources, minlength=len(limits))
    typical = np.bincount(resources, counted, len(limits)) / np.maximum(n_users, 1)
    return np.where(typical > 0, typical, 1.0)


def _nearest_others(excess: Array, present: Array, size: int) -> Array:
    """Up to so many options of the least `excess` cost, apart from the `present` ones. Earlier options win a tie."""
    is_other = np.ones(len(excess), bool)
    is_other[present] = False
    others = np.flatnonzero(is_other)
    if len(others) <= size:
        return others
    others = others[excess[others] <= np.partition(excess[others], size - 1)[size - 1]]
    return others[np.argsort(excess[others], kind="stable")[:size]]
