"""Deciding a whole batch under caps on rows and a budget.

Each cap is a resource. Its Lagrange multiplier becomes a charge for giving a label, so the `Decider` finds each row's
cheapest legal set as it always does, and `column_generation` finds the multipliers. Handing a row to review is one
more option for it. The labels of a reviewed row count towards the caps like any others.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from labelcost.core.arrays import Array, Matrix
from labelcost.core.errors import InputError, listing
from labelcost.costs import Cost, FormulaCost
from labelcost.costs.row_prices import PriceTable
from labelcost.decision.capacity_report import BindingCap, CapacityReport
from labelcost.decision.column_generation import Infeasible, Options, exceeds, solve
from labelcost.decision.decider import Decider
from labelcost.decision.distributions import Distribution
from labelcost.decision.problem import Charges
from labelcost.decision.result import Decision, concatenate, take_rows
from labelcost.io.names import caseless
from labelcost.labels.sets import as_dense, as_sparse, row_sums, vstack

# A reviewed row's labels are only a suggestion. They have this weight, so it gets a capped label if nobody needs it.
_WEIGHT_IN_REVIEW = 1e-5
_MOST_BUDGETS = 1e4  # A label that would spend more than so many times the budget is counted as spending that much.
_MOST_CELLS_FOR_A_PROOF = 2**21  # The rows that are decided again, times the labels.


class Allocation(NamedTuple):
    """The `decision` keeps within the caps. With the `charges`, a decider gives the same sets, apart from ties."""

    decision: Decision
    charges: Charges


def allocate(decider: Decider, distribution: Distribution, uncapped: Decision | None = None) -> Allocation:
    """The answers of least total expected cost that keep within the capacity of the decider's settings.

    A caller may have raised some rows' expected costs, or sent them to review, in its own `uncapped` decision.
    """
    settings = decider.settings
    resources = _Resources.of(settings)
    solver = decider.without_runner_up()
    free = solver.cheapest(distribution)
    own = solver.finalise(free, distribution)
    uncapped = uncapped or own

    review_costs = None
    if uncapped.review is not None:
        savings = uncapped.expected_cost - solver.review_thresholds(distribution)
        # A row that the caller has sent to review is worth a free place there, however cheap it seems.
        savings = np.where(uncapped.review, np.maximum(savings, 1e-3 * np.abs(savings)), savings)
        review_costs = free.expected_cost - savings
        free = replace(free, review=uncapped.review)

    batches = _Batches.of(settings, len(distribution))
    wanted = batches.totals(resources.usage(free))
    resources = resources.with_bounded_spend()
    pricing = _Pricing.of(solver, distribution, resources, free, review_costs)
    multipliers = np.zeros(wanted.shape)
    answers = [free]
    places = np.arange(len(distribution))  # Where each row's last answer is among the `answers`.
    n_answers = len(places)
    gap = 0.0
    for batch in np.flatnonzero(exceeds(wanted, resources.limits).any(axis=1)).tolist():
        # A charge only makes other sets dearer, so a row that uses nothing keeps its answer.
        rows = batches.rows_of(batch)
        rows = rows[np.diff(pricing.start.usage.indptr)[rows] > 0]
        try:
            solution = solve(pricing.take(rows), resources.limits)
        except Infeasible as error:
            raise _refusal(resources, error.resources, batches, batch) from None
        multipliers[batch] = solution.multipliers
        answers.append(solution.chosen.answers)
        places[rows] = n_answers + np.arange(len(rows))
        n_answers += len(rows)
        gap += solution.gap

    chosen = take_rows(concatenate(answers), places)
    expected_cost = solver.finalise(chosen, distribution).expected_cost + (uncapped.expected_cost - own.expected_cost)
    decision = replace(chosen, expected_cost=expected_cost)
    charges = resources.charges(multipliers[batches.codes])
    if decider.runner_up:
        decision = _with_runners_up(decision, decider.with_charges(charges).cheapest(distribution))

    used = batches.totals(resources.usage(decision))
    is_binding = (multipliers > 0) | (exceeds(wanted, resources.limits) & (used >= resources.limits))
    caps = [
        BindingCap(
            cap=resources.kinds[resource],
            label=resources.labels[resource],
            per=batches.names[batch],
            limit=float(resources.limits[resource]),
            used=float(used[batch, resource]),
            wanted=float(wanted[batch, resource]),
            worth=float(multipliers[batch, resource]),
        )
        for batch, resource in np.argwhere(is_binding).tolist()
    ]
    total = _total_cost(settings, decision, distribution)
    report = CapacityReport(
        caps=caps,
        batches=len(batches.names),
        expected_cost=total,
        cost_without_caps=_total_cost(settings, uncapped, distribution),
        bound=total - gap if decision.exact.all() else None,
    )
    return Allocation(replace(decision, capacity=report), charges)


class _Batches(NamedTuple):
    """The caps hold for each batch. Its name is its value in the column `per`, or None if all rows are one batch."""

    per: str | None
    names: list[str | None]
    codes: Array
    members: Matrix  # CSR, with a row for each batch.

    @classmethod
    def of(cls, settings: Cost, n_rows: int) -> "_Batches":
        assert settings.capacity is not None
        per = settings.capacity.per
        names: list[str | None] = [None]
        codes = np.zeros(n_rows, np.intp)
        if per is not None:
            if settings.row_prices is None or settings.row_prices.per is None:
                raise InputError(
                    f'the caps apply separately to each value of the column "{per}", and these rows have no named '
                    "columns. Give the rows as a table or a data frame."
                )
            cells = settings.row_prices.per.tolist()
            keys = {cell: caseless(cell) for cell in dict.fromkeys(cells)}
            spellings = {key: cell for cell, key in reversed(keys.items())}
            numbers = {key: number for number, key in enumerate(dict.fromkeys(keys.values()))}
            names = [spellings[key] for key in numbers]
            codes = np.array([numbers[keys[cell]] for cell in cells], np.intp)
        members = sparse.csr_matrix((np.ones(n_rows), (codes, np.arange(n_rows))), (len(names), n_rows))
        return cls(per, names, codes, members)

    def rows_of(self, batch: int) -> Array:
        return np.asarray(self.members.indices[slice(*self.members.indptr[batch : batch + 2])], np.intp)

    def totals(self, usage: Matrix) -> Array:
        return np.asarray((self.members @ usage).toarray())


@dataclass(frozen=True, eq=False)
class _Resources:
    """The caps on the labels in these `columns` come first, then any budget, and then any cap on review."""

    columns: Array
    spend: PriceTable | None
    kinds: list[str]
    labels: list[str | None]
    limits: Array
    n_labels: int

    @classmethod
    def of(cls, settings: Cost) -> "_Resources":
        capacity = settings.capacity
        assert capacity is not None
        names = settings.label_names or ()
        max_rows = capacity.max_rows_by_column(names)
        caps: list[tuple[str, str | None, float]] = [("max_rows", names[each], max_rows[each]) for each in max_rows]
        spend = None
        if capacity.budget is not None:
            caps.append(("budget", None, capacity.budget))
            spend = capacity.spend_table(names).for_prices(settings.row_prices)
        if capacity.max_reviews is not None:
            caps.append(("review", None, capacity.max_reviews))
        kinds, labels, limits = map(list, zip(*caps, strict=True))
        return cls(np.array(list(max_rows), np.intp), spend, kinds, labels, np.array(limits, np.float64), len(names))

    @property
    def caps_review(self) -> bool:
        return self.kinds[-1] == "review"

    @property
    def limited_labels(self) -> Array:
        """The columns of the labels that use any resource."""
        is_limited = np.isin(np.arange(self.n_labels), self.columns)
        if self.spend is not None:
            is_limited |= self.spend.fixed[0] > 0
            if self.spend.formula_of_label is not None:
                is_limited |= self.spend.formula_of_label > 0
        return np.flatnonzero(is_limited)

    def take(self, rows: Array) -> Self:
        return self if self.spend is None else replace(self, spend=self.spend.take(rows))

    def with_bounded_spend(self) -> Self:
        """The same answers keep within the budget, and no amount such as 999999999 hides the others from the solver."""
        if self.spend is None:
            return self
        fixed = self.spend.fixed
        by_row = self.spend.by_row
        amounts = fixed if by_row is None else np.append(fixed, by_row)
        least = amounts.min(initial=np.inf, where=amounts > 0)
        most = _MOST_BUDGETS * max(self.limits[self.kinds.index("budget")], least)
        by_row = None if by_row is None else np.minimum(by_row, most)
        return replace(self, spend=replace(self.spend, fixed=np.minimum(fixed, most), by_row=by_row))

    def usage(self, answers: Decision) -> Matrix:
        """How much of each resource each row's answer uses, as CSR."""
        given = answers.labels[:, self.columns]
        parts = [given.astype(np.float64) if sparse.issparse(given) else as_sparse(given).astype(np.float64)]
        if self.spend is not None:
            parts.append(sparse.csr_matrix(self.spend.total(answers.labels)[:, None]))
        if self.caps_review:
            assert answers.review is not None
            parts.append(sparse.csr_matrix(answers.review[:, None], dtype=np.float64))
        return sparse.hstack(parts, format="csr") if len(parts) > 1 else parts[0]

    def charges(self, multipliers: Array) -> Charges:
        """What these multipliers charge for the labels. They have one row for all rows, or a row for each."""
        n_capped = len(self.columns)
        on_labels = PriceTable(np.zeros((1, self.n_labels)))
        if len(multipliers) == 1:
            on_labels.fixed[0, self.columns] = multipliers[0, :n_capped]
        else:
            place_of_label = np.zeros(self.n_labels, np.intp)
            place_of_label[self.columns] = np.arange(1, n_capped + 1)
            by_row = np.column_stack([np.zeros(len(multipliers)), multipliers[:, :n_capped]])
            on_labels = replace(on_labels, formula_of_label=place_of_label, by_row=by_row)
        if self.spend is None:
            return Charges(on_labels)
        return Charges(on_labels, self.spend, multipliers[:, [n_capped]])


