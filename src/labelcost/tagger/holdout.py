"""An honest estimate of a model's cost, from rows that it was not trained on."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from labelcost.arrays import Array
from labelcost.decision import best_constant
from labelcost.evaluation.splits import StratifiedLabelShuffleSplit
from labelcost.features.examples import Examples
from labelcost.methods.base.estimator import Estimator
from labelcost.tagger.pipeline import Pipeline
from labelcost.tagger.training import train_pipeline

_USUAL_SHARE = 0.2
_FEWEST_ROWS = 10


class Holdout(NamedTuple):
    train: Array
    held: Array


def hold_out(examples: Examples, share: float | None, seed: int) -> Holdout | None:
    """Training rows and held-out rows, alike in their labels, with no group on both sides."""
    if share == 0 or (share is None and len(examples) < _FEWEST_ROWS):
        return None
    splitter, Y = StratifiedLabelShuffleSplit(test_size=share or _USUAL_SHARE, random_state=seed), examples.Y
    return Holdout(*next(splitter.split(Y, Y, examples.groups)))


def cost_on_held_out_rows(estimator: Estimator, examples: Examples, rows: Holdout) -> dict[str, Any]:
    """Train afresh, features and all, without the held-out rows."""
    train, held = examples.take(rows.train), examples.take(rows.held)
    twin = train_pipeline(clone(estimator), train)
    assert twin.schema is not None
    predicted = twin.predictor.predict(twin.schema.encode(held.values), n_jobs=estimator.n_jobs)
    cost = twin.predictor.cost.mean(held.Y, predicted, held.weights)
    return {"rows": len(held), "out_of_fold": False, "cost": cost} | _constant(twin, train, held)


def cost_out_of_fold(pipeline: Pipeline, examples: Examples) -> dict[str, Any] | None:
    """What an estimator that validates itself has already measured."""
    fitted = pipeline.estimator.fitted
    if "held_out_cost_" not in fitted:
        return None
    figures = {"rows": int(fitted["held_out_rows_"]), "out_of_fold": True, "cost": float(fitted["held_out_cost_"])}
    return figures | _constant(pipeline, examples, examples)


def _constant(pipeline: Pipeline, train: Examples, held: Examples) -> dict[str, Any]:
    predictor = pipeline.predictor
    answer = best_constant(train.Y, predictor.cost, predictor.rules, train.weights)
    cost = predictor.cost.mean(held.Y, np.tile(answer, (len(held), 1)), held.weights)
    return {"constant_cost": cost, "constant_labels": [pipeline.label_names[k] for k in np.flatnonzero(answer)]}
