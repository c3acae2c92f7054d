"""The rows whose given labels are most likely wrong, dearest first."""

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone

from labelcost.core.arrays import Array, Seed
from labelcost.core.errors import InputError, LabelcostWarning, warn
from labelcost.core.logistic import logit, sigmoid
from labelcost.core.progress import track
from labelcost.costs import Cost, CostLike, Rules, get_cost
from labelcost.costs.price_columns import PriceColumns
from labelcost.decision import Decider, Marginals, prepare
from labelcost.features.batches import Batch
from labelcost.features.reading import read_training
from labelcost.features.request import Request
from labelcost.io.label_spec import LabelSpec
from labelcost.io.options import ReadOptions
from labelcost.io.sources import TableLike
from labelcost.labels.labels import Labels
from labelcost.learners.batched_newton import fit_by_batched_newton
from labelcost.metadata import Metadata
from labelcost.methods.auto.estimator import AutoClassifier
from labelcost.methods.base.deciders import rules_under
from labelcost.parallel.threads import one_blas_thread, row_chunks
from labelcost.pipeline.outputs import LABEL_SET, NUMBER, AnswerColumn, Answers, label_lists, label_set_to_csv
from labelcost.pipeline.training import fit_pipeline
from labelcost.pipeline.writers import answer_frame
from labelcost.validation.duplicates import find_cv_groups
from labelcost.validation.splitters import StratifiedLabelKFold

if TYPE_CHECKING:
    import polars as pl

# The prior share of rows with a wrong label. Half of those are taken to have a tag too many, and half to lack one.
_NOISY_ROWS = 0.1
_N_FOLDS = 5
_MOST_LABELS = 5000
_FEWEST_ROWS = 20
_N_RELATED_LABELS = 24
_L2_PENALTY = 1.0
_L2_PENALTY_OF_OWN_ODDS = 10.0
_LEAST_PROBABILITY = 1e-5
_CHUNK_ROWS = 512

_GIVEN = AnswerColumn("given", LABEL_SET, label_set_to_csv)
_SUGGESTED = AnswerColumn("suggested", LABEL_SET, label_set_to_csv)
_SAVING = AnswerColumn("saving", NUMBER)

Folds = list[tuple[Array, Array]]  # For each fold, the rows to train on and the rows to hold out.


def audit(
    table: TableLike,
    labels: LabelSpec = None,
    cost: CostLike = "f1",
    *,
    group: str | None = None,
    weight: str | None = None,
    effort: str = "fast",
    random_state: Seed = 0,
    n_jobs: int | None = None,
    **reading: Any,
) -> "pl.DataFrame":
    """List the rows whose labels are most likely wrong, as judged by models that did not learn from them.

    Parameters
    ----------
    table, labels, group, weight, **reading
        As for `Tagger.fit`.
    cost : str, path, Prices, Cost or callable, default="f1"
        What a wrong label costs. Suggestions obey a cost file's rules. Its targets, review and caps are ignored.
    effort, random_state, n_jobs
        As for `AutoClassifier`, which is fitted five times.

    Returns
    -------
    polars.DataFrame
        It has the id columns, or else `row`. `given` holds the table's labels, and `suggested` holds the best other
        set. `saving` is the expected cost of leaving the row unchecked. The largest saving comes first.

    Examples
    --------
    >>> import labelcost as lc
    >>> rows = [{"size": size / 2, "tags": ["small" if size < 40 else "large"]} for size in range(80)]
    >>> rows[3]["tags"] = ["large"]
    >>> lc.audit(rows, labels="tags").row(0)[:3]
    (4, ['large'], ['small'])
    """
    estimator = AutoClassifier(cost=cost, effort=effort, random_state=random_state, n_jobs=n_jobs)
    request = Request(table, ReadOptions(**reading), labels=labels)
    return answer_frame(audit_answers(estimator, request, group, weight))


def audit_answers(estimator: AutoClassifier, request: Request, group: str | None, weight: str | None = None) -> Answers:
    """The suspect rows of a table, with the largest saving first."""
    price_columns = PriceColumns.of(replace(get_cost(estimator.cost), goals=None))
    batch = read_training(request.source, request.labels, request.options, group, None, weight, price_columns)
    for note in batch.table.notes:
        warn(note)
    _check_size(batch)
    names = batch.labels.names
    cost, rules = prepare(estimator.cost, estimator.rules, names)
    rules = rules_under(batch.table.require_layout().hierarchy, rules, names)
    cost = replace(cost.row_wise, goals=None).with_prices(batch.prices)
    if cost.n_rows not in (None, len(batch)):
        raise InputError(f"the prices are for {cost.n_rows:,} rows, but there are {len(batch):,} labelled rows.")

    batch = replace(batch, prices=None).with_features()
    folds = _folds(batch, estimator.random_state)
    probabilities = _out_of_fold_probabilities(estimator, batch, folds)
    with one_blas_thread():
        errors = error_probabilities(probabilities, batch.labels, folds)

    # A row is suspect if it is less likely to be right than a row of which nothing is known.
    suspects = np.flatnonzero(np.prod(1 - errors, axis=1) < 1 - _NOISY_ROWS)
    given = batch.labels.dense()[suspects]
    suggested, savings = _suggestions(cost.for_rows(suspects), rules, given, errors[suspects])
    if batch.weights is not None:
        savings *= batch.weights[suspects]
    order = np.argsort(-savings, kind="stable")[: np.count_nonzero(savings > 0)]
    columns = {
        _GIVEN: label_lists(given[order], names),
        _SUGGESTED: label_lists(suggested[order], names),
        _SAVING: [float(f"{saving:.4g}") for saving in savings[order]],
    }
    listed = batch.take(suspects[order])
    return Answers(listed.ids, listed.row_numbers, names, columns)


