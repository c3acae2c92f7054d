"""A model's answers to the labelled rows of a table, just as `predict` would give them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from labelcost.columns.groups import group_codes
from labelcost.core.arrays import Array, Matrix
from labelcost.core.errors import InputError, warn
from labelcost.costs import Cost, RowPrices
from labelcost.costs.settings import without_inheritance
from labelcost.decision.result import take_rows
from labelcost.features.batches import Batch
from labelcost.features.new_rows import read_batches
from labelcost.features.request import Request
from labelcost.features.schema import Schema
from labelcost.methods.base.predictor import Prediction, Predictor
from labelcost.pipeline.prediction import predict_batches


class Answered(NamedTuple):
    """The labelled rows of one batch, their `prediction`, and their `probabilities` if the method has any."""

    batch: Batch
    prediction: Prediction
    probabilities: Matrix

    def take(self, rows: Array) -> "Answered":
        whole = self.prediction
        decision = whole.decision and replace(take_rows(whole.decision, rows), capacity=whole.decision.capacity)
        prediction = Prediction(whole.labels[rows], decision, charges=whole.charges and whole.charges.take(rows))
        probabilities = None if self.probabilities is None else self.probabilities[rows]
        return Answered(self.batch.take(rows), prediction, probabilities)


class LabelledRows:
    """Reads a table and answers it. Afterwards, `is_labelled` and `prices` are those of all its rows.

    With `in_one_batch`, the table is read at once, as prices that are given as an array for all its rows need.
    """

    def __init__(self, schema: Schema, request: Request, in_one_batch: bool, n_jobs: int | None) -> None:
        self._batches = read_batches(schema, request, n_jobs, in_one_batch=in_one_batch)
        self._in_one_batch = in_one_batch
        self._n_jobs = n_jobs
        self._prices: list[RowPrices | None] = []
        self.is_labelled: list[bool] = []

    @property
    def prices(self) -> RowPrices | None:
        return RowPrices.concatenate(self._prices)

    def answered(self, predictor: Predictor, cost: Cost | None, needs_costs: bool) -> Iterator[Answered]:
        decider = predictor.decider(cost)
        # A row with no label uses up capacity like any other, and so must be answered too.
        batches = self._read(decider.settings, keeps_all=self._in_one_batch or bool(decider.settings.capacity))
        has_probabilities = predictor.has_probabilities
        predicted = predict_batches(predictor, decider, batches, self._n_jobs, has_probabilities, needs_costs)
        for batch, prediction in predicted:
            answered = Answered(batch, prediction, prediction.probabilities if has_probabilities else None)
            if batch.labels.labelled.all():
                yield answered
            elif batch.labels.labelled.any():
                yield answered.take(np.flatnonzero(batch.labels.labelled))

    def _read(self, cost: Cost, keeps_all: bool) -> Iterator[Batch]:
        for batch in self._batches:
            is_labelled = batch.labels.labelled
            self.is_labelled += is_labelled.tolist()
            self._prices.append(batch.prices)
            check_price_rows(cost, len(batch))
            if keeps_all or is_labelled.all():
                yield batch
            elif is_labelled.any():
                yield batch.take(np.flatnonzero(is_labelled))


def check_price_rows(cost: Cost, n_rows: int) -> None:
    if cost.n_rows not in (None, n_rows):
        raise InputError(f"the prices are for {cost.n_rows:,} rows, but there are {n_rows:,} to evaluate on.")


def cost_to_decide_for(predictor: Predictor, settings: Cost, model_name: str) -> Cost:
    """A method with no probabilities obeys the rules in force, and nothing else."""
    if predictor.has_probabilities:
        return settings
    if settings.capacity:
        raise InputError(f"{model_name} gives no probabilities, so it cannot keep within max_rows or a budget.")
    if not predictor.has_learnt(settings):
        warn(
            f'{model_name} was trained for "{predictor.cost}" and cannot decide for another cost. '
            f'Its usual answers are scored under "{settings}".'
        )
    return without_inheritance(replace(predictor.cost, rules=settings.rules))


def group_cells(batch: Batch) -> list[list[Any]]:
    """The rows' cells in each column that grouped the training rows."""
    columns = {**batch.values, **batch.ids}
    return [list(columns[name]) for name in batch.schema.groups if name in columns]


def groups_of(cells_by_batch: list[list[list[Any]]]) -> Array | None:
    """A code for each row from the batches' `group_cells`, or None if those join no rows."""
    by_column = zip(*cells_by_batch, strict=True)
    columns = [list(chain.from_iterable(cells)) for cells in by_column]
    if not columns:
        return None
    codes = group_codes(columns)
    return codes if codes.max() + 1 < len(codes) else None
