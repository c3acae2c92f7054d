"""Running a pipeline on labelled rows, one batch at a time, and gathering what an `Assessment` needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from labelcost.columns.blank_rows import SURE_PROBABILITY, check_evaluated_rows
from labelcost.columns.tag_column import tag_key
from labelcost.core.arrays import Array, Matrix
from labelcost.core.errors import InputError, listing, warn
from labelcost.core.keywords import keyword
from labelcost.core.limits import MAX_LABELS
from labelcost.costs import Cost, CostLike
from labelcost.evaluation.answering import (
    Answered,
    LabelledRows,
    check_price_rows,
    cost_to_decide_for,
    group_cells,
    groups_of,
)
from labelcost.evaluation.assessment import Assessment, Explanations, ModelOutputs, RowDetails, costliest_rows
from labelcost.evaluation.baselines import ConstantAnswers
from labelcost.evaluation.metrics import DEPTHS
from labelcost.explain.format import Reason
from labelcost.explain.reasons import explain, permutation_importance
from labelcost.features.batches import Batch
from labelcost.features.fingerprints import row_hashes
from labelcost.features.new_rows import read_segments
from labelcost.features.request import Request
from labelcost.io.sources import source_name
from labelcost.labels.hierarchy import Hierarchy
from labelcost.labels.labels import Labels
from labelcost.labels.sets import as_sparse, column_sums, multiply, pad_columns, top_k, vstack
from labelcost.methods.base.predictor import Predictor
from labelcost.pipeline.pipeline import Pipeline

_SAMPLED_ROWS_PER_BATCH = 250
_NO_LINKS = np.zeros((0, 2), np.int64)


@dataclass(frozen=True, eq=False)
class _Measured:
    """What is kept of a batch's labelled rows and their prediction. Their values and features would take much room.

    `is_sure` marks the cells that the model is sure are true, and is None if it has no probabilities.
    """

    labels: Labels
    weights: Array
    hashes: Array
    predicted: Matrix
    is_sure: Matrix
    outputs: ModelOutputs


class _Described(NamedTuple):
    """How a person knows each of a batch's rows, and its cells in the columns that grouped the training rows."""

    numbers: Array
    names: list[str]
    previews: list[str]
    group_cells: list[list[Any]]


def assess(
    pipeline: Pipeline,
    request: Request,
    cost: CostLike | None = None,
    n_jobs: int | None = None,
    for_report: bool = False,
    with_previews: bool = False,
    by: Sequence[str] = (),
) -> Assessment:
    """Score the answers under `cost`, and decide them for it too if the model can. Only labelled rows count."""
    predictor = pipeline.predictor
    source = source_name(request.source)
    scoring_cost = predictor.settings(cost)
    deciding_cost = None if cost is None else cost_to_decide_for(predictor, scoring_cost, "this model")
    by_row = scoring_cost.n_rows is not None  # Such prices are for the whole table, which is then read as one batch.
    needs_costs = bool(scoring_cost.review or scoring_cost.capacity or (for_report and predictor.has_probabilities))
    request = replace(request, with_labels=True).for_cost(scoring_cost)
    schema = pipeline.schema_for(request)
    segments = {column: read_segments(schema, request, column) for column in by}

    unseen: dict[str, int] = {}
    measured = []
    described = []
    samples = _ReportSamples(scoring_cost, with_previews) if for_report and not by_row else None
    capacity = None
    table = LabelledRows(schema, request, by_row, n_jobs)
    for answered in table.answered(predictor, deciding_cost, needs_costs):
        batch = replace(answered.batch, labels=_following_renames(answered.batch.labels, pipeline))
        answered = answered._replace(batch=batch)
        unseen = _with_unseen_tags(unseen, batch.labels, source)
        measured.append(_measure(answered, needs_costs, for_report))
        described.append(_describe(batch, with_previews))
        if answered.prediction.decision:
            capacity = answered.prediction.decision.capacity
        if samples:
            samples.add(answered)

    is_labelled = table.is_labelled
    cautions = _check_rows(source, measured, len(is_labelled), unseen)
    hashes = np.concatenate([each.hashes for each in measured])
    training_share = schema.fingerprints.training_share(hashes) if schema.fingerprints else 0.0
    if training_share:
        cautions.append(
            f"about {training_share:.0%} of these rows were in training, so the figures are too optimistic. "
            "Evaluate on rows that the model has not seen."
        )
    if late := _unused_late_labels(pipeline, measured):
        measured = [_with_unknown_labels(each, late) for each in measured]
        names = listing(pipeline.label_names[label] for label in late)
        cautions.append(
            f"no row has {names}. The rows may have been labelled before such a tag existed, so it is not scored."
        )
    for caution in cautions:
        warn(f"{source}: {caution}")
    check_price_rows(scoring_cost, len(is_labelled))
    scoring_cost = scoring_cost.with_prices(table.prices)
    constants = ConstantAnswers(scoring_cost, len(is_labelled))
    rules = predictor.with_hierarchy(scoring_cost.rules)
    if not all(is_labelled):
        scoring_cost = scoring_cost.for_rows(np.flatnonzero(is_labelled))
    weights = _weights(measured)
    constant = constants.best(Labels.concatenate([each.labels for each in measured]), scoring_cost, rules, weights)
    truth = Labels.concatenate([each.labels.with_unseen_tags(unseen) for each in measured])
    assessment = Assessment(
        truth,
        predicted=pad_columns(vstack([each.predicted for each in measured]), truth.n_labels),
        constant=np.pad(constant.astype(np.int8), (0, len(unseen))),
        cost=scoring_cost.extended(list(unseen)),
        weights=weights,
        outputs=replace(_concatenate_outputs([each.outputs for each in measured]), capacity=capacity),
        rows=RowDetails(
            names=[name for each in described for name in each.names],
            previews=[preview for each in described for preview in each.previews],
            segments={column: list(compress(values, is_labelled)) for column, values in segments.items()},
            groups=groups_of([each.group_cells for each in described]),
            numbers=np.concatenate([each.numbers for each in described]),
        ),
        cautions=cautions,
        may_give_all=constants.may_give_all,
        training_share=training_share,
    )
    if samples is None:
        return assessment
    shown = costliest_rows(assessment.cost, truth, assessment.predicted, weights)
    return replace(assessment, explanations=samples.explain(predictor, shown, deciding_cost, n_jobs))


