"""From a table to a fitted pipeline, and an estimate of its cost.

`train` is the whole sequence. The audit and `compare` fit many models to rows that they have read once, so they enter
it at `fit_pipeline`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from sklearn.base import clone

from labelcost.core.errors import InputError
from labelcost.core.keywords import keyword
from labelcost.costs import get_cost
from labelcost.costs.price_columns import PriceColumns
from labelcost.decision import prepare
from labelcost.features.batches import Batch
from labelcost.features.embedding import ENGLISH, Embedder
from labelcost.features.listed_labels import as_unlabelled, with_listed_labels, with_named_labels
from labelcost.features.reading import ColumnUses, labelled_rows, read_all_rows
from labelcost.features.scores import are_probabilities, score_columns
from labelcost.features.tables import as_tables, read_tables
from labelcost.io.files import PathLike
from labelcost.io.input_files import InputFiles
from labelcost.io.label_spec import LabelSpec
from labelcost.io.options import ReadOptions
from labelcost.io.sources import TableLike
from labelcost.labels.renames import checked_renames
from labelcost.metadata import Metadata
from labelcost.methods.base.estimator import Estimator
from labelcost.methods.base.fitting import FEWEST_FAIR_ROWS
from labelcost.methods.base.record import record_of
from labelcost.methods.label_tree.training import may_rerank
from labelcost.parallel.executor import Executor
from labelcost.pipeline.choices import FILE_FORM, TrainingChoices
from labelcost.pipeline.cross_fitting import with_learnt_scores
from labelcost.pipeline.familiarity import fit_familiarity
from labelcost.pipeline.first_model import embedded_sample, fit_first_model, refuse_what_needs_labels
from labelcost.pipeline.hard_tables import with_hard_tables_marked
from labelcost.pipeline.holdout import (
    DEFAULT_SHARE,
    CostEstimate,
    HoldoutSplit,
    constant_answer_warning,
    holdout_estimate,
    holdout_split,
    own_estimate,
)
from labelcost.pipeline.pipeline import Pipeline
from labelcost.pipeline.provenance import Provenance, today
from labelcost.pipeline.rates import UsualRates
from labelcost.pipeline.updating import Update, with_updated_settings


@dataclass(frozen=True)
class TrainOptions:
    """How to read the table, and how to estimate the cost. The first seven fields are as in `Tagger` and its `fit`.

    `holdout` is the share of the rows to estimate the cost on, and `seed` draws them. 0 gives no estimate. None takes
    the method's own estimate, unless it has none or there is a `time`; then a fifth of the rows is held out.
    Holding rows out takes a second training, which is skipped unless one `may_train_twice`.
    An `executor` runs the method's jobs, in place of this machine's threads.
    `weight` names the column that says how much each row counts.
    `rename` maps old names of labels to new ones. An `update` supplies the cost, and what the other fields leave open.
    """

    labels: LabelSpec = None
    reading: ReadOptions = field(default_factory=ReadOptions)
    group: str | None = None
    time: str | None = None
    encoder: PathLike | None = None
    image_encoder: PathLike | None = None
    fine_tune: bool = False
    holdout: float | None = None
    seed: int = 0
    may_train_twice: bool = True
    executor: Executor | None = None
    weight: str | None = None
    rename: Mapping[str, str] | None = None
    update: Update | None = None

    def with_old_choices(self) -> Self:
        """These options, with the old model's wherever they leave one open."""
        if self.update is None:
            return self
        changes = self.update.encoders(self.encoder, self.image_encoder, self.fine_tune)
        changes |= {use: name for use, name in self.update.named_columns().items() if getattr(self, use) is None}
        may_train_twice = self.may_train_twice or changes.get("time") is not None
        return replace(self, reading=self.update.reading(self.reading), may_train_twice=may_train_twice, **changes)

    def input_files(self, source: TableLike | Sequence[TableLike], cost: object) -> InputFiles:
        """All the files that such a training reads."""
        label_files = self.labels, self.reading.hierarchy, self.reading.label_names
        return InputFiles.of(*as_tables(source), cost, *label_files, self.encoder, self.image_encoder)


class TrainListener:
    """Is told of each stage of `train` before the next one starts. This one does nothing."""

    def on_features(self, batch: Batch) -> None:
        """The rows have been read and have their features. The long part comes next."""

    def on_model(self, pipeline: Pipeline) -> None:
        """The model has been trained. What follows only estimates its cost."""

    def on_second_training(self, n_held_out: int) -> None:
        """Another model is about to be trained without this many rows, for the estimate."""


@dataclass(frozen=True, eq=False)
class Trained:
    """The `pipeline` that was fitted to the `batch`, and any `estimate` of its cost on new rows.

    The estimate is stored in the pipeline. After a second training, that is not the one that the listener was given.
    There is a `warning` if the model is not clearly better than a constant answer.
    """

    pipeline: Pipeline
    batch: Batch
    estimate: CostEstimate | None = None
    warning: str | None = None


