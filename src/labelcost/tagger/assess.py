"""A pipeline's predictions on labelled rows."""

from dataclasses import replace

import numpy as np

from labelcost.arrays import Array
from labelcost.costs import Cost, CostLike, get_cost
from labelcost.decision import best_constant
from labelcost.errors import InputError, listing, warn
from labelcost.evaluation.assessment import Assessment
from labelcost.features.batches import Batch, Request
from labelcost.io.sources import source_name
from labelcost.limits import MAX_LABELS
from labelcost.methods.base.predictor import Predictor
from labelcost.tagger.pipeline import Pipeline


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
    truth, predicted, probabilities, row_names, previews = [], [], [], [], []
    unseen: dict[str, list[Array]] = {}
    n_rows = n_known = 0
    for batch in pipeline.batches(replace(request, with_labels=True)):
        assert batch.labels is not None
        rows, n_rows = np.flatnonzero(batch.labels.complete), n_rows + len(batch.labels)
        if not len(rows):
            continue
        truth.append(batch.labels.cells[rows])
        predicted.append(predictor.predict(batch.X[rows], cost=decided, n_jobs=n_jobs))
        for tag, present in batch.labels.unseen.items():
            if present[rows].any():
                unseen.setdefault(tag, []).append(n_known + np.flatnonzero(present[rows]))
        if len(unseen) > MAX_LABELS:
            raise InputError(f"{data}: over {MAX_LABELS:,} tags are new to the model. Is --labels the right column?")
        n_known += len(rows)
        if for_report:
            row_names += _row_names(batch, rows)
            previews += [batch.preview[row] for row in rows]
            if predictor.has_probabilities:
                probabilities.append(predictor.predict_proba(batch.X[rows], n_jobs=n_jobs).astype(np.float32))
    if not n_known:
        raise InputError(f"{data}: no row has known labels to evaluate on. To tag it, use labelcost predict.")
    if n_known < n_rows:
        warn(f"{data}: {n_rows - n_known:,} of {n_rows:,} rows have an unknown label and are left out.")
    if unseen:
        warn(f"{data}: training never saw {listing(unseen)}. Wherever such a tag is true, it counts as missed.")

    Y = np.vstack(truth)
    constant = best_constant(Y, replace(scored, rules=None), (decided and decided.rules) or predictor.rules)
    Y, widening = _with_unseen(Y, unseen), (0, len(unseen))
    return Assessment(
        Y,
        np.pad(np.vstack(predicted).astype(np.int8), ((0, 0), widening)),
        np.pad(constant.astype(np.int8), widening),
        [*predictor.label_names, *unseen],
        scored.extended(list(unseen)),
        probabilities=np.vstack(probabilities) if probabilities else None,
        row_names=row_names,
        previews=previews,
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


def _with_unseen(Y: Array, unseen: dict[str, list[Array]]) -> Array:
    wide = np.pad(Y.astype(np.int8), ((0, 0), (0, len(unseen))))
    for column, rows in enumerate(unseen.values(), Y.shape[1]):
        wide[np.concatenate(rows), column] = 1
    return wide


def _row_names(batch: Batch, rows: Array) -> list[str]:
    ids = next(iter(batch.ids.values()), None)
    return [ids[row] if ids and ids[row] else f"row {batch.row_numbers[row]}" for row in rows]
