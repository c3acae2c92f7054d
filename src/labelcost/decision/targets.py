"""Finding the prices at which targets hold, with a stated confidence, on rows that the model did not learn from.

A target is a constraint, and its Lagrange multiplier a surcharge: on false alarms for precision and shares, and on
misses for recall. Prices are tested from a safe one downwards until the first failure, and the risk is shared equally
among the targets (Learn then Test; Angelopoulos et al. 2021). Each test is on the decisions, under the rules.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from typing import Any

import numpy as np

from labelcost.arrays import Array
from labelcost.costs import Cost, Rules
from labelcost.costs.goals import BoundTarget, Review
from labelcost.costs.prices import SIDES
from labelcost.decision.decider import Decider
from labelcost.decision.distributions import Distribution
from labelcost.decision.narrowing import decide_any
from labelcost.decision.policy import Policy
from labelcost.decision.rates import Rate, rate_of, trials_needed
from labelcost.decision.shortlist import Shortlist
from labelcost.decision.stand_ins import StandIns, priced
from labelcost.errors import InputError
from labelcost.label_sets import as_sparse, sets_at, sizes, stacked

# Prices rise on a ladder, in doublings, and come down in finer steps.
_RUNG, _TOP_RUNG, _STEPS_DOWN = 0.5, 20, (1 / 8, 1 / 32)
# Precision need not rise with the price, so each rung is a new chance to pass by luck. A start must pass a harder test.
_RUNGS_NEAR_THE_EDGE = 5
# The rest allows for what no bound covers: held-out rows were predicted by models with fewer rows than the final one.
_RISK_SPENT = 0.6
_MOST_ROUNDS = 10  # Targets that are still undoing each other by then conflict.
_LABELS_TO_PRICE = 200

Doublings = tuple[float, ...]  # Of the price that each target raises.


@dataclass(frozen=True, eq=False)
class Trial:
    """Held-out rows: their `distributions` in runs, and their labels, weights and units as in a `Task`."""

    distributions: Sequence[Distribution | Shortlist]
    Y: Array
    known: Array | None
    weights: Array
    units: Array | None

    def decide(self, decider: Decider) -> tuple[Array, Array]:
        """The label sets, and their expected costs."""
        made = [decide_any(decider, each) for each in self.distributions]
        return stacked([each.labels for each in made]), np.concatenate([each.expected_cost for each in made])


def certify(cost: Cost, rules: Rules | None, stand_ins: StandIns, trial: Trial) -> Policy:
    """The policy for the goals of `cost`. Goals that cannot be met are refused, with the best that can."""
    assert cost.goals is not None
    search = _Search(cost, rules, stand_ins, trial)
    doublings = search.meeting(range(len(search.targets)))
    labels, expected = trial.decide(search.decider(doublings))
    findings: dict[str, Any] = {
        "rows": len(expected),
        "cost": search.bill(doublings),
        "confidence": cost.goals.confidence,
        "targets": tuple(search.finding(number, doublings) for number in range(len(search.targets))),
    }
    review_above = None
    if review := cost.goals.review:
        review_above = _review_above(review, expected, trial.weights)
        reviewed = expected > review_above
        saved = reviewed * (cost.of_pairs(trial.Y, labels, trial.known) - review.price)
        share, saving = (float(np.average(each, weights=trial.weights)) for each in (reviewed, saved))
        findings["review"] = {"above": review_above, "share": share, "saving": saving}
    return Policy(search.surcharges(doublings), review_above, findings)


def check_enough_rows(cost: Cost, Y: Array) -> None:
    """Refuse, before any training, a target that even faultless answers on these rows could not certify."""
    for target, columns in cost.goals.bind(cost.label_names or ()) if cost.goals else ():
        risk, found = _risk(cost), int(Y[:, columns].sum())
        if not target.is_ceiling and (best := Rate(1.0, found).floor(risk)) < target.level:
            raise InputError(
                f"{target} cannot be certified from {found:,} true labels: it takes about "
                f"{trials_needed(1.0, target.level, risk):,}, even with no mistake. They can show at most "
                f"{_rounded_down(best):g}. Add rows, or lower the target or the confidence."
            )


class _Search:
    def __init__(self, cost: Cost, rules: Rules | None, stand_ins: StandIns, trial: Trial) -> None:
        assert cost.goals is not None
        self._cost, self._rules, self._stand_ins, self._trial = cost, rules, stand_ins, trial
        self.targets, self._risk = cost.goals.bind(cost.label_names or ()), _risk(cost)
        self._prices = [_usual_price(priced(cost, stand_ins), target, trial.Y) for target in self.targets]
        self.rates = cache(self._rates)

    def surcharges(self, doublings: Doublings) -> Array:
        surcharges = np.zeros((2, self._trial.Y.shape[1]))
        for target, price, times in zip(self.targets, self._prices, doublings, strict=True):
            surcharges[_side(target), target.columns] += price * (2**times - 1)
        return surcharges

    def decider(self, doublings: Doublings) -> Decider:
        policy = Policy(self.surcharges(doublings), None, {})
        return Decider(self._cost, self._rules, stand_ins=self._stand_ins, policy=policy)

    def bill(self, doublings: Doublings) -> float:
        trial = self._trial
        return self._cost.mean_by_weights(trial.Y, trial.decide(self.decider(doublings))[0], trial.known)(trial.weights)

    def meeting(self, numbers: Sequence[int]) -> Doublings:
        """Each target that fails raises its own price, until none does."""
        doublings = (0.0,) * len(self.targets)
        for attempt in range(_MOST_ROUNDS):
            before = doublings
            for number in numbers:
                if not self._holds(number, doublings, to_start=attempt == 0):
                    raised = self._raised(number, doublings)
                    if raised is None:
                        raise self._refusal(number, numbers)
                    doublings, last = raised, number
            if doublings == before:
                return doublings
        raise self._refusal(last, numbers)

    def finding(self, number: int, doublings: Doublings) -> dict[str, Any]:
        (target, _), rate = self.targets[number], self.rates(doublings)[number]
        reached, bound = (1 - each if target.is_ceiling else each for each in (rate.share, rate.floor(self._risk)))
        return {
            "label": target.label,
            "target": target.key,
            "level": target.level,
            "reached": reached,
            "bound": bound,
            "priced": SIDES[_side(self.targets[number])],
            "usual_price": self._prices[number],
            "price": self._prices[number] * 2 ** doublings[number],
            "added_cost": self.bill(doublings) - self.bill(_with(doublings, number, 0.0)),
        }

    def _rates(self, doublings: Doublings) -> list[Rate]:
        trial, labels = self._trial, self._trial.decide(self.decider(doublings))[0]
        return [rate_of(target, trial.Y, labels, trial.known, trial.weights, trial.units) for target in self.targets]

    def _floor(self, number: int, doublings: Doublings, to_start: bool) -> float:
        return self.rates(doublings)[number].floor(self._start_risk(number) if to_start else self._risk)

    def _start_risk(self, number: int) -> float:
        return self._risk / (_RUNGS_NEAR_THE_EDGE if self.targets[number].target.key == "min_precision" else 1)

    def _holds(self, number: int, doublings: Doublings, to_start: bool = False) -> bool:
        return self._floor(number, doublings, to_start) >= _level(self.targets[number])

    def _ladder(self, number: int, doublings: Doublings) -> Iterator[Doublings]:
        for times in np.arange(doublings[number], _TOP_RUNG, _RUNG).tolist():
            yield (rung := _with(doublings, number, times))
            if not self.rates(rung)[number].n_trials:
                return

    def _raised(self, number: int, doublings: Doublings) -> Doublings | None:
        safe = next((rung for rung in self._ladder(number, doublings) if self._holds(number, rung, True)), None)
        for step in _STEPS_DOWN:
            while safe and safe[number] - step >= doublings[number]:
                if not self._holds(number, lower := _with(safe, number, safe[number] - step)):
                    break
                safe = lower
        return safe

    def _refusal(self, number: int, numbers: Sequence[int]) -> InputError:
        (target, _), others = self.targets[number], [other for other in numbers if other != number]
        none = (0.0,) * len(self.targets)
        if self._raised(number, none) is None:
            others = []
        ladder = self._ladder(number, self.meeting(others))
        rungs = list(takewhile(lambda rung: all(self._holds(other, rung) for other in others), ladder))
        floor = _rounded_down(max(self._floor(number, rung, True) for rung in rungs))
        rivals = " and ".join(str(self.targets[other].target) for other in others)
        n_rows = len(self._trial.weights)
        problem = f"conflicts with {rivals}" if others else f"cannot be certified on {n_rows:,} held-out rows"
        times = min(self._times_the_rows(number, rung) for rung in rungs)
        return InputError(
            f"{target} {problem}{', under the rules' if self._rules not in (None, Rules()) else ''}. "
            f"The best that can be had is {target.key} = {1 - floor if target.is_ceiling else floor:.3g}."
            + (f" It would take about {float(f'{max(times, 1.1) * n_rows:.2g}'):,.0f} rows." if times < 1e3 else "")
            + " A default model that was trained without targets can try them at predict, with no new training."
        )

    def _times_the_rows(self, number: int, doublings: Doublings) -> float:
        rate = self.rates(doublings)[number]
        needed = trials_needed(rate.share, _level(self.targets[number]), self._start_risk(number))
        return needed / rate.n_trials if needed and rate.n_trials else np.inf


def _risk(cost: Cost) -> float:
    assert cost.goals is not None
    return _RISK_SPENT * (1 - cost.goals.confidence) / max(1, len(cost.goals.targets))


def _side(target: BoundTarget) -> int:
    """Which of the `SIDES` it raises the price of."""
    return int(target.target.key != "min_recall")


def _level(target: BoundTarget) -> float:
    return 1 - target.target.level if target.target.is_ceiling else target.target.level


def _with(doublings: Doublings, number: int, times: float) -> Doublings:
    return (*doublings[:number], times, *doublings[number + 1 :])


def _rounded_down(share: float) -> float:
    return float(np.floor(share * 1000) / 1000)


def _usual_price(cost: Cost, target: BoundTarget, Y: Array) -> float:
    """What the mistake that a target prices costs alone, in a typical row. A free one starts from a small price."""
    columns = np.arange(Y.shape[1])[target.columns][:_LABELS_TO_PRICE]
    typical = as_sparse(Y[np.full(len(columns), np.argsort(sizes(Y), kind="stable")[Y.shape[0] // 2])])
    own = sets_at(np.arange(len(columns)), columns, typical.shape)
    on, off = as_sparse(typical + own), as_sparse(typical > own)
    prices = [float(np.median(cost.of_pairs(a, b) - cost.of_pairs(a, a))) for a, b in ((on, off), (off, on))]
    return max(prices[_side(target)], max(prices) / 1000) if max(prices) > 0 else 1e-3


def _review_above(review: Review, expected: Array, weights: Array) -> float:
    """Chow's rule, at the least price that keeps the share under its cap."""
    if review.max_share is None:
        return float(review.price)
    order = np.argsort(-expected, kind="stable")
    first_left_out = np.searchsorted(np.cumsum(weights[order]), review.max_share * weights.sum(), side="right")
    # A little above, so that rounding cannot let in all the rows that tie with it.
    return max(float(review.price), float(expected[order[first_left_out]]) * (1 + 1e-6))
