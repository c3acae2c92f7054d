"""Finding the tables that hold a model's corrected mistakes. Their rows are harder than usual ones.

Nothing in such a table says what it is, but a model gets far fewer of its rows right than of the earlier tables'.
"""

import warnings
from dataclasses import replace
from functools import cached_property

import numpy as np

from labelcost.columns.tag_column import tag_key
from labelcost.core.arrays import Array, Matrix
from labelcost.features.batches import Batch
from labelcost.features.fingerprints import row_hashes
from labelcost.labels.labels import Labels
from labelcost.labels.renames import renamed
from labelcost.labels.sets import as_sparse, row_sums, sets_at
from labelcost.methods.auto.estimator import AutoClassifier
from labelcost.methods.base.fitting import stored_held_out
from labelcost.pipeline.pipeline import Pipeline
from labelcost.pipeline.updating import columns_for_old_model

_FEWEST_ROWS = 5
_FEWEST_USUAL_ROWS = 30
_MOST_ROWS = 300
_MOST_USUAL_ROWS = 1500
# The model that made the mistakes gets hardly any of them right. Another model gets some right.
_MOST_RIGHT_BY_OLD_MODEL = 0.15  # As a multiple of the share of usual rows that it gets right.
_MOST_RIGHT_BY_QUICK_MODEL = 0.5
# A usual table that is taken for a hard one only leaves fewer rows for the estimate, so little evidence is asked for.
_STANDARD_ERRORS = 2.0


def with_hard_tables_marked(batch: Batch, old: Pipeline | None, n_jobs: int | None = None) -> Batch:
    """The batch, which has its features, with the rows of any such table marked as no fair sample."""
    if batch.origins is None:
        return batch
    is_fair = np.ones(len(batch), bool) if batch.is_fair is None else batch.is_fair.copy()
    judge = None
    notes = []
    for table, name in enumerate(batch.table.table_names):
        rows = np.flatnonzero(is_fair & (batch.origins == table))
        usual = np.flatnonzero(is_fair & (batch.origins < table))  # With those of any table from `pick`.
        if len(rows) < _FEWEST_ROWS or len(usual) < _FEWEST_USUAL_ROWS:
            continue
        judge = judge or _Judge(batch, usual, old, n_jobs)
        if evidence := judge.evidence_of_hardness(rows):
            is_fair[rows] = False
            notes.append(
                f"{name} seems to hold corrected mistakes or reviewed rows: {evidence}. "
                "The model learns from its rows, but they are not used to estimate the cost or to certify a target. "
                "If they are a fair sample of new rows, give this table first."
            )
    return replace(batch, is_fair=is_fair).with_notes(*notes) if notes else batch


class _Judge:
    """Compares some rows of a batch with its `usual` rows."""

    def __init__(self, batch: Batch, usual: Array, old: Pipeline | None, n_jobs: int | None) -> None:
        self._batch = batch
        self._hashes = row_hashes(batch.values)
        self._usual = usual
        self._old = old if old and _can_answer(old, batch) else None
        self._n_jobs = n_jobs

    def evidence_of_hardness(self, rows: Array) -> str | None:
        fingerprints = self._old.schema.fingerprints if self._old and self._old.schema else None
        # The old model is right about the corrections that it has been trained on since.
        if fingerprints and not fingerprints.training_share(self._hashes[rows]):
            are_right = self._right_by_old_model(self._sample(rows, _MOST_ROWS))
            return _evidence("the old model", are_right, self._usual_by_old_model, _MOST_RIGHT_BY_OLD_MODEL)
        model, usual_are_right = self._quick_model
        sample = self._batch.take(self._sample(rows, _MOST_ROWS))
        is_learnt = self._batch.labels.take(self._usual).n_true_by_label > 0
        X = sample.all_features(np.arange(len(sample)), self._n_jobs)
        are_right = _are_right(sample.labels, model.predictor_.predict(X, n_jobs=self._n_jobs), is_learnt)
        return _evidence("a quick model", are_right, usual_are_right, _MOST_RIGHT_BY_QUICK_MODEL)

    def _sample(self, rows: Array, most: int) -> Array:
        return rows[np.argsort(self._hashes[rows], kind="stable")[:most]]

    @cached_property
    def _usual_by_old_model(self) -> Array:
        return self._right_by_old_model(self._sample(self._usual, _MOST_ROWS))

    def _right_by_old_model(self, rows: Array) -> Array:
        """A row that it sends to review does not count as right, so a table of reviewed rows is found too."""
        old = self._old
        assert old and old.schema
        batch = self._batch.take(rows)
        values = {name: batch.values[own] for name, own in columns_for_old_model(old, batch).items()}
        predictor = old.predictor
        decider = predictor.decider(predictor.settings().without_capacity()).with_prices(batch.prices)
        prediction = predictor.run(old.schema.encode(values, self._n_jobs), decider, n_jobs=self._n_jobs)

        key = tag_key(batch.schema.labels.keep_case)
        places = {key(name): place for place, name in enumerate(batch.labels.names)}
        today = renamed(old.label_names, batch.table.renames or {}, key)
        pairs = np.array([(own, places[key(name)]) for own, name in enumerate(today) if key(name) in places], np.intp)
        old_columns, new_columns = pairs.reshape(-1, 2).T
        to_today = sets_at(old_columns, new_columns, (len(today), len(places))).astype(np.int32)
        are_right = _are_right(batch.labels, as_sparse(prediction.labels) @ to_today, to_today.getnnz(axis=0) > 0)
        review = prediction.decision.review if prediction.decision else None
        return are_right if review is None else are_right & ~review

    @cached_property
    def _quick_model(self) -> tuple[AutoClassifier, Array]:
        """A model of the usual rows, and which of those it gets right when they are held out."""
        usual = self._batch.take(self._sample(self._usual, _MOST_USUAL_ROWS))
        model = AutoClassifier(effort="fast", random_state=0, n_jobs=self._n_jobs)
        with warnings.catch_warnings(action="ignore"):  # The real training gives them again.
            model.fit_labels(usual.X, usual.labels, metadata=replace(usual.metadata, is_fair=None))
        held_out = stored_held_out(model.predictor_)
        assert held_out is not None
        predicted = held_out.decide(model.predictor_.decider()).labels
        return model, _are_right(held_out.labels, predicted, np.ones(usual.labels.n_labels, bool))


def _can_answer(old: Pipeline, batch: Batch) -> bool:
    formulas = old.predictor.cost.without_capacity().formulas
    has_prices = all(batch.prices and formula in batch.prices.by_formula for formula in formulas)
    return old.schema is not None and has_prices and len(columns_for_old_model(old, batch)) == len(old.schema.inputs)


def _are_right(truth: Labels, predicted: Matrix, is_judged: Array) -> Array:
    """Which rows have no mistake among their known cells of the labels that are judged."""
    mistakes = truth.where_known(as_sparse(truth.true != as_sparse(predicted)))
    return np.asarray(row_sums(mistakes[:, np.flatnonzero(is_judged)]) == 0)


def _evidence(model: str, are_right: Array, usual_are_right: Array, most_ratio: float) -> str | None:
    share = are_right.mean()
    usual_share = usual_are_right.mean()
    pooled = np.concatenate([are_right, usual_are_right]).mean()
    standard_error = np.sqrt(pooled * (1 - pooled) * (1 / len(are_right) + 1 / len(usual_are_right)))
    if share > most_ratio * usual_share or usual_share - share <= _STANDARD_ERRORS * standard_error:
        return None
    return f"{model} gets {share:.0%} of its rows right by itself, against {usual_share:.0%} in the earlier tables"
