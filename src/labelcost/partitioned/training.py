"""From a folder of parts to a model. This is `pipeline.training.train` for rows that stay on a cluster's workers."""

import math
from collections.abc import Sequence
from dataclasses import replace
from operator import getitem

import numpy as np
from distributed import Future

from labelcost.core.arrays import Array
from labelcost.core.errors import InputError, warn
from labelcost.core.keywords import keyword
from labelcost.core.progress import meter
from labelcost.costs import Cost, Rules
from labelcost.decision import prepare
from labelcost.features.batches import Batch
from labelcost.features.reading import ColumnUses, listed_spec
from labelcost.features.schema import Schema
from labelcost.io.label_tables import read_label_names
from labelcost.labels.labels import Labels
from labelcost.metadata import Block
from labelcost.methods.base.deciders import rules_under
from labelcost.methods.base.estimator import Estimator
from labelcost.methods.base.fitting import FittedModel
from labelcost.methods.base.parameters import seed_of
from labelcost.methods.base.record import record_of
from labelcost.methods.base.task import Task
from labelcost.methods.label_tree.reranking.names import MentionCounts
from labelcost.methods.label_tree.reranking.statistics import TableStatistics
from labelcost.methods.label_tree.reranking.training import can_rerank
from labelcost.methods.label_tree.reranking.views import Views
from labelcost.methods.label_tree.training import HARDLY_EVER, HeldOutSearch, LabelTotals, n_rows_to_hold_out
from labelcost.methods.label_tree.weighting import Weighting, fit_weighting
from labelcost.parallel.task_graph import TaskGraph
from labelcost.parallel.threads import one_blas_thread
from labelcost.partitioned import sampling
from labelcost.partitioned.encoding import encode_parts, with_features
from labelcost.partitioned.held_out import (
    choose_held_out,
    refuse_holding_out_most,
    refuse_near_copies,
    with_held_out_marked,
)
from labelcost.partitioned.labels import summarise_labels
from labelcost.partitioned.nodes import runs_of_at_most
from labelcost.partitioned.reading import PartRows, ReadFolder, read_folder
from labelcost.partitioned.refusals import refuse_options
from labelcost.partitioned.shards import Rows, Totals, deal, make_shard
from labelcost.partitioned.trees import Forest
from labelcost.pipeline.holdout import constant_answer_warning, own_estimate
from labelcost.pipeline.pipeline import Pipeline
from labelcost.pipeline.provenance import today
from labelcost.pipeline.rates import UsualRates
from labelcost.pipeline.training import (
    Trained,
    TrainListener,
    TrainOptions,
    choices_of,
    for_label_trees,
    provenance_of,
    train,
)
from labelcost.validation.groups import as_cv_groups

# Every pair of shards costs a task, so their number grows only as the square root of the table's size.
_VALUES_FOR_A_PAIR_OF_SHARDS = 2**18


def train_from_parts(
    folder: str, estimator: Estimator, options: TrainOptions, listener: TrainListener, address: str
) -> Trained:
    """Train on the cluster at this `address`. The `listener` must save the model, whose trees stay on the cluster.

    A small table, and one that is not for label trees, is read by this machine, and the cluster only runs its jobs.
    """
    with TaskGraph(address) as cluster, one_blas_thread():
        if read := _read(cluster, folder, estimator, options):
            return _train(cluster, read, estimator, options, listener)
    return train(folder, estimator, options, listener)


def _read(cluster: TaskGraph, name: str, estimator: Estimator, options: TrainOptions) -> ReadFolder | None:
    given_names = read_label_names(options.reading.label_names)
    uses = ColumnUses(options.group, None, options.weight)
    spec = listed_spec(options.labels)
    folder = sampling.open_folder(cluster, name, spec, options.reading, uses, given_names.numbered)
    if folder.n_rows <= sampling.SAMPLE_ROWS:
        return None
    refuse_options(name, estimator, options)
    read = read_folder(cluster, folder, given_names)
    if estimator.needs_label_trees(read.sample.n_table_rows, read.sample.labels.n_labels):
        return replace(read, sample=for_label_trees(read.sample, options.reading))
    warn(
        f"With {read.sample.labels.n_labels:,} labels, the default method needs all the rows in one place, so this "
        f"machine reads the whole table. To keep the rows on the workers, give {keyword('method', 'plt')}."
    )
    return None


