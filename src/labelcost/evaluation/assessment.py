"""A model's predictions set against the truth: all that `evaluate` prints and the report draws."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from labelcost.arrays import Array
from labelcost.costs import Cost
from labelcost.evaluation.metrics import Confusion, criteria


@dataclass(frozen=True, eq=False)
class Assessment:
    """`Y` and `predicted` are (n, K), `constant` is the best constant answer, (K,), and `cost` is bound to the names.

    Labels that training never saw come last. They have no column in `probabilities`.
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

    def cost_of(self, predicted: Array) -> float:
        return float(self.cost.mean(self.Y, predicted, sample_weight=self.weights))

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
        return {
            "rows": len(self.Y),
            "cost_name": str(self.cost),
            "cost": self.cost_of(self.predicted),
            "constant_cost": self.cost_of(self.constant_answers),
            "constant_labels": self.names(self.constant),
            **criteria(self.Y, self.predicted, self.weights),
            "per_label": self._per_label(),
        }

    def _per_label(self) -> list[dict[str, Any]]:
        counts = Confusion.by_label(self.Y, self.predicted)
        weighted = Confusion.by_label(self.Y, self.predicted, self.weights)
        miss_cost, false_alarm_cost = self.cost.itemise(self.Y, self.predicted, self.weights)
        columns = {
            "label": self.label_names,
            "positives": (counts.tp + counts.fn).astype(int).tolist(),
            "misses": counts.fn.astype(int).tolist(),
            "false_alarms": counts.fp.astype(int).tolist(),
            # Precision with no prediction, or recall with no positive, is no figure at all.
            "precision": _where(weighted.tp + weighted.fp > 0, weighted.precision),
            "recall": _where(weighted.tp + weighted.fn > 0, weighted.recall),
            "f1": weighted.f1.tolist(),
            "miss_cost": miss_cost.tolist(),
            "false_alarm_cost": false_alarm_cost.tolist(),
        }
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _where(defined: Array, values: Array) -> list[float | None]:
    return [float(value) if keep else None for keep, value in zip(defined, values, strict=True)]
