"""An honest estimate of a model's cost, from rows that it was not trained on."""

from typing import Any

import numpy as np
from sklearn.base import clone

from labelcost.arrays import Array
from labelcost.decision import best_constant
from labelcost.evaluation.splits import StratifiedLabelShuffleSplit
from labelcost.features.training import Training

DEFAULT_SHARE = 0.2
_FEWEST_ROWS = 10

Rows = tuple[Array, Array]


def hold_out(training: Training, share: float | None, seed: int) -> Rows | None:
    """Training rows and held-out rows, alike in their labels, with no group on both sides."""
    if share == 0 or (share is None and len(training.Y) < _FEWEST_ROWS):
        return None
    splitter = StratifiedLabelShuffleSplit(test_size=share or DEFAULT_SHARE, random_state=seed)
    return next(splitter.split(training.Y, training.Y, training.groups))


def cost_on_held_out_rows(estimator: Any, training: Training, rows: Rows) -> dict[str, Any]:
    """Train afresh, features and all, without the held-out rows."""
    train, held = rows
    schema, X = training.fit_schema(train)
    twin = clone(estimator).fit(X, training.Y[train], _weights(training, train), label_names=training.label_names)
    predicted = twin.predict(training.transform(schema, held))
    cost = twin.predictor_.cost.mean(training.Y[held], predicted, _weights(training, held))
    return {"rows": len(held), "out_of_fold": False, "cost": cost} | _constant(twin.predictor_, training, train, held)


def cost_out_of_fold(estimator: Any, training: Training) -> dict[str, Any]:
    """What a fitted estimator that validates itself has already measured."""
    rows = np.arange(len(training.Y))
    figures = {"rows": int(estimator.held_out_rows_), "out_of_fold": True, "cost": float(estimator.held_out_cost_)}
    return figures | _constant(estimator.predictor_, training, rows, rows)


def _constant(predictor: Any, training: Training, train: Array, held: Array) -> dict[str, Any]:
    answer = best_constant(training.Y[train], predictor.cost, predictor.rules, _weights(training, train))
    cost = predictor.cost.mean(training.Y[held], np.tile(answer, (len(held), 1)), _weights(training, held))
    return {"constant_cost": cost, "constant_labels": [training.label_names[k] for k in np.flatnonzero(answer)]}


def _weights(training: Training, rows: Array) -> Array | None:
    return None if training.sample_weight is None else training.sample_weight[rows]