def _train(
    cluster: TaskGraph, folder: ReadFolder, estimator: Estimator, options: TrainOptions, listener: TrainListener
) -> Trained:
    date = today()
    settings = estimator.label_tree_settings()
    cost, rules = _checked_settings(estimator, folder.sample)
    sample = with_features(cluster, folder)
    listener.on_features(sample)

    shards = _make_shards(cluster, folder, sample)
    totals = _totals(cluster, shards)
    if not totals.n_rows:
        raise InputError(f"{sample.table.name}: every row has the weight 0, so there is nothing to learn from.")
    mean_weight = totals.weight / totals.n_rows
    held_rows = choose_held_out(cluster, shards, n_rows_to_hold_out(totals.n_rows, cost.without_capacity()))
    refuse_near_copies(cluster, shards, held_rows, totals, sample.table)
    held = _task_of(held_rows._replace(weights=held_rows.weights / mean_weight), sample, estimator, cost, rules)

    blocks = sample.schema.blocks
    mentions = cluster.reduce(MentionCounts.plus, cluster.map(_mentions, shards, mean_weight, blocks))
    sample_weights = np.ones(len(sample)) if sample.weights is None else sample.weights
    weighting = fit_weighting(sample.X, sample_weights, blocks, totals.frequencies)
    sample = replace(sample, X=None)
    shared = cluster.store(weighting), cluster.store(held_rows.keys), cluster.store(held_rows.groups)
    shards = cluster.map(_prepare_shard, shards, mean_weight, *shared)
    totals = _totals(cluster, shards)
    refuse_holding_out_most(totals, sample.table)

    views = Views.of(weighting.kinds, blocks) if can_rerank(held) else None
    vectors, summaries = summarise_labels(cluster, shards, totals, blocks, views)
    statistics = None if views is None else TableStatistics(views, summaries[0], summaries[1], cluster.result(mentions))
    search = HeldOutSearch.of(held, weighting, _label_totals(totals), settings.beam)
    forest = Forest(cluster, shards, totals, weighting.kinds, blocks)
    trees, scores_by_tree = forest.grow(vectors, settings, held.seed, search.searcher())
    fitted = search.fitted_model(trees, scores_by_tree, statistics)
    estimator.finish_with(held, fitted)

    pipeline = Pipeline(sample.schema, record_of(estimator), choices=choices_of(sample, options) or None)
    estimate = own_estimate(pipeline, sample) if options.holdout is None else None
    provenance = provenance_of(date, sample, estimate, "folds")
    pipeline = replace(pipeline, provenance=provenance, usual_rates=_usual_rates(fitted, totals, held))
    listener.on_model(pipeline)
    warning = constant_answer_warning(pipeline.predictor, sample, estimate) if estimate else None
    return Trained(pipeline, sample, estimate, warning)


def _checked_settings(estimator: Estimator, sample: Batch) -> tuple[Cost, Rules | None]:
    """A cost or rules that do not fit the labels are refused before the long work."""
    names = sample.labels.names
    cost, rules = prepare(estimator.cost, estimator.rules, names)
    hierarchy = sample.table.require_layout().hierarchy
    if hierarchy and rules:
        prepare("hamming", rules_under(hierarchy, rules, names), names)
    return cost, rules


def _make_shards(cluster: TaskGraph, folder: ReadFolder, sample: Batch) -> list[Future]:
    """This lets go of the folder's parts."""
    values_a_row = sample.X.size / len(sample)  # Of a sparse matrix, only the stored values count.
    n_shards = max(1, math.ceil(math.sqrt(values_a_row * sample.n_table_rows / _VALUES_FOR_A_PAIR_OF_SHARDS)))
    schema = cluster.store(sample.schema)
    pieces_by_run = []
    for run in runs_of_at_most(folder.sizes, sum(folder.sizes) / n_shards):
        dealt = cluster.submit(_deal_parts, folder.parts[run], schema, n_shards)
        pieces_by_run.append([cluster.submit(getitem, dealt, shard) for shard in range(n_shards)])
    del dealt
    folder.parts.clear()
    with meter("Making the features", True, len(pieces_by_run)) as advance:
        cluster.wait([pieces[-1] for pieces in pieces_by_run], advance)
    by_shard = zip(*pieces_by_run, strict=True)
    return [cluster.submit(make_shard, list(pieces), worker=number) for number, pieces in enumerate(by_shard)]


def _deal_parts(parts: Sequence[PartRows], schema: Schema, n_shards: int) -> list[Rows]:
    dealt = [deal(rows, n_shards) for rows in encode_parts(parts, schema)]
    return [Rows.gather(pieces) for pieces in zip(*dealt, strict=True)]


def _totals(cluster: TaskGraph, shards: Sequence[Future]) -> Totals:
    totals: Totals = cluster.result(cluster.reduce(Totals.plus, cluster.map(Totals.of, shards)))
    return totals


def _mentions(shard: Rows, mean_weight: float, blocks: Sequence[Block]) -> MentionCounts:
    labels = Labels.from_sets(("",) * shard.Y.shape[1], shard.Y)
    return MentionCounts.of(shard.X, labels, shard.weights / mean_weight, blocks)


def _prepare_shard(shard: Rows, mean_weight: float, weighting: Weighting, held_keys: Array, held_groups: Array) -> Rows:
    shard = with_held_out_marked(shard, held_keys, held_groups)
    return shard._replace(X=weighting.transform(shard.X), weights=shard.weights / mean_weight)


def _task_of(rows: Rows, sample: Batch, estimator: Estimator, cost: Cost, rules: Rules | None) -> Task:
    """The task of the held-out rows."""
    groups = rows.group_codes
    return Task(
        rows.X,
        Labels.from_sets(sample.labels.names, rows.Y),
        rows.weights,
        cost,
        rules,
        seed_of(estimator.random_state),
        estimator.n_jobs,
        verbose=True,
        metadata=sample.table.metadata(groups),
        cv_groups=None if groups is None else as_cv_groups(groups),
        for_label_trees=True,
    )


def _label_totals(totals: Totals) -> LabelTotals:
    n_true = totals.rows_by_label
    fixed = np.where(n_true > 0, n_true == totals.n_rows, -1).astype(np.int8)
    never_empty = totals.weight_of_empty < HARDLY_EVER * totals.weight
    return LabelTotals(totals.weight_by_label, n_true.sum() / totals.n_rows, fixed, never_empty)


def _usual_rates(fitted: FittedModel, totals: Totals, held: Task) -> UsualRates:
    """The trees cannot be asked here, so the mean probabilities are those of the held-out rows."""
    assert fitted.held_out is not None
    (shortlists,) = fitted.held_out.distributions
    n_known = np.full(held.n_labels, totals.n_rows)
    counts = totals.rows_by_label, n_known, totals.n_rows
    return UsualRates.of_outputs(held.labels.names, *counts, shortlists.marginals, are_probabilities=True)
