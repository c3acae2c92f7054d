"""Micro and macro F1, which are costs of a whole table and not of one row."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from labelcost.arrays import Array
from labelcost.costs.cost import Cost
from labelcost.costs.formula import AVERAGED
from labelcost.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class AveragedF1(Cost, kind="costs.averaged_f1"):
    name: str

    per_row: ClassVar[bool] = False

    def __post_init__(self) -> None:
        self.require(self.name in AVERAGED, f'unknown name "{self.name}"')

    def __str__(self) -> str:
        return self.name

    def mean(self, Y_true: Any, Y_pred: Any, sample_weight: Any = None) -> float:
        """One minus the F1 score. A label that is neither present nor predicted costs nothing."""
        _, truth, predicted = self._checked(Y_true, Y_pred, same_rows=True)
        weights = np.ones(len(truth)) if sample_weight is None else np.asarray(sample_weight, dtype=np.float64)
        wrong, total = weights @ (truth ^ predicted), weights @ (truth + predicted)
        if self.name == "micro_f1":
            wrong, total = wrong.sum(), total.sum()
        return float(np.mean(wrong / np.maximum(total, 1e-300)))

    def of_pairs(self, truth: Array, predicted: Array) -> Array:
        raise InputError(f"{self.name} is a cost of a whole table, not of one row. Use mean, or the cost f1.")

    of_all_pairs = of_pairs
