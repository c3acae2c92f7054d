"""A model's predictions set against the truth: all that `evaluate` prints and the report draws."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from labelcost.core.arrays import Array, Matrix
from labelcost.costs import Cost, FormulaCost
from labelcost.costs.goals import Goals
from labelcost.decision.capacity_report import CapacityReport
from labelcost.evaluation.metrics import Confusion, ranking_metrics, set_metrics, where_defined
from labelcost.evaluation.segments import segment_figures
from labelcost.evaluation.uncertainty import MeanCost
from labelcost.explain.format import Reason
from labelcost.labels.labels import Labels
from labelcost.labels.sets import MANY_LABELS, as_sparse, pad_columns, row_sums
from labelcost.tuning.rates import reached_rate

_ROWS_SHOWN = 15


@dataclass(frozen=True, eq=False)
class ModelOutputs:
    """What a model gave for each row beside its labels. Each is None if it was not asked for, or cannot be given.

    `probabilities` has no column for a label that training never saw. `likeliest` holds each row's first few known
    labels, from the most probable down. `reviewed` marks the rows that go to a person. `capacity` says what any
    caps did to the whole table.
    """

    probabilities: Matrix = None
    likeliest: Array | None = None
    expected_cost: Array | None = None
    reviewed: Array | None = None
    capacity: CapacityReport | None = None


@dataclass(frozen=True, eq=False)
class RowDetails:
    """What the table says of each row beside its labels.

    `numbers` count the table's rows of data from 1. `names` are the rows' ids, and are empty where they have none.
    `segments` has the rows' values in each column by which the cost is broken down. Rows with equal `groups` (n,) are
    not independent.
    """

    names: Sequence[str] = ()
    previews: Sequence[str] = ()
    segments: Mapping[str, Sequence[str]] = field(default_factory=dict)
    groups: Array | None = None
    numbers: Array | None = None

    def number(self, row: int) -> int:
        return row + 1 if self.numbers is None else int(self.numbers[row])


@dataclass(frozen=True)
class Explanations:
    """The `reasons` for some rows by their number, the schema's `columns`, and their permutation `importances`."""

    reasons: dict[int, list[Reason]]
    columns: list[dict[str, Any]]
    importances: list[dict[str, Any]]


