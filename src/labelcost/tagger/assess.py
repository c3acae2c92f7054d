"""A pipeline's predictions on labelled rows."""

from dataclasses import replace
from itertools import compress

import numpy as np

from labelcost.arrays import Array, Matrix
from labelcost.columns.labels import Labels
from labelcost.costs import Cost, CostLike, get_cost
from labelcost.costs.labels import with_unknown
from labelcost.decision import best_constant
from labelcost.errors import warn
from labelcost.evaluation.assessment import Assessment, costliest_rows
from labelcost.evaluation.ranking import DEPTHS
from labelcost.features.batches import Request, read_parts
from labelcost.features.occlusion import Rows
from labelcost.io.sources import source_name
from labelcost.label_sets import as_dense, as_sparse, largest, stacked, widened
from labelcost.methods.base.predictor import Predictor
from labelcost.tagger.exhibits import Exhibits
from labelcost.tagger.pipeline import Pipeline
from labelcost.tagger.truth import Truth


def assess(
    pipeline: Pipeline,
    request: Request,
    cost: CostLike | None = None,
    n_jobs: int | None = None,
    for_report: bool = False,
    with_previews: bool = False,
) -> Assessment:
    predictor, data = pipeline.predictor, source_name(request.source)
    other = None if cost is None else get_cost(cost).bind(predictor.label_names)
    scored, decided = other or predictor.cost, _cost_to_decide_for(predictor, other)
    request = replace(request, with_labels=True)
    parts = None if request.by is None else read_parts(pipeline.schema_for(request), request)
    truth, exhibits = Truth(data, for_report or with_previews), Exhibits()
    predicted, decisions, probabilities, likeliest = [], [], [], []
    for batch in pipeline.batches(request, n_jobs):
        kept = truth.add(batch)
        X = batch.X[kept]
        if scored.review or (for_report and predictor.has_probabilities):
            decisions.append(predictor.decide(X, decided, n_jobs=n_jobs))
        predicted.append(as_sparse(decisions[-1].labels if decisions else predictor.predict(X, decided, n_jobs=n_jobs)))
        if predictor.has_probabilities and len(kept) and batch.labels:
            stated = predictor.predict_proba(X, n_jobs=n_jobs)
            likeliest.append(_likeliest_known(stated, batch.labels.gaps[kept]))
            probabilities += [stated.astype(np.float32)] if for_report else []
        if for_report and len(kept) and batch.labels:
            exhibits.add(Rows.of(batch).take(kept), _costliest(scored, batch.labels.take(kept), predicted[-1]))
    truth.check(pipeline.schema.fingerprints if pipeline.schema else None)

    (Y, known), weights, widening = truth.sets(), truth.weights(), (0, len(truth.unseen))
    own = with_unknown(Y, known)[:, : len(pipeline.label_names)]
    rules = predictor.with_hierarchy((decided and decided.rules) or predictor.rules)
    assessment = Assessment(
        Y,
        widened(stacked(predicted), Y.shape[1]),
        np.pad(best_constant(own, replace(scored, rules=None), rules, weights).astype(np.int8), widening),
        [*predictor.label_names, *truth.unseen],
        scored.extended(list(truth.unseen)),
        weights=weights,
        probabilities=stacked(probabilities) if probabilities else None,
        likeliest=np.vstack(likeliest) if likeliest else None,
        row_names=truth.row_names,
        previews=truth.previews,
        known=known,
        by=parts and list(compress(parts, np.concatenate(truth.counted))),
        expected_cost=np.concatenate([each.expected_cost for each in decisions]) if decisions else None,
        reviewed=np.concatenate([np.asarray(each.review) for each in decisions]) if scored.review else None,
    )
    if not for_report or scored.n_rows:
        return assessment
    shown = costliest_rows(assessment.cost, Y, assessment.predicted, known, weights)
    return replace(assessment, insight=exhibits.insight(predictor, shown, decided, n_jobs))


def _costliest(cost: Cost, labels: Labels, predicted: Array) -> Array:
    if cost.n_rows:
        return np.arange(0)
    Y = labels.with_unseen({tag: number for number, tag in enumerate(labels.unseen)})
    known = widened(labels.gaps, Y.shape[1]).toarray() == 0 if labels.gaps.nnz else None
    return costliest_rows(cost.extended(list(labels.unseen)), Y, widened(predicted, Y.shape[1]), known, None)


def _likeliest_known(probabilities: Matrix, gaps: Matrix) -> Array:
    columns, values = largest(as_dense(probabilities) - 2 * gaps.toarray() if gaps.nnz else probabilities, max(DEPTHS))
    return np.where(values < 0, -1, columns)[:, : probabilities.shape[1]]


def _cost_to_decide_for(predictor: Predictor, cost: Cost | None) -> Cost | None:
    own = predictor.cost
    if cost is None or predictor.has_probabilities or replace(cost, rules=None) == replace(own, rules=None):
        return cost
    warn(
        f'this model was trained for "{own}" and cannot decide for another cost. '
        f'Its usual answers are scored under "{cost}".'
    )
    return None
