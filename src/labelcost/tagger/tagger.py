"""`Tagger`: a table in, label names out."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError

from labelcost.arrays import Array, Matrix
from labelcost.costs import get_cost
from labelcost.decision import prepare
from labelcost.errors import InputError, warn
from labelcost.features.reading import read_training
from labelcost.features.schema import Schema
from labelcost.io.options import ReadOptions
from labelcost.methods.table import get_method
from labelcost.tagger.answers import label_lists
from labelcost.tagger.record import TaggerRecord

_SHARED = ("cost", "rules", "random_state", "n_jobs", "verbose")


class Tagger(BaseEstimator):
    """Learns to tag the rows of a table: a pandas or polars frame, or the path of a file.

    Parameters
    ----------
    cost, rules, random_state, n_jobs, verbose : as for every estimator. None leaves the estimator's own.
    estimator : any of labelcost's estimators. None is `AutoClassifier`, whose cost is "f1".

    Attributes
    ----------
    label_names_ : the labels, in the order of the columns of `predict_proba`.
    estimator_ : the fitted estimator.
    """

    schema_: Schema
    estimator_: Any

    def __init__(
        self,
        cost: Any = None,
        *,
        rules: Any = None,
        estimator: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.cost = cost
        self.rules = rules
        self.estimator = estimator
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, table: Any, labels: Any = None, **reading: Any) -> Self:
        """Infer each column's role, and train.

        `labels` is the tag column, or a list, pattern or count of 0/1 columns. The other keywords override what is
        detected: `header`, `encoding`, `separator`, `decimal`, `sheet`, `skip_rows`, `date_order`, `tag_separator`,
        `keep_case`, `label_names`, and `roles`, a dict such as ``{"zip": "category"}``.
        """
        estimator = self._new_estimator()
        cost = get_cost(estimator.cost)
        training = read_training(table, labels, ReadOptions(**reading))
        prepare(cost, estimator.rules, training.label_names)
        schema, X = training.fit_schema()
        for note in training.notes:
            warn(note)
        estimator.fit(X, training.Y, training.sample_weight, label_names=training.label_names)
        self.schema_, self.estimator_ = schema, estimator
        return self

    def predict(self, table: Any, cost: Any = None, rules: Any = None, **reading: Any) -> list[list[str]]:
        """The names of each row's cheapest label set. `cost` and `rules` are as for the estimator's `predict`."""
        cost = None if cost is None else get_cost(cost)
        names, tags, chunks = self.label_names_, [], self._features(table, reading)
        if (cost and cost.n_rows is not None) or getattr(rules, "banned", None) is not None:
            chunks = _as_one(list(chunks))  # Prices and bans by row are for the whole table.
        for X in chunks:
            tags += label_lists(self.estimator_.predictor_.predict(X, cost, rules, self._n_jobs()), names)
        return tags

    def predict_proba(self, table: Any, **reading: Any) -> Array:
        """Each label's probability, of shape (n, K)."""
        empty, predictor = np.empty((0, len(self.label_names_))), self.estimator_.predictor_
        return np.vstack([empty, *(predictor.predict_proba(X, self._n_jobs()) for X in self._features(table, reading))])

    @property
    def label_names_(self) -> list[str]:
        if not hasattr(self, "estimator_"):
            raise NotFittedError('This Tagger is not fitted yet. Call fit(table, labels="COLUMN") first.')
        return list(self.schema_.label_names)

    @classmethod
    def of(cls, schema: Schema, estimator: Any) -> Self:
        """Internal: a fitted Tagger from its fitted parts."""
        tagger = cls(estimator=clone(estimator))
        tagger.schema_, tagger.estimator_ = schema, estimator
        return tagger

    def to_record(self) -> TaggerRecord:
        _ = self.label_names_
        return TaggerRecord(self.schema_, self.estimator_.to_record())

    def _new_estimator(self) -> Any:
        if self.estimator is not None and not hasattr(self.estimator, "to_record"):
            raise InputError(
                f"estimator must be one of labelcost's, not {self.estimator!r:.60}. "
                "To use a scikit-learn classifier, pass estimator=labelcost.BinaryRelevance(estimator=...)."
            )
        estimator = get_method("auto").build() if self.estimator is None else clone(self.estimator)
        return estimator.set_params(**{name: value for name in _SHARED if (value := getattr(self, name)) is not None})

    def _n_jobs(self) -> int | None:
        return self.estimator_.n_jobs if self.n_jobs is None else self.n_jobs

    def _features(self, table: Any, reading: dict[str, Any]) -> Iterator[Matrix]:
        return (batch.X for batch in self.schema_.batches(table, ReadOptions(**reading)))


def _as_one(chunks: list[Matrix]) -> Iterator[Matrix]:
    if chunks:
        yield sparse.vstack(chunks, format="csr") if sparse.issparse(chunks[0]) else np.vstack(chunks)
