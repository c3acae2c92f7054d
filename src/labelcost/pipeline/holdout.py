"""An estimate of a model's cost from rows that it was not trained on, beside the cost of the best constant answer."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from labelcost.core.arrays import Array, Matrix
from labelcost.core.errors import InputError, listing
from labelcost.core.keywords import keyword
from labelcost.costs import Cost
from labelcost.decision import best_constant
from labelcost.features.batches import Batch
from labelcost.labels.sets import as_sparse
from labelcost.methods.base.fitting import require_fair_rows
from labelcost.methods.base.predictor import Predictor
from labelcost.pipeline.groups import cv_groups_for_testing
from labelcost.pipeline.pipeline import Pipeline
from labelcost.validation.splitters import StratifiedLabelShuffleSplit

DEFAULT_SHARE = 0.2
_MOST_EARLIER_ROWS_LOST = 0.5
_ROWS_FOR_THE_SPREAD = 2000
_FEW_HELD_OUT_ROWS = 100


class HoldoutSplit(NamedTuple):
    train: Array
    held: Array


@dataclass(frozen=True)
class CostEstimate:
    """A model's mean `cost` on this many held-out `rows`, and that of always answering with the `constant_labels`.

    The fields are the keys that `train --json` prints.
    """

    rows: int
    out_of_fold: bool
    cost: float
    constant_cost: float
    constant_labels: list[str]


def holdout_split(batch: Batch, share: float = DEFAULT_SHARE, seed: int = 0) -> HoldoutSplit:
    """Hold out the latest rows if they have times, or else rows like the rest.

    No group and no near copy is on both sides. The batch's features must have been fitted, to find the copies.
    Only rows that are a fair sample are held out.
    """
    if batch.is_fair is not None and not batch.is_fair.all():
        return _split_fair_rows(batch, batch.is_fair, share, seed)
    if batch.times is not None:
        return _split_by_time(batch, batch.times, share, seed)
    splitter = StratifiedLabelShuffleSplit(test_size=share, random_state=seed)
    splits = splitter.split(batch.X, batch.labels.to_matrix(dense=False), cv_groups_for_testing(batch))
    return HoldoutSplit(*next(splits))


def own_estimate(pipeline: Pipeline, batch: Batch) -> CostEstimate | None:
    """What the method measured while it was fitted to this batch, if it measures anything."""
    fitted = pipeline.estimator.fitted
    if "held_out_cost_" not in fitted:
        return None
    policy = pipeline.predictor.policy
    rows_were_kept_out = bool(policy and policy.findings.get("kept_out"))
    sample = batch.fair_sample()
    constant_cost, constant_labels = _constant_baseline(pipeline.predictor, sample, sample)
    return CostEstimate(
        rows=int(fitted["held_out_rows_"]),
        out_of_fold=not rows_were_kept_out,
        cost=float(fitted["held_out_cost_"]),
        constant_cost=constant_cost,
        constant_labels=constant_labels,
    )


def holdout_estimate(predictor: Predictor, train: Batch, held: Batch, predicted: Matrix) -> CostEstimate:
    """The cost of the answers `predicted` for the `held` rows, by a predictor that was fitted to `train`."""
    cost = _mean_cost(predictor.cost, held, predicted)
    constant_cost, constant_labels = _constant_baseline(predictor, train, held)
    return CostEstimate(len(held), False, cost, constant_cost, constant_labels)


def constant_answer_warning(predictor: Predictor, batch: Batch, estimate: CostEstimate) -> str | None:
    """A warning, unless the model gains more than the standard error of the constant answer's cost."""
    sample = np.arange(0, len(batch), 1 + len(batch) // _ROWS_FOR_THE_SPREAD)
    answers = _repeated(np.isin(predictor.label_names, estimate.constant_labels), len(sample))
    cost = predictor.cost.with_prices(batch.prices).for_rows(sample)
    row_costs = cost.row_wise.row_costs(batch.labels.take(sample), answers)
    standard_error = row_costs.std() / np.sqrt(estimate.rows)
    if estimate.cost < estimate.constant_cost - standard_error:
        return None
    advice = "Check"
    if predictor.policy and predictor.policy.findings.get("targets"):
        advice = "Its targets add to its cost. If they do not explain this, check"
    advice += " that the labels were read as you meant, and that the columns say something about them."
    if estimate.rows < _FEW_HELD_OUT_ROWS and estimate.cost < estimate.constant_cost:
        advice = f"There are only {estimate.rows} such rows, which are too few to be sure of the difference."
    return (
        f"This model is not clearly better than giving every row the same answer "
        f"({listing(estimate.constant_labels, 4) or 'no label'}): on held-out rows it costs {estimate.cost:.4g}, "
        f"and that answer costs {estimate.constant_cost:.4g}. {advice} More labelled rows may help."
    )


def _split_fair_rows(batch: Batch, is_fair: Array, share: float, seed: int) -> HoldoutSplit:
    """The other rows are trained on, unless they belong with a held-out row or are as late as one."""
    require_fair_rows(is_fair, f"{keyword('holdout')} and {keyword('time')}")
    fair = np.flatnonzero(is_fair)
    train, held = (fair[rows] for rows in holdout_split(batch.take(fair), share, seed))
    may_train = ~is_fair
    may_train[train] = True
    if (cv_groups := cv_groups_for_testing(batch)) is not None:
        may_train &= ~np.isin(cv_groups, cv_groups[held])
    if batch.times is not None:
        may_train &= ~(batch.times >= batch.times[held].min())
    return HoldoutSplit(np.flatnonzero(may_train), held)


def _split_by_time(batch: Batch, times: Array, share: float, seed: int) -> HoldoutSplit:
    is_late = _are_late(times, share, batch.table.name)
    cv_groups = cv_groups_for_testing(batch)
    if cv_groups is None:
        return HoldoutSplit(np.flatnonzero(~is_late), np.flatnonzero(is_late))
    in_held_group = np.isin(cv_groups, _groups_to_hold_out(cv_groups, is_late, seed))
    if in_held_group[~is_late].all():
        group = keyword("group")
        raise InputError(
            f"{batch.table.name}: every group has some of the latest rows, so no group is left to train on for the "
            f"estimate of the cost. Leave out {group} to estimate the cost on later rows of the same group."
        )
    return HoldoutSplit(np.flatnonzero(~is_late & ~in_held_group), np.flatnonzero(is_late & in_held_group))


def _are_late(times: Array, share: float, table_name: str) -> Array:
    """Which rows make up about the latest `share`. Rows of one moment stay together, and one with no time is early."""
    moments, counts = np.unique(times[~np.isnan(times)], return_counts=True)
    if len(moments) < 2:
        raise InputError(
            f"{table_name}: the {keyword('time')} column needs two or more values, to say which rows are later."
        )
    n_from_then_on = np.cumsum(counts[::-1])[::-1]
    # The first moment is always early, so that some rows are left to train on.
    misfit = np.abs(n_from_then_on[1:] - share * counts.sum())
    return np.asarray(times >= moments[1 + misfit.argmin()])


def _groups_to_hold_out(cv_groups: Array, is_late: Array, seed: int) -> Array:
    """The groups with late rows. Training loses their earlier rows, so where those are too many, only a random part."""
    n_earlier = np.bincount(cv_groups, ~is_late)
    candidates = np.random.default_rng(seed).permutation(np.unique(cv_groups[is_late]))
    # Groups with no earlier rows cost training nothing, so they come first.
    candidates = candidates[np.argsort(n_earlier[candidates] > 0, kind="stable")]
    n_lost = n_earlier[candidates]
    is_affordable = np.cumsum(n_lost) <= _MOST_EARLIER_ROWS_LOST * n_earlier.sum()
    return candidates[is_affordable] if is_affordable.any() else candidates[[n_lost.argmin()]]


def _constant_baseline(predictor: Predictor, train: Batch, held: Batch) -> tuple[float, list[str]]:
    """The cost on the `held` rows of the one answer that is best for `train`, and that answer's labels."""
    rules = predictor.with_hierarchy(predictor.rules)
    answer = best_constant(train.labels, predictor.cost.with_prices(train.prices), rules, train.weights)
    cost = _mean_cost(predictor.cost, held, _repeated(answer, len(held)))
    return cost, [predictor.label_names[column] for column in np.flatnonzero(answer)]


def _mean_cost(cost: Cost, batch: Batch, predicted: Matrix) -> float:
    cost.check_scored_rows(batch.labels)
    return cost.with_prices(batch.prices).mean_cost(batch.labels, predicted, batch.weights)


def _repeated(answer: Array, n_rows: int) -> Matrix:
    return as_sparse(answer[None])[np.zeros(n_rows, np.intp)]