@dataclass(frozen=True, eq=False)
class _Pricing:
    """The `Pricing` of column generation. A row's options are its legal sets, each with or without review.

    `review_costs` are what the rows cost under review, and are None if there is no review.
    """

    decider: Decider
    distribution: Distribution
    resources: _Resources
    start: Options
    review_costs: Array | None

    @classmethod
    def of(
        cls,
        decider: Decider,
        distribution: Distribution,
        resources: _Resources,
        free: Decision,
        review_costs: Array | None,
    ) -> "_Pricing":
        costs = free.expected_cost
        if review_costs is not None and free.review is not None:
            costs = np.where(free.review, review_costs, costs)
        start = Options(np.arange(len(costs)), costs, resources.usage(free), free)
        return cls(decider, distribution, resources, start, review_costs)

    @property
    def largest_cost(self) -> float:
        cost = self.decider.cost
        largest = float(np.abs(self.start.answers.expected_cost).max())
        if isinstance(cost, FormulaCost):
            return max(largest, *(float(table.row_extremes(np.maximum).max()) for table in cost.tables))
        return largest

    def take(self, rows: Array) -> "_Pricing":
        return _Pricing(
            self.decider.for_rows(rows),
            self.distribution.take(rows),
            self.resources.take(rows),
            replace(self.start.take(rows), rows=np.arange(len(rows))),
            None if self.review_costs is None else self.review_costs[rows],
        )

    def cheaper(self, multipliers: Array, bounds: Array) -> Options:
        charges = self.resources.charges(multipliers[None])
        answers = self.decider.with_charges(charges).cheapest(self.distribution)
        rows = np.flatnonzero(answers.expected_cost < bounds)
        found = self._options(rows, take_rows(answers, rows), charges.take(rows), is_reviewed=False)
        if self.review_costs is None:
            return found
        bounds = np.minimum(bounds, answers.expected_cost)
        rows = np.flatnonzero(self.review_costs + self._review_charge(multipliers) < bounds)
        if not len(rows):
            return found
        reviewed = self._decide(rows, charges.take(rows), is_reviewed=True)
        is_cheaper = reviewed.charged_costs(multipliers) < bounds[rows]
        return Options.concatenate([found, reviewed.take(np.flatnonzero(is_cheaper))])

    def all_cheaper(self, multipliers: Array, bounds: Array, width: float) -> Options | None:
        """Lawler's method for the next best solutions, over the labels that use any resource.

        An option has some of the first of those labels fixed. Each of its children fixes the next ones as they are, up
        to one that it changes. A charge or a reward of more than the `width` fixes a label, if any cheap set allows it.
        """
        columns = self.resources.limited_labels
        places = np.arange(len(columns))
        charges = self.resources.charges(multipliers[None])
        n_labels = self.resources.n_labels
        if len(bounds) * (1 + len(columns)) * n_labels > _MOST_CELLS_FOR_A_PROOF:
            return None
        found = []
        n_cells = 0
        for is_reviewed in (False, True) if self.review_costs is not None else (False,):
            rows = np.arange(len(bounds))
            wanted = np.zeros((len(rows), len(columns)), np.int8)
            n_fixed = np.zeros(len(rows), np.intp)
            while len(rows):
                n_cells += len(rows) * n_labels
                if n_cells > 2 * _MOST_CELLS_FOR_A_PROOF:
                    return None
                is_fixed = places < n_fixed[:, None]
                on_labels = np.repeat(charges.on_labels.fixed, len(rows), axis=0)
                on_labels[:, columns] += 2 * width * is_fixed * (1 - 2 * wanted)
                fixing = charges.take(rows)._replace(on_labels=PriceTable(on_labels))
                options = self._decide(rows, fixing, is_reviewed)
                given = as_dense(options.answers.labels[:, columns])
                is_kept = ((given == wanted) | ~is_fixed).all(axis=1)
                is_kept &= options.charged_costs(multipliers) < bounds[rows]
                found.append(options.take(np.flatnonzero(is_kept)))

                # Under review all sets cost about the same, so one that uses nothing beats the rest of its branch.
                has_children = is_kept & given.any(axis=1) if is_reviewed else is_kept
                parents, changed = np.nonzero(has_children[:, None] & ~is_fixed)
                if (n_cells + len(parents) * n_labels) > 2 * _MOST_CELLS_FOR_A_PROOF:
                    return None
                rows = rows[parents]
                wanted = given[parents] ^ (places == changed[:, None])
                n_fixed = changed + 1
        return Options.concatenate(found)

    def _review_charge(self, multipliers: Array) -> float:
        return float(multipliers[-1]) if self.resources.caps_review else 0.0

    def _decide(self, rows: Array, charges: Charges, is_reviewed: bool) -> Options:
        if is_reviewed:
            charges = charges.times(1 / _WEIGHT_IN_REVIEW)
        answers = self.decider.for_rows(rows).with_charges(charges).cheapest(self.distribution.take(rows))
        return self._options(rows, answers, charges, is_reviewed)

    def _options(self, rows: Array, answers: Decision, charges: Charges, is_reviewed: bool) -> Options:
        """The options of these rows, from answers whose expected costs still include the `charges`."""
        costs = answers.expected_cost - charges.total(answers.labels)
        answers = replace(answers, expected_cost=costs)
        if self.review_costs is not None:
            answers = replace(answers, review=np.full(len(rows), is_reviewed))
            if is_reviewed:
                costs = self.review_costs[rows] + _WEIGHT_IN_REVIEW * (costs - self.start.answers.expected_cost[rows])
        return Options(rows, costs, self.resources.take(rows).usage(answers), answers)