# What is kept of each batch.


def _following_renames(labels: Labels, pipeline: Pipeline) -> Labels:
    """A table may still have a tag under the name that it had before an update of the model."""
    if not (labels.unseen and pipeline.renames and pipeline.schema):
        return labels
    layout = pipeline.schema.labels
    key = tag_key(layout.keep_case)
    columns = {key(name): column for column, name in enumerate(labels.names)}
    todays = {key(name): columns[key(today)] for name, today in pipeline.renames.items() if key(today) in columns}
    written = {tag: todays[key(tag)] for tag in labels.unseen if key(tag) in todays}
    return labels.closed(labels.names, layout.hierarchy or Hierarchy(labels.n_labels, _NO_LINKS), written)


def _with_unseen_tags(numbers: dict[str, int], labels: Labels, source: str) -> dict[str, int]:
    """The `numbers` of the tags that training never saw, continued for any more that these rows have."""
    if not labels.unseen:
        return numbers
    numbers = dict(numbers)
    for tag in compress(labels.unseen, column_sums(labels.unseen_sets)):
        numbers.setdefault(tag, len(numbers))
    if len(numbers) > MAX_LABELS:
        raise InputError(f"{source}: over {MAX_LABELS:,} tags are new to the model. Is {keyword('labels')} right?")
    return numbers


def _measure(answered: Answered, keeps_costs: bool, keeps_probabilities: bool) -> _Measured:
    batch, prediction, probabilities = answered
    weights = np.ones(len(batch)) if batch.weights is None else batch.weights
    decision = prediction.decision
    is_sure = None
    outputs = ModelOutputs()
    if decision is not None:
        is_sure = as_sparse(probabilities >= SURE_PROBABILITY)
        outputs = ModelOutputs(
            probabilities=probabilities.astype(np.float32) if keeps_probabilities else None,
            likeliest=_likeliest_known(probabilities, batch.labels.unknown),
            expected_cost=decision.expected_cost if keeps_costs else None,
            reviewed=decision.review,
        )
    return _Measured(batch.labels, weights, row_hashes(batch.values), as_sparse(prediction.labels), is_sure, outputs)


def _likeliest_known(probabilities: Matrix, unknown: Matrix) -> Array:
    """Each row's first few known labels by falling probability, and -1 where it has no more."""
    if unknown.nnz and sparse.issparse(probabilities):
        probabilities = probabilities - multiply(probabilities, unknown)
    elif unknown.nnz:
        probabilities = np.where(unknown.toarray(), -1, probabilities)
    columns, values = top_k(probabilities, min(max(DEPTHS), probabilities.shape[1]))
    return np.where(values < 0, -1, columns)


def _describe(batch: Batch, with_previews: bool) -> _Described:
    first_ids = next(iter(batch.ids.values()), None)
    id_texts = [""] * len(batch) if first_ids is None else first_ids.texts()
    return _Described(batch.row_numbers, id_texts, batch.preview if with_previews else [], group_cells(batch))