def train(
    source: TableLike | Sequence[TableLike],
    estimator: Estimator,
    options: TrainOptions,
    listener: TrainListener | None = None,
) -> Trained:
    """Read the tables, fit `estimator` to it in place, and estimate the cost on new rows."""
    listener = listener or TrainListener()
    date = today()
    batch = read_for_training(source, estimator, options)
    batch = _with_features_for(estimator, batch)
    if not batch.labels.labelled.any():
        listener.on_features(batch)
        pipeline = fit_first_model(estimator, batch)
        pipeline = replace(pipeline, choices=choices_of(batch, options) or None, provenance=Provenance(date, 0))
        listener.on_model(pipeline)
        return Trained(pipeline, batch)
    batch = with_hard_tables_marked(batch, options.update.old if options.update else None, estimator.n_jobs)
    share = options.holdout or DEFAULT_SHARE
    n_fair = len(batch) if batch.is_fair is None else int(batch.is_fair.sum())
    wants_estimate = n_fair >= FEWEST_FAIR_ROWS if options.holdout is None else options.holdout > 0
    split = None
    if wants_estimate and (options.holdout is not None or options.time is not None):
        split = holdout_split(batch, share, options.seed)  # If it cannot be made, that is said before any training.
    listener.on_features(batch)

    pipeline = _fit_for_use(estimator, batch, options.executor)
    pipeline = replace(pipeline, renames=batch.table.renames, choices=choices_of(batch, options) or None)
    estimate = own_estimate(pipeline, batch) if wants_estimate and split is None else None
    held_out_by = "folds" if estimate and estimate.out_of_fold else "certifying"
    pipeline = replace(pipeline, provenance=provenance_of(date, batch, estimate, held_out_by))
    listener.on_model(pipeline)

    if wants_estimate and estimate is None and options.may_train_twice:
        split = split or holdout_split(batch, share, options.seed)
        listener.on_second_training(len(split.held))
        estimate = estimate_by_training_again(estimator, batch, split, options.executor)
        if options.time is not None:
            estimator.set_held_out_cost(estimate.cost, estimate.rows)
            pipeline = replace(pipeline, estimator=record_of(estimator))
        held_out_by = "random" if options.time is None else "time"
        pipeline = replace(pipeline, provenance=provenance_of(date, batch, estimate, held_out_by))
    if estimate is None:
        return Trained(pipeline, batch)
    return Trained(pipeline, batch, estimate, constant_answer_warning(pipeline.predictor, batch, estimate))


def read_for_training(source: TableLike | Sequence[TableLike], estimator: Estimator, options: TrainOptions) -> Batch:
    """The labelled rows, with any embeddings. Each mistake in the options is refused before the work that follows.

    If no row has a label, and the labels' names and an encoder are given, these are unlabelled rows for a first model.
    After any renames, and in an update, the `estimator` is given the cost and the rules for these rows' labels.
    """
    update = options.update
    price_columns = update.price_columns() if update else PriceColumns.for_training(get_cost(estimator.cost))
    embedder = Embedder(options.encoder, options.image_encoder, options.fine_tune, estimator.n_jobs, estimator.verbose)
    read = _read_scores if estimator.learns_from_scores else _read_rows
    batch, old_labels = read(source, options, price_columns)
    if options.reading.label_names is not None and not (update or batch.labels.true.nnz):
        if options.encoder is not None:
            needing_labels = "fine_tune", "image_encoder", "holdout", "time", "rename"
            refuse_what_needs_labels(estimator, **{name: getattr(options, name) for name in needing_labels})
            return embedded_sample(as_unlabelled(batch, options.reading), embedder)
        if batch.table.layout is None:
            advice = f"For a first model from the labels' names alone, add {keyword('encoder', ENGLISH)}"
            raise InputError(f"{batch.table.name}: {batch.table.label_advice}\n{advice}")
    batch = labelled_rows(batch)
    if update:
        batch = batch.with_notes(*update.notes(batch))
    if options.encoder is not None and estimator.gives_labels_by_name:
        batch = with_listed_labels(batch, options.reading, batch.table.renames or ())
    has_embeddings = options.encoder or options.image_encoder or "embedding" in batch.table.roles.values()
    if estimator.prefers_label_trees(batch.labels, features_are_sparse=not has_embeddings):
        batch = for_label_trees(batch, options.reading)
    batch = with_updated_settings(estimator, batch, old_labels, update)
    needed = PriceColumns.for_training(get_cost(estimator.cost)) if batch.table.renames else None
    if needed and batch.prices and not set(needed.formulas) <= set(batch.prices.by_formula):
        # A merged label has the higher of two prices, which is a new formula.
        batch = replace(batch, prices=labelled_rows(read(source, options, needed)[0]).prices)
    prepare(estimator.cost, estimator.rules, batch.labels.names)
    estimator.check_scale(*batch.labels.shape)
    embedder.require_columns([batch])
    return embedder.embedded(batch)


def for_label_trees(batch: Batch, reading: ReadOptions) -> Batch:
    """Label trees look for the labels' names in texts. So a name alone makes a label, and gives features."""
    if not any(batch.table.roles[name] == "text" for name in batch.values):
        return batch
    return with_named_labels(batch, reading).with_table(for_reranker=may_rerank(batch.n_table_rows))


