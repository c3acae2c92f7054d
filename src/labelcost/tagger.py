"""`Tagger`, which is the pipeline as a scikit-learn estimator, and the saving and loading of any model."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError

from labelcost.core.arrays import Matrix, Seed
from labelcost.core.errors import CheckError, InputError, warn
from labelcost.core.limits import MAX_DENSE_LABELS
from labelcost.costs import CostLike, Rules
from labelcost.evaluation.assess import assess
from labelcost.features.batches import Batch
from labelcost.features.pretrained import encoder_settings
from labelcost.features.request import Request
from labelcost.io.files import PathLike
from labelcost.io.input_files import NO_FILES, InputFiles
from labelcost.io.label_spec import LabelSpec
from labelcost.io.options import ReadOptions
from labelcost.io.sources import TableLike
from labelcost.labels.sets import vstack
from labelcost.methods.base.estimator import Estimator
from labelcost.methods.table import get_method
from labelcost.pipeline.outputs import LABELS, Answers, Extras
from labelcost.pipeline.pipeline import Pipeline
from labelcost.pipeline.prediction import no_answers, predict_answers
from labelcost.pipeline.training import TrainListener, TrainOptions, train
from labelcost.pipeline.updating import Update
from labelcost.pipeline.writers import answer_frame
from labelcost.reporting.evaluate import EvaluateOptions, evaluate
from labelcost.store import refusing_damage, write_part

if TYPE_CHECKING:
    import polars as pl

# The parameters that a Tagger passes on to its estimator.
_SHARED = ("cost", "rules", "random_state", "n_jobs", "verbose")


class Tagger(BaseEstimator):
    """A model that predicts labels for the rows of a table.

    A table is the path of a file, a pandas or polars frame, or a list of dicts.

    If a parameter is None, the estimator's own setting is used.

    Parameters
    ----------
    cost : str, path, Prices, Cost or callable, optional
        What a mistake costs. See `get_cost`. The default is the estimator's cost, which is "f1" unless you set it.
    rules : Rules, optional
        Which label sets may be predicted.
    estimator : one of labelcost's estimators, optional
        The method. The default is `AutoClassifier`.
    random_state : int, optional
        The seed. `labelcost train` uses 0.
    n_jobs : int, optional
        The number of threads. -1 means all cores.
    verbose : bool, optional
        Whether to show progress on stderr.
    encoder : str or path, optional
        A pretrained model for the text columns: its name on Hugging Face, or its folder. It needs the "encoders" extra.
        A model file does not hold a folder's path, so after `load` this is the network itself.
    image_encoder : str or path, optional
        The same for columns of image paths.
    fine_tune : bool, default=False
        Whether to train a copy of `encoder` on the rows as well. It needs the "finetune" extra.
    keep_rows : bool, optional
        Whether the model may hold training rows, which anyone who has its file can then read.

    Attributes
    ----------
    label_names_ : list of str
        The labels, in the order of the columns of `predict_proba`.
    estimator_ : estimator
        The fitted estimator.

    Examples
    --------
    >>> import labelcost as lc
    >>> rows = [{"text": "please refund my order", "tags": ["refund"]}, {"text": "my parcel is late", "tags": ["post"]}]
    >>> tagger = lc.Tagger(estimator=lc.BinaryRelevance(C=10)).fit(rows * 5, labels="tags")
    >>> tagger.predict([{"text": "the parcel is late again"}])
    [['post']]
    >>> tagger.decide(rows).columns
    ['row', 'labels', 'expected_cost']
    >>> tagger.evaluate(rows)["f1"]
    1.0
    """

    estimator_: Estimator
    _pipeline: Pipeline
    input_files = NO_FILES  # Internal: those that it was trained on, or loaded from.

    def __init__(
        self,
        cost: CostLike | None = None,
        *,
        rules: Rules | None = None,
        estimator: Estimator | None = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool | None = None,
        encoder: PathLike | None = None,
        image_encoder: PathLike | None = None,
        fine_tune: bool = False,
        keep_rows: bool | None = None,
    ) -> None:
        self.cost = cost
        self.rules = rules
        self.estimator = estimator
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.encoder = encoder
        self.image_encoder = image_encoder
        self.fine_tune = fine_tune
        self.keep_rows = keep_rows

    def fit(
        self,
        table: TableLike | Sequence[TableLike],
        labels: LabelSpec = None,
        *,
        group: str | None = None,
        time: str | None = None,
        weight: str | None = None,
        hierarchy: TableLike | None = None,
        from_model: "Tagger | PathLike | None" = None,
        rename: Mapping[str, str] | None = None,
        **reading: Any,
    ) -> Self:
        """Infer each column's role, and train.

        Parameters
        ----------
        table : path, data frame or list of dicts, or a list of those
            The labelled rows. A row of a later table corrects the row of an earlier one that has its id.
        labels : str, int, path or list of str, optional
            The column of tags, or a list, a pattern or a count of 0/1 columns. It is not needed if the file's format
            marks the labels.
        group : str, optional
            Rows with the same value in this column stay on one side of every split. It is not a feature.
        time : str, optional
            A column of dates or numbers. The model is trained a second time without the latest fifth of the rows, and
            its cost on those becomes ``estimator_.held_out_cost_``.
        weight : str, optional
            A column that says how much each row counts, in training and in `evaluate`. It is not a feature.
        hierarchy : path, data frame or list of dicts, optional
            A table of `label` and `parent`. Ancestors are added to the truth, and to every answer.
        from_model : Tagger or path, optional
            An earlier model. Its roles, cost, rules, method, encoders and reading options are reused, unless you give
            others. It holds no rows, so give the old tables too.
        rename : mapping, optional
            Maps a label's old name to its new name, in the tables and in the settings. Labels that get the same name
            are merged.
        **reading
            Reading options, which override what labelcost detects: `header`, `encoding`, `separator`, `decimal`,
            `sheet`, `skip_rows`, `date_order`, `tag_separator`, `tag_format`, `keep_case`, `label_names`,
            `label_values`, `long`, `missing`, and `roles`, a dict such as ``{"zip": "category"}``.
        """
        old = None if from_model is None else _as_tagger(from_model, "from_model")
        update = None if old is None else Update(old.pipeline, self._stated_cost())
        estimator = self._new_estimator(update)
        options = TrainOptions(
            labels,
            ReadOptions(hierarchy=hierarchy, **reading),
            group,
            time,
            self.encoder,
            self.image_encoder,
            self.fine_tune,
            may_train_twice=time is not None,
            weight=weight,
            rename=rename,
            update=update,
        ).with_old_choices()
        input_files = options.input_files(table, estimator.cost) | (old.input_files if old else NO_FILES)
        trained = train(table, estimator, options, _WarnOfNotes())
        if trained.warning:
            warn(trained.warning)
        self._pipeline = trained.pipeline
        self.estimator_ = estimator
        self.input_files = input_files
        return self

    def predict(
        self, table: TableLike, cost: CostLike | None = None, rules: Rules | None = None, **reading: Any
    ) -> list[list[str]]:
        """Predict each row's cheapest label set, as a list of names.

        Parameters
        ----------
        table : path, data frame or list of dicts
            Rows with the columns that training used, in any order.
        cost, rules : optional
            These override the model's saved settings. Another cost needs a method with probabilities.
        **reading
            As for `fit`. Also `allow_change`, a list of columns that may differ greatly from the training data.
        """
        chunks = self._answers(table, reading, Extras(), cost, rules)
        return [labels for chunk in chunks for labels in chunk.columns[LABELS]]

    def predict_proba(self, table: TableLike, **reading: Any) -> Matrix:
        """The probability of each label, as an array of shape (n, K).

        Above 20,000 labels, it is a CSR matrix that holds only each row's most likely labels.

        Parameters
        ----------
        table, **reading
            As for `predict`.
        """
        pipeline = self.pipeline
        batches = pipeline.batches(Request(table, ReadOptions(**reading)), self._n_jobs)
        dense = len(pipeline.label_names) <= MAX_DENSE_LABELS
        chunks = [pipeline.predictor.predict_proba(batch.X, self._n_jobs, dense) for batch in batches]
        return vstack(chunks or [np.empty((0, len(pipeline.label_names)))])

    def decide(
        self,
        table: TableLike,
        cost: CostLike | None = None,
        rules: Rules | None = None,
        *,
        runner_up: bool = False,
        probabilities: bool = False,
        explain: bool = False,
        top: int | None = None,
        unfamiliar: bool = False,
        **reading: Any,
    ) -> "pl.DataFrame":
        """What `labelcost predict` writes, as a polars frame.

        Parameters
        ----------
        table, cost, rules, **reading
            As for `predict`.
        runner_up : bool
            Whether to add `runner_up`, the second cheapest allowed set, and `runner_up_extra_cost`.
        probabilities : bool
            Whether to add a column `p_LABEL` for each label.
        explain : bool
            Whether to add `explanation`. It has a reason for each predicted label, and for the label that came closest
            to being predicted. A reason has the keys `label`, `given`, `probability`, `changes_at`, `rule` and
            `because`.
        top : int, optional
            Adds `top`: this many of the likeliest labels, each as its `label` and `probability`.
        unfamiliar : bool
            Whether to add `unfamiliar`, which is true for a row that is unlike all rows of training.

        Returns
        -------
        polars.DataFrame
            It has the id columns, or else `row`, and then `labels`. It has `review` if the cost file has a review, and
            `expected_cost` if the method has probabilities.
        """
        import polars as pl

        predictor = self.pipeline.predictor
        extras = Extras(
            probabilities=probabilities,
            expected_cost=predictor.has_probabilities,
            runner_up=runner_up,
            explain=explain,
            top=top,
            unfamiliar=unfamiliar,
        )
        chunks = list(self._answers(table, reading, extras, cost, rules)) or [
            no_answers(predictor, extras, cost, rules)
        ]
        return pl.concat(map(answer_frame, chunks), how="vertical_relaxed")

    def evaluate(
        self,
        table: TableLike,
        labels: LabelSpec = None,
        *,
        cost: CostLike | None = None,
        by: str | Sequence[str] | None = None,
        against: "Tagger | PathLike | None" = None,
        check: bool = False,
        report: PathLike | None = None,
        quote_rows: bool = False,
        **reading: Any,
    ) -> dict[str, Any]:
        """Measure the model on labelled rows.

        Parameters
        ----------
        table, cost, **reading
            As for `predict`.
        labels : optional
            As for `fit`. Needed only if the labels are not where they were in training.
        by : str or list of str, optional
            Also give the figures for each value of these columns. Dates go by month, and numbers by quintile.
        against : Tagger or path, optional
            An older model, which answers the same rows under this model's settings. A gain above 0 means that this
            model is better.
        check : bool, default=False
            Whether to raise `CheckError` if a target is missed, or this model is clearly worse than the older one.
        report : path, optional
            Where to write an HTML page on what the mistakes cost. It needs the "report" extra.
        quote_rows : bool, default=False
            Whether the report may show the ids and the contents of rows.

        Returns
        -------
        dict
            What ``labelcost evaluate --json`` prints.
        """
        old = None if against is None else _as_tagger(against, "against")
        options = EvaluateOptions(
            cost,
            [by] if isinstance(by, str | int) else list(() if by is None else by),
            old and old.pipeline,
            check,
            report,
            quote_rows,
            model_name=self.pipeline.estimator.class_name,
            inputs=self.input_files | (old.input_files if old else NO_FILES) | InputFiles.of(table, labels, cost),
            n_jobs=self._n_jobs,
        )
        figures = evaluate(self.pipeline, Request(table, ReadOptions(**reading), labels=labels), options)
        if figures.get("failures"):
            raise CheckError(" ".join(figures["failures"]), figures)
        return figures

    def score(self, table: TableLike, labels: LabelSpec = None, **reading: Any) -> float:
        """The mean cost on labelled rows, negated so that higher is better.

        Parameters
        ----------
        table, labels, **reading
            As for `evaluate`.
        """
        assessment = assess(self.pipeline, Request(table, ReadOptions(**reading), labels=labels), n_jobs=self._n_jobs)
        return -assessment.mean_cost

    @property
    def label_names_(self) -> list[str]:
        return list(self.pipeline.label_names)

    @property
    def pipeline(self) -> Pipeline:
        """Internal: what was fitted."""
        if not hasattr(self, "_pipeline"):
            raise NotFittedError('This Tagger is not fitted yet. Call fit(table, labels="COLUMN") first.')
        return self._pipeline

    @classmethod
    def of(cls, pipeline: Pipeline, input_files: InputFiles = NO_FILES) -> Self:
        """Internal: the Tagger of a pipeline that was read from the `input_files`."""
        estimator = pipeline.estimator.restore()
        encoders = pipeline.schema.encoders if pipeline.schema else ()
        tagger = cls(estimator=clone(estimator), **encoder_settings(encoders))
        tagger._pipeline = pipeline
        tagger.estimator_ = estimator
        tagger.input_files = input_files
        return tagger

    def to_record(self) -> Pipeline:
        """Internal: what a model file holds."""
        return replace(self.pipeline, estimator=self.estimator_.to_record())

    def _stated_cost(self) -> CostLike | None:
        """An estimator's default cost is not laid over an old model's."""
        own = getattr(self.estimator, "cost", None)
        return self.cost if self.cost is not None or (isinstance(own, str) and own == "f1") else own

    def _new_estimator(self, update: Update | None = None) -> Estimator:
        if not isinstance(self.estimator, Estimator | None):
            raise InputError(
                f"estimator must be one of labelcost's, not {self.estimator!r:.60}. "
                "To use a scikit-learn classifier, pass estimator=labelcost.BinaryRelevance(estimator=...)."
            )
        estimator = get_method("auto").build() if self.estimator is None else clone(self.estimator)
        if update and self.estimator is None:
            estimator = update.estimator()
        if self.keep_rows is not None and "keep_rows" in estimator.get_params(deep=False):
            estimator.set_params(keep_rows=self.keep_rows)
        given = {name: getattr(self, name) for name in _SHARED if getattr(self, name) is not None}
        return estimator.set_params(**given)

    @property
    def _n_jobs(self) -> int | None:
        return self.estimator_.n_jobs if self.n_jobs is None else self.n_jobs

    def _answers(
        self, table: TableLike, reading: dict[str, Any], extras: Extras, cost: CostLike | None, rules: Rules | None
    ) -> Iterator[Answers]:
        return predict_answers(self.pipeline, Request(table, ReadOptions(**reading)), extras, cost, rules, self._n_jobs)


class _WarnOfNotes(TrainListener):
    """In Python, the notes on a training table are warnings."""

    def on_features(self, batch: Batch) -> None:
        for note in batch.table.notes:
            warn(note)


def _as_tagger(given: Any, parameter: str) -> Tagger:
    model = load(given) if isinstance(given, str | os.PathLike) else given
    if not isinstance(model, Tagger):
        raise InputError(f"{parameter} must be a Tagger or the path of its file, not a {type(model).__name__}.")
    return model


def save(model: Estimator | Tagger, path: PathLike) -> None:
    """Write a model file. If writing fails, any old file at that path stays intact.

    An existing file is replaced only if it is a model file. The file of a `Tagger` is as private as the files that it
    was trained on, or loaded from.

    Parameters
    ----------
    model : fitted estimator or Tagger
        The file holds no code. So the model must not have a scikit-learn `estimator`, or a function as its cost.
    path : path
        The usual extension is ``.lcm``.

    Examples
    --------
    >>> import labelcost as lc
    >>> lc.save(lc.BinaryRelevance(C=1).fit([[0], [1]], [[0], [1]]), "model.lcm")
    """
    if not isinstance(model, Estimator | Tagger):
        raise InputError(
            f"save(model, path) takes a labelcost estimator or Tagger, not a {type(model).__name__}. "
            "For a pipeline or a search, use joblib.dump(model, path)."
        )
    inputs = model.input_files if isinstance(model, Tagger) else NO_FILES
    # A model may be saved where it was loaded from. Its other inputs are no model files, and so are safe.
    write_part(model.to_record(), path, replace(inputs, identities=frozenset()))


def load(path: PathLike) -> Any:
    """Load an estimator or a `Tagger` from a model file. Loading runs no code from the file.

    Parameters
    ----------
    path : path
        A file from `save` or from ``labelcost train``, of this release or an earlier one.

    Examples
    --------
    >>> import labelcost as lc
    >>> lc.save(lc.BinaryRelevance(C=1).fit([[0], [1]], [[0], [1]]), "model.lcm")
    >>> lc.load("model.lcm")
    BinaryRelevance(C=1)
    """
    pipeline = Pipeline.read(path)
    with refusing_damage(path):
        if pipeline.schema is None:
            return pipeline.estimator.restore()
        return Tagger.of(pipeline, InputFiles.of(path))
