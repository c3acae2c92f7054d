"""A pipeline's predictions on labelled rows."""

from dataclasses import replace
from itertools import compress

import numpy as np

from labelcost.columns.labels import UNKNOWN
from labelcost.costs import Cost, CostLike, get_cost
from labelcost.costs.labels import with_unknown
from labelcost.decision import best_constant
from labelcost.errors import warn
from labelcost.evaluation.assessment import Assessment
from labelcost.features.batches import Request, read_parts
from labelcost.io.sources import source_name
from labelcost.methods.base.predictor import Predictor
from labelcost.tagger.pipeline import Pipeline
from labelcost.tagger.truth import Truth


def assess(
    pipeline: Pipeline,
    request: Request,
    cost: CostLike | None = None,
    n_jobs: int | None = None,
    for_report: bool = False,
) -> Assessment:
    predictor, data = pipeline.predictor, source_name(request.source)
    other = None if cost is None else get_cost(cost).bind(predictor.label_names)
    scored, decided = other or predictor.cost, _cost_to_decide_for(predictor, other)
    request = replace(request, with_labels=True)
    parts = None if request.by is None else read_parts(pipeline.schema_for(request), request)
    truth, predicted, probabilities = Truth(data, for_report), [], []
    for batch in pipeline.batches(request, n_jobs):
        X = batch.X[truth.add(batch)]
        predicted.append(predictor.predict(X, cost=decided, n_jobs=n_jobs))
        if for_report and predictor.has_probabilities:
            probabilities.append(predictor.predict_proba(X, n_jobs=n_jobs).astype(np.float32))
    truth.check(pipeline.schema.fingerprints if pipeline.schema else None)

    cells, weights, widening = truth.cells(), truth.weights(), (0, len(truth.unseen))
    Y, known = np.maximum(cells, 0), None if cells.min() > UNKNOWN else cells != UNKNOWN
    own, rules = with_unknown(Y, known)[:, : len(pipeline.label_names)], (decided and decided.rules) or predictor.rules
    return Assessment(
        Y,
        np.pad(np.vstack(predicted).astype(np.int8), ((0, 0), widening)),
        np.pad(best_constant(own, replace(scored, rules=None), rules, weights).astype(np.int8), widening),
        [*predictor.label_names, *truth.unseen],
        scored.extended(list(truth.unseen)),
        weights=weights,
        probabilities=np.vstack(probabilities) if probabilities else None,
        row_names=truth.row_names,
        previews=truth.previews,
        known=known,
        by=parts and list(compress(parts, np.concatenate(truth.counted))),
    )


def _cost_to_decide_for(predictor: Predictor, cost: Cost | None) -> Cost | None:
    own = predictor.cost
    if cost is None or predictor.has_probabilities or replace(cost, rules=None) == replace(own, rules=None):
        return cost
    warn(
        f'this model was trained for "{own}" and cannot decide for another cost. '
        f'Its usual answers are scored under "{cost}".'
    )
    return None