def fit_pipeline(
    estimator: Estimator, batch: Batch, executor: Executor | None = None, metadata: Metadata | None = None
) -> Pipeline:
    """Fit `estimator` in place, to a batch that has its features. The `metadata` is by default the batch's own."""
    estimator.fit_labels(batch.X, batch.labels, batch.weights, metadata or batch.metadata, executor, batch.prices)
    return Pipeline(batch.schema, record_of(estimator))


def estimate_by_training_again(
    estimator: Estimator, batch: Batch, split: HoldoutSplit, executor: Executor | None = None
) -> CostEstimate:
    """Train a clone of the estimator without the held-out rows, features and all, and measure it on them."""
    # The features of the whole batch are dropped, since they have seen the held-out rows.
    without_features = replace(batch, X=None)
    training = _with_features_for(estimator, without_features.take(split.train))
    held = without_features.take(split.held)
    cost = get_cost(estimator.cost)
    # Fewer rows may be too few to certify any targets, so the clone borrows the prices that those have become.
    second = _cross_fit_and_fit(clone(estimator).set_params(cost=replace(cost, goals=None)), training, executor)
    predictor = second.predictor
    if cost.goals:
        predictor = replace(
            predictor, cost=estimator.predictor_.cost.without_capacity(), policy=estimator.predictor_.policy
        )
    assert second.schema is not None
    X = held.features_under(second.schema, estimator.n_jobs)
    predicted = predictor.run(X, predictor.decider().with_prices(held.prices), n_jobs=estimator.n_jobs).labels
    return holdout_estimate(second.predictor, training, held, predicted)


def _with_features_for(estimator: Estimator, batch: Batch) -> Batch:
    needs_trees = batch.labels.labelled.any() and estimator.needs_label_trees(*batch.labels.shape)
    return batch.with_features(bool(needs_trees or batch.table.for_reranker), estimator.verbose)


def provenance_of(date: str, batch: Batch, estimate: CostEstimate | None, held_out_by: str) -> Provenance:
    if estimate is None:
        return Provenance(date, batch.n_table_rows)
    return Provenance(date, batch.n_table_rows, held_out_by, estimate.cost, estimate.rows)


def _fit_for_use(estimator: Estimator, batch: Batch, executor: Executor | None) -> Pipeline:
    """A pipeline that also knows what rows and labels are usual."""
    batch = with_learnt_scores(batch, estimator.random_state, estimator.n_jobs, estimator.verbose)
    batch = batch.with_table(schema=replace(batch.schema, familiarity=fit_familiarity(batch)))
    pipeline = fit_pipeline(estimator, batch, executor)
    return replace(pipeline, usual_rates=UsualRates.of(pipeline.predictor, batch, estimator.n_jobs))


def _cross_fit_and_fit(estimator: Estimator, batch: Batch, executor: Executor | None) -> Pipeline:
    batch = with_learnt_scores(batch, estimator.random_state, estimator.n_jobs, estimator.verbose)
    return fit_pipeline(estimator, batch, executor)


def choices_of(batch: Batch, options: TrainOptions) -> TrainingChoices:
    file_form = dict(options.update.old_model().file_form) if options.update else {}
    file_form |= {name: value for name in FILE_FORM if (value := getattr(options.reading, name)) is not None}
    group, time = (None if name is None else str(name) for name in (options.group, options.time))
    return TrainingChoices(file_form, group, time, tuple(batch.table.titles or ()), batch.table.late_labels)


def _read_rows(source: Any, options: TrainOptions, price_columns: PriceColumns | None) -> tuple[Batch, list[str]]:
    """All rows, and the names of the labels before any renames."""
    sources = as_tables(source)
    uses = ColumnUses(options.group, options.time, options.weight, price_columns)
    rename = checked_renames(options.rename)
    if len(sources) == 1 and not (rename or options.update):
        batch = read_all_rows(sources[0], options.labels, options.reading, *uses)
        return batch, batch.label_names
    old = options.update.old_model() if options.update else None
    return read_tables(sources, options.labels, options.reading, uses, rename, old)


def _read_scores(source: Any, options: TrainOptions, price_columns: PriceColumns | None) -> tuple[Batch, list[str]]:
    """Another model's scores. Columns that are named like labels are numbers, and no other column is learnt from."""
    batch, old_labels = _read_rows(source, options, price_columns)
    batch.table.require_layout()
    inferred = {name: role for name, role in batch.table.roles.items() if role != "labels"}
    names = list(inferred)
    scores = {names[column] for column in score_columns(names, batch.labels.names) if column >= 0}
    roles = {name: "ignore" for name in names if inferred[name] != "id"} | dict.fromkeys(scores, "number")
    if any(inferred[name] != "number" for name in scores):
        reading = replace(options.reading, roles={**(options.reading.roles or {}), **roles})
        batch, _ = _read_rows(source, replace(options, reading=reading), price_columns)
    values = {name: cells for name, cells in batch.values.items() if name in scores}
    kind = "probabilities" if all(map(are_probabilities, values.values())) else "raw"
    return replace(batch, values=values).with_table(roles=batch.table.roles | roles, score_kind=kind), old_labels
