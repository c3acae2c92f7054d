"""A model's predictions set against the truth: all that `evaluate` prints and the report draws."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from labelcost.arrays import Array
from labelcost.costs import Cost
from labelcost.costs.labels import with_unknown
from labelcost.evaluation.metrics import Confusion, criteria


@dataclass(frozen=True, eq=False)
class Assessment:
    """`Y` and `predicted` are (n, K), `constant` is the best constant answer, (K,), and `cost` is bound to the names.

    Labels that training never saw come last. They have no column in `probabilities`. `known` (n, K) masks the cells
    that count, and `Y` is 0 in the others. `by` gives each row a value, for each of which the summary has the cost.
    """

    Y: Array
    predicted: Array
    constant: Array
    label_names: Sequence[str]
    cost: Cost
    weights: Array | None = None
    probabilities: Array | None = None
    row_names: Sequence[str] = ()
    previews: Sequence[str] = ()
    known: Array | None = None
    by: Sequence[str] | None = None

    def cost_of(self, predicted: Array) -> float:
        return self.cost.mean_by_weights(self.Y, predicted, self.known)(self.weights)

    @cached_property
    def counted(self) -> Array:
        """The predictions in the known cells, and 0 in the others."""
        return self.predicted if self.known is None else self.predicted & self.known

    @cached_property
    def judged_weights(self) -> Array:
        """Each row's weight in the mean cost."""
        weights = np.ones(len(self.Y)) if self.weights is None else self.weights
        return weights if self.known is None else weights * self.cost.judged_rows(self.known)

    def names(self, label_set: Array) -> list[str]:
        return [self.label_names[k] for k in np.flatnonzero(label_set).tolist()]

    @cached_property
    def constant_answers(self) -> Array:
        return np.tile(self.constant, (len(self.Y), 1))

    @cached_property
    def threshold_answers(self) -> Array | None:
        """What a cost-blind user of the same probabilities would answer."""
        if self.probabilities is None:
            return None
        answers = np.zeros_like(self.predicted)
        answers[:, : self.probabilities.shape[1]] = self.probabilities > 0.5
        return answers

    @cached_property
    def summary(self) -> dict[str, Any]:
        self.cost.check_judged(self.known)
        return {
            "rows": len(self.Y),
            "unknown": 0 if self.known is None else int(self.known.size - np.count_nonzero(self.known)),
            "cost_name": str(self.cost),
            "cost": self.cost_of(self.predicted),
            "constant_cost": self.cost_of(self.constant_answers),
            "constant_labels": self.names(self.constant),
            **criteria(with_unknown(self.Y, self.known), self.predicted, self.weights),
            "per_label": self._per_label(),
            **({} if self.by is None else {"by": self._by_value(self.by)}),
        }

    def _by_value(self, by: Sequence[str]) -> list[dict[str, Any]]:
        rows_of: dict[str, list[int]] = {}
        for row, value in enumerate(by):
            rows_of.setdefault(value, []).append(row)
        return [
            {
                "value": value,
                "rows": len(rows),
                "cost": self._cost_in(np.array(rows), self.predicted),
                "constant_cost": self._cost_in(np.array(rows), self.constant_answers),
            }
            for value, rows in sorted(rows_of.items(), key=lambda item: _natural_order(item[0]))
        ]

    def _cost_in(self, rows: Array, predicted: Array) -> float | None:
        weights, known = self.judged_weights[rows], None if self.known is None else self.known[rows]
        if not weights.any():
            return None
        return self.cost.for_rows(rows).mean_by_weights(self.Y[rows], predicted[rows], known)(weights)

    def _per_label(self) -> list[dict[str, Any]]:
        counts = Confusion.by_label(self.Y, self.counted)
        weighted = Confusion.by_label(self.Y, self.counted, self.weights)
        miss_cost, false_alarm_cost = self.cost.itemise(self.Y, self.predicted, self.weights, self.known)
        columns = {
            "label": self.label_names,
            "positives": (counts.tp + counts.fn).astype(int).tolist(),
            "misses": counts.fn.astype(int).tolist(),
            "false_alarms": counts.fp.astype(int).tolist(),
            # Precision with no prediction, or recall with no positive, is no figure at all.
            "precision": _where(weighted.tp + weighted.fp > 0, weighted.precision),
            "recall": _where(weighted.tp + weighted.fn > 0, weighted.recall),
            "f1": _where(weighted.occurs, weighted.f1),
            "miss_cost": miss_cost.tolist(),
            "false_alarm_cost": false_alarm_cost.tolist(),
        }
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _natural_order(text: str) -> list[str]:
    """Week 2 comes before week 10."""
    return [part.zfill(30) if part.isdigit() else part for part in re.split(r"(\d+)", text)]


def _where(defined: Array, values: Array) -> list[float | None]:
    return [float(value) if keep else None for keep, value in zip(defined, values, strict=True)]