def error_probabilities(probabilities: Array, labels: Labels, folds: Folds) -> Array:
    """How likely each given label is to be wrong, (n, K). It is 0 for an unknown cell.

    The evidence is the out-of-fold `probabilities`, and the row's other given labels.
    """
    Y = labels.dense()
    known = labels.known()
    log_odds_of_given = np.where(Y, 1, -1) * _log_odds_given_related_labels(probabilities, Y, known, folds)
    # A tag too many falls on one of a row's false cells, and a missing tag on one of its true cells.
    n_false_per_row = max(1, (known & (Y == 0)).sum() / len(Y))
    n_true_per_row = max(1, Y.sum() / len(Y))
    noise_rates = np.where(Y, _NOISY_ROWS / 2 / n_false_per_row, _NOISY_ROWS / 2 / n_true_per_row)
    return sigmoid(np.log(noise_rates) - log_odds_of_given) * known


def _log_odds_given_related_labels(probabilities: Array, Y: Array, known: Array, folds: Folds) -> Array:
    """Each label's log odds, revised by a logistic regression on the residuals of the labels most related to it."""
    clipped = np.clip(probabilities, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY).astype(np.float32)
    log_odds = logit(clipped)
    residuals = (Y - clipped) * known
    intercept = np.ones(len(Y), np.float32)
    revised = log_odds.astype(np.float64)
    for train, held in folds:
        covariance = residuals[train].T @ residuals[train]
        relatedness = np.abs(covariance) / np.sqrt(covariance.diagonal() + 1)
        for label, ranked in enumerate(np.argsort(-relatedness, axis=1, kind="stable")):
            related = ranked[ranked != label][:_N_RELATED_LABELS]
            inputs = np.vstack([log_odds[:, label], intercept, residuals[:, related].T])
            weights = _revising_weights(inputs[:, train], Y[train, label], known[train, label])
            revised[held, label] = weights @ inputs[:, held]
    return revised


def _revising_weights(inputs: Array, targets: Array, known: Array) -> Array:
    """The penalty pulls the weights towards no revision: 1 for the label's own log odds, and 0 for the rest."""
    unrevised = np.eye(len(inputs))[0]
    penalties = np.append(_L2_PENALTY_OF_OWN_ODDS, np.full(len(inputs) - 1, _L2_PENALTY))
    return fit_by_batched_newton(inputs[None], targets[None], known[None], unrevised, penalties, unrevised)[0]


def _check_size(batch: Batch) -> None:
    name = batch.table.name
    if len(batch) < _FEWEST_ROWS:
        raise InputError(f"{name}: an audit needs at least {_FEWEST_ROWS} labelled rows, and there are {len(batch)}.")
    if batch.labels.n_labels > _MOST_LABELS:
        raise InputError(
            f"{name}: an audit takes at most {_MOST_LABELS:,} labels, and there are {batch.labels.n_labels:,}."
        )


def _folds(batch: Batch, random_state: Seed) -> Folds:
    """A near copy of a row is in the row's fold, so that a mistake that was copied cannot vouch for itself."""
    cv_groups = find_cv_groups(batch.X, batch.groups, batch.schema.blocks)
    if cv_groups is not None and cv_groups.max() + 1 < _N_FOLDS:
        cv_groups = batch.groups
    splitter = StratifiedLabelKFold(_N_FOLDS, random_state=random_state)
    return list(splitter.split(batch.X, batch.labels.to_matrix(dense=False), cv_groups))


def _out_of_fold_probabilities(estimator: AutoClassifier, batch: Batch, folds: Folds) -> Array:
    probabilities = np.zeros(batch.labels.shape)
    for train, held in track(folds, "Auditing", estimator.verbose):
        model = clone(estimator).set_params(cost="hamming", verbose=False)
        training = batch.take(train)
        # The model is not told of any hierarchy, which binds only the suggestions.
        metadata = Metadata(batch.schema.blocks, training.groups)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", LabelcostWarning)  # Remarks on four fifths of the rows would mislead.
            pipeline = fit_pipeline(model, training, metadata=metadata)
        probabilities[held] = pipeline.predictor.predict_proba(batch.X[held], model.n_jobs, dense=True)
    return probabilities


def _suggestions(cost: Cost, rules: Rules | None, given: Array, errors: Array) -> tuple[Array, Array]:
    """For each row, the best set other than the given one, and the expected cost of the given one's mistakes."""
    truth = Marginals(np.abs(given - errors))
    decider = Decider(cost, rules, runner_up=True)
    suggested = given.copy()
    for rows in row_chunks(len(given), _CHUNK_ROWS):
        best = decider.decide(truth.take(rows), rows.start)
        assert best.runner_up is not None
        given_is_best = (best.labels == given[rows]).all(axis=1)
        suggested[rows] = np.where(given_is_best[:, None], best.runner_up, best.labels)

    savings = np.zeros(len(given))
    for row in np.flatnonzero((suggested != given).any(axis=1)).tolist():
        sets, probabilities = truth.sets_of(row)
        own = cost.for_rows(slice(row, row + 1))
        savings[row] = probabilities @ (own.of_all_pairs(sets, given[row : row + 1])[:, 0] - own.of_hits(sets))
    return suggested, savings