class _ReportSamples:
    """The few rows that a report looks into: the costliest of each batch, and some that are spread evenly over it."""

    def __init__(self, cost: Cost, with_reasons: bool) -> None:
        self._cost = cost
        self._with_reasons = with_reasons  # Reasons quote a row's words.
        self._costliest: list[tuple[Array, Answered]] = []  # With their positions among all the labelled rows.
        self._spread: list[Batch] = []
        self._n_rows = 0

    def add(self, answered: Answered) -> None:
        batch = answered.batch
        step = -(-len(batch) // _SAMPLED_ROWS_PER_BATCH)
        self._spread.append(batch.take(np.arange(0, len(batch), step)))
        if self._with_reasons and answered.probabilities is not None:
            unseen = batch.labels.unseen
            truth = batch.labels.with_unseen_tags({tag: number for number, tag in enumerate(unseen)})
            cost = self._cost.with_prices(batch.prices).extended(unseen)
            rows = costliest_rows(cost, truth, pad_columns(answered.prediction.labels, truth.n_labels), batch.weights)
            self._costliest.append((self._n_rows + rows, answered.take(rows)))
        self._n_rows += len(batch)

    def explain(self, predictor: Predictor, shown: Array, cost: Cost | None, n_jobs: int | None) -> Explanations:
        """The columns' importances, and reasons for those of the rows `shown` that were kept."""
        reasons: dict[int, list[Reason]] = {}
        for positions, answered in self._costliest:
            kept = np.flatnonzero(np.isin(positions, shown))
            if len(kept):
                rows, prediction, _ = answered.take(kept)
                found = explain(predictor, rows, cost, None, n_jobs, prediction)
                reasons.update(zip(positions[kept].tolist(), found, strict=True))
        sample = Batch.concatenate(self._spread)
        return Explanations(reasons, sample.schema.describe(), permutation_importance(predictor, sample, n_jobs))


# The batches together.


def _check_rows(source: str, measured: list[_Measured], n_rows: int, unseen: dict[str, int]) -> list[str]:
    """Refuse a table with nothing to count. Return a caution for whatever distorts its figures."""
    if not measured:
        raise InputError(f"{source}: no row has known labels to evaluate on. To tag it, use labelcost predict.")
    if not any(each.weights.any() for each in measured):
        raise InputError(f"{source}: every row has the weight 0, so there is nothing to evaluate on.")
    cautions = []
    n_unlabelled = n_rows - sum(len(each.labels) for each in measured)
    if n_unlabelled:
        cautions.append(f"{n_unlabelled:,} of {n_rows:,} rows have no known label and are left out.")
    if unseen:
        cautions.append(f"training never saw {listing(unseen)}. Wherever such a tag is true, it counts as missed.")
    if measured[0].is_sure is not None:
        check_evaluated_rows(source, [each.labels for each in measured], vstack([each.is_sure for each in measured]))
    return cautions


def _unused_late_labels(pipeline: Pipeline, measured: list[_Measured]) -> list[int]:
    """The tags that an update has added, and that these rows never use. Training took those as unknown too."""
    if not (pipeline.choices and pipeline.schema and pipeline.schema.labels.tag_column):
        return []
    is_used = np.any([each.labels.n_true_by_label for each in measured], axis=0)
    return np.flatnonzero(np.isin(pipeline.label_names, pipeline.choices.late_labels) & ~is_used).tolist()


def _with_unknown_labels(measured: _Measured, columns: list[int]) -> _Measured:
    labels = measured.labels.with_unknown_labels(np.isin(np.arange(measured.labels.n_labels), columns))
    likeliest = measured.outputs.likeliest
    if likeliest is not None:
        is_unknown = np.isin(likeliest, columns)
        known_first = np.argsort(is_unknown, axis=1, kind="stable")
        likeliest = np.take_along_axis(np.where(is_unknown, -1, likeliest), known_first, axis=1)
    outputs = replace(measured.outputs, likeliest=likeliest)
    return replace(measured, labels=labels, outputs=outputs)


def _weights(measured: list[_Measured]) -> Array | None:
    weights = np.concatenate([each.weights for each in measured])
    return None if (weights == 1).all() else weights


def _concatenate_outputs(parts: list[ModelOutputs]) -> ModelOutputs:
    def concatenate(arrays: list[Any]) -> Any:
        if arrays[0] is None:
            return None
        return vstack(arrays) if arrays[0].ndim == 2 else np.concatenate(arrays)

    return ModelOutputs(
        probabilities=concatenate([part.probabilities for part in parts]),
        likeliest=concatenate([part.likeliest for part in parts]),
        expected_cost=concatenate([part.expected_cost for part in parts]),
        reviewed=concatenate([part.reviewed for part in parts]),
    )