def _with_runners_up(decision: Decision, charged: Decision) -> Decision:
    """A row that lost a tie for a capped label has the set that it lost as its runner-up, at no extra cost."""
    assert charged.runner_up is not None and charged.runner_up_extra_cost is not None
    lost_a_tie = row_sums(decision.labels != charged.labels) > 0
    n_rows = len(lost_a_tie)
    runner_up = vstack([charged.runner_up, charged.labels])[np.arange(n_rows) + n_rows * lost_a_tie]
    extra_cost = np.where(lost_a_tie, 0.0, charged.runner_up_extra_cost)
    return replace(decision, runner_up=runner_up, runner_up_extra_cost=extra_cost)


def _total_cost(settings: Cost, decision: Decision, distribution: Distribution) -> float:
    if decision.review is None:
        return float(decision.expected_cost.sum())
    return float(np.where(decision.review, settings.of_review(distribution.marginals), decision.expected_cost).sum())


def _refusal(resources: _Resources, at_fault: Array, batches: _Batches, batch: int) -> InputError:
    caps = [
        f"budget = {resources.limits[each]:.15g}"
        if resources.kinds[each] == "budget"
        else f"max_rows = {resources.limits[each]:.15g} for {resources.labels[each] or 'review'}"
        for each in at_fault.tolist()
    ]
    where = "" if batches.per is None else f' whose "{batches.per}" is "{batches.names[batch]}"'
    return InputError(
        f"no answers for the {len(batches.rows_of(batch)):,} rows{where} were found that keep within the caps "
        f"({listing(caps)}), because the rules require some labels in every row. "
        "Raise a cap, or relax a rule such as at_least."
    )