@dataclass(frozen=True, eq=False)
class Assessment:
    """`predicted` is CSR, `constant` is the best constant answer, (K,), and `cost` is bound to the labels' names.

    Labels that training never saw come last. In the mean cost, a reviewed row costs the price of review in place of
    its mistakes. All other figures are those of the model's own answers. `cautions` say what distorts them.
    """

    truth: Labels
    predicted: Matrix
    constant: Array
    cost: Cost
    weights: Array | None = None
    outputs: ModelOutputs = field(default_factory=ModelOutputs)
    rows: RowDetails = field(default_factory=RowDetails)
    explanations: Explanations | None = None
    cautions: Sequence[str] = ()
    may_give_all: bool = True  # Whether any caps allow every label in every row.
    training_share: float = 0.0  # About what share of the rows the model has learnt from.

    def __len__(self) -> int:
        return len(self.truth)

    @cached_property
    def summary(self) -> dict[str, Any]:
        """Every figure, as `evaluate` writes it in JSON."""
        self.cost.check_scored_rows(self.truth)
        summary: dict[str, Any] = {
            "rows": len(self),
            "unknown": self.truth.n_unknown,
            "cost_name": str(self.cost),
            "cost": self.mean_cost,
            "interval": self.net_cost.interval(),
            "constant_cost": self.cost_of(self.constant_answers),
            "constant_labels": self.names(self.constant),
        }
        summary |= self._savings()
        summary["hit_cost"] = self._mean(self.cost.of_hits(self.truth.true))
        summary |= set_metrics(self.truth, self.predicted, self.weights)
        if self.outputs.likeliest is not None:
            summary |= ranking_metrics(self.truth.true, self.outputs.likeliest, self.scored_weights)
        summary["per_label"] = self.per_label
        if self.rows.segments:
            summary["by"] = self._segments()
        if self.outputs.reviewed is not None:
            summary["review"] = self._review(self.outputs.reviewed)
        if self.cost.goals and self.cost.goals.targets:
            summary["targets"] = self._targets(self.cost.goals)
        if self.outputs.capacity:
            summary["capacity"] = self.outputs.capacity
        return summary

    @cached_property
    def mean_cost(self) -> float:
        """The mean cost, with any review."""
        return self.cost_of(self.predicted) - self._mean_saving

    def cost_of(self, predicted: Matrix) -> float:
        """The mean cost of any answers to these rows, with no review."""
        return self.cost.mean_cost(self.truth, predicted, self.weights)

    def uncertain_cost(self, predicted: Matrix, savings: Array | None = None) -> MeanCost:
        """The cost of any answers to these rows, in the form that has intervals."""
        return MeanCost.of(self.cost, self.truth, predicted, self.weights, savings, self.rows.groups)

    @cached_property
    def net_cost(self) -> MeanCost:
        """That of the model's answers, with any review."""
        return self.uncertain_cost(self.predicted, self.savings)

    @cached_property
    def row_costs(self) -> Array:
        return self.cost.row_wise.row_costs(self.truth, self.predicted)

    @property
    def has_row_costs(self) -> bool:
        """False for micro and macro F1, under which `row_costs` only counts each row's mistakes."""
        return self.cost.row_wise is self.cost

    def review_costs(self, cells: Matrix) -> Array | float:
        """What each row costs if a person decides it, given its true labels or their probabilities.

        If the cost has no review, the person works for nothing.
        """
        return self.cost.of_review(cells) if self.cost.review else self.cost.of_hits(cells)

    @cached_property
    def savings(self) -> Array | None:
        """What review takes off each row's cost."""
        if self.outputs.reviewed is None:
            return None
        return np.asarray(self.outputs.reviewed * (self.row_costs - self.review_costs(self.truth.true)))

    @property
    def reviewed(self) -> Array:
        return np.zeros(len(self), bool) if self.outputs.reviewed is None else self.outputs.reviewed

    @property
    def net_row_costs(self) -> Array:
        """Each row's cost, with any review."""
        return self.row_costs if self.savings is None else self.row_costs - self.savings

    @cached_property
    def known_predictions(self) -> Matrix:
        """The predictions in the known cells, and 0 in the others."""
        return self.truth.where_known(self.predicted)

    @cached_property
    def scored_weights(self) -> Array:
        """Each row's weight in the mean cost."""
        return np.asarray(self._row_weights * self.cost.scored_rows(self.truth))

    @cached_property
    def constant_answers(self) -> Matrix:
        return self._for_every_row(self.constant)

    @cached_property
    def threshold_answers(self) -> Matrix | None:
        """What a threshold of 0.5 on the same probabilities would answer, whatever the cost."""
        if self.outputs.probabilities is None:
            return None
        return pad_columns(as_sparse(self.outputs.probabilities > 0.5), self.truth.n_labels)

    def names(self, label_set: Matrix) -> list[str]:
        """The names of the labels in a vector, or in one row of CSR."""
        columns = sorted(label_set.nonzero()[-1].tolist())
        return [self.truth.names[column] for column in columns]

    @property
    def _row_weights(self) -> Array:
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def _mean_saving(self) -> float:
        """What review takes off the mean cost."""
        return 0.0 if self.savings is None else self._mean(self.savings)

    def _mean(self, by_row: Array | float) -> float:
        return float(np.average(np.broadcast_to(by_row, len(self)), weights=self.scored_weights))

    def _for_every_row(self, answer: Array) -> Matrix:
        return as_sparse(answer[None])[np.zeros(len(self), np.intp)]

    def _savings(self) -> dict[str, float | None]:
        """The share that the model saves of the cheaper of two costs: giving every label to every row, and none."""
        if not isinstance(self.cost, FormulaCost):
            return {"savings": None, "all_cost": None, "none_cost": None}
        n_labels = self.truth.n_labels
        none_cost = self.cost_of(self._for_every_row(np.zeros(n_labels)))
        all_cost = None
        if self.may_give_all and n_labels < MANY_LABELS:
            all_cost = self.cost_of(self._for_every_row(np.ones(n_labels)))
        baseline = none_cost if all_cost is None else min(none_cost, all_cost)
        savings = 1 - self.mean_cost / baseline if baseline > 0 else None
        return {"savings": savings, "all_cost": all_cost, "none_cost": none_cost}

    def _review(self, reviewed: Array) -> dict[str, Any]:
        assert self.cost.review is not None
        return {
            "price": self.cost.review.price,
            "rows": int(reviewed.sum()),
            "share": float(np.average(reviewed, weights=self.weights)),
            "cost_without": self.cost_of(self.predicted),
            "saving": self._mean_saving,
        }

    def _targets(self, goals: Goals) -> list[dict[str, Any]]:
        lines = []
        for bound in goals.bind(self.truth.names):
            target = bound.target
            rate = reached_rate(bound, self.truth, self.predicted, self._row_weights)
            line = {"label": target.label, "target": target.key, "level": target.level, "reached": None, "met": None}
            if rate.n_trials and target.is_ceiling:
                # The rate of a ceiling counts the rows that do not get the label.
                reached = 1 - rate.share
                line |= {"reached": reached, "met": reached <= target.level}
            elif rate.n_trials:
                line |= {"reached": rate.share, "met": rate.share >= target.level}
            lines.append(line)
        return lines

    def _segments(self) -> list[dict[str, Any]]:
        constant = self.uncertain_cost(self.constant_answers)
        return [
            {"column": column} | line
            for column, values in self.rows.segments.items()
            for line in segment_figures(values, self.truth, self.predicted, self.net_cost, constant)
        ]

    @cached_property
    def per_label(self) -> list[dict[str, Any]]:
        counts = Confusion.by_label(self.truth.true, self.known_predictions)
        weighted = Confusion.by_label(self.truth.true, self.known_predictions, self.weights)
        miss_cost, false_alarm_cost = self.cost.itemise(self.truth, self.predicted, self.weights)
        columns = {
            "label": self.truth.names,
            "positives": (counts.tp + counts.fn).astype(int).tolist(),
            "misses": counts.fn.astype(int).tolist(),
            "false_alarms": counts.fp.astype(int).tolist(),
            # Precision with no prediction, or recall with no positive, is undefined.
            "precision": where_defined(weighted.precision, weighted.tp + weighted.fp > 0),
            "recall": where_defined(weighted.recall, weighted.tp + weighted.fn > 0),
            "f1": where_defined(weighted.f1, weighted.occurs),
            "miss_cost": miss_cost.tolist(),
            "false_alarm_cost": false_alarm_cost.tolist(),
        }
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def costliest_rows(cost: Cost, truth: Labels, predicted: Matrix, weights: Array | None = None) -> Array:
    """The first few rows that have a mistake, from the highest cost down. Ties go to the row with more mistakes."""
    predicted = as_sparse(truth.where_known(predicted))
    n_mistakes = row_sums(predicted != truth.true)
    if weights is not None:
        n_mistakes[weights == 0] = 0
    order = np.lexsort((-n_mistakes, -cost.row_wise.row_costs(truth, predicted)))
    return order[n_mistakes[order] > 0][:_ROWS_SHOWN]
