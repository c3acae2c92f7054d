"""Answers, one batch at a time, from a pipeline or from a table of probabilities."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from labelcost.columns.probabilities import ProbabilityChunk, read_probabilities
from labelcost.core.arrays import Array, Matrix
from labelcost.core.errors import warn
from labelcost.costs import Cost, CostLike, Overlay, RowPrices, Rules, get_cost
from labelcost.costs.price_columns import PriceColumns
from labelcost.decision import Decider, Decision, decide
from labelcost.decision.capacity_report import ShareMonitor, capacity_notes
from labelcost.decision.policy import raised_price_notes
from labelcost.decision.result import take_rows
from labelcost.explain.reasons import explain
from labelcost.features.batches import Batch
from labelcost.features.drift import DriftMonitor
from labelcost.features.new_rows import read_batches
from labelcost.features.request import Request
from labelcost.io.files import PathLike
from labelcost.io.options import ReadOptions
from labelcost.io.sources import source_name
from labelcost.labels.sets import as_sparse, row_sums, sets_at, take_along_rows, top_k
from labelcost.methods.base.predictor import Prediction, Predictor, within_capacity
from labelcost.pipeline.outputs import Answers, BatchResult, Extras
from labelcost.pipeline.pipeline import Pipeline
from labelcost.pipeline.rates import RateCounts

# A row is wholly in doubt from this novelty on. Most usual rows that are taken for unfamiliar are just above 1.
_NOVELTY_OF_FULL_DOUBT = 1.3


def predict_answers(
    pipeline: Pipeline,
    request: Request,
    extras: Extras,
    cost: CostLike | Overlay | None = None,
    rules: Rules | None = None,
    n_jobs: int | None = None,
    *,
    monitor: DriftMonitor | None = None,
    rates: RateCounts | None = None,
    on_note: Callable[[str], None] = warn,
    on_caps: Callable[[str], None] | None = None,
) -> Iterator[Answers]:
    """The answers for each batch of the rows. `monitor` and `on_note` are as for `read_batches`.

    Unusual rates of unfamiliar rows and of labels go to `on_note` too, unless the caller collects the `rates` itself.
    So does what any caps have cost, unless that goes to `on_caps`. Only `on_caps` is told of a raised price of review.
    """
    predictor = pipeline.predictor
    settings = predictor.settings(cost, rules)
    asked = None if cost is None and rules is None else settings  # None keeps the model's cached decider.
    extras.check(pipeline)
    decider = predictor.decider(asked, None, extras.runner_up)
    needs_probabilities = bool(extras.probabilities or extras.top)
    needs_costs = bool(extras.expected_cost or settings.review)
    # Prices and bans that differ by row are given for the whole table.
    by_row = settings.n_rows is not None or (settings.rules is not None and settings.rules.banned is not None)

    usual = pipeline.usual_rates
    counts = rates or RateCounts()

    schema = pipeline.schema_for(request)
    request = request.for_cost(decider.settings)
    batches = read_batches(schema, request, n_jobs, in_one_batch=by_row, monitor=monitor, on_note=on_note)
    shares = ShareMonitor(settings)
    capacity = None
    for batch, prediction in predict_batches(
        predictor, decider, batches, n_jobs, needs_probabilities or bool(usual), needs_costs, extras.explain
    ):
        if prediction.decision is not None:
            shares.add(prediction.labels, prediction.decision.review)
            capacity = prediction.decision.capacity
        if usual:
            outputs = prediction.probabilities if predictor.has_probabilities else prediction.labels
            counts.add(usual.count(batch.unfamiliar, outputs))
        probabilities = None
        if needs_probabilities:
            probabilities = prediction.dense_probabilities() if extras.probabilities else prediction.probabilities
        result = BatchResult(
            pipeline.label_names,
            extras,
            prediction.labels,
            prediction.decision,
            probabilities,
            partial(explain, predictor, batch, asked, None, n_jobs, prediction),
            batch.unfamiliar,
        )
        yield Answers.of(batch.ids, batch.row_numbers, result)
    if usual and rates is None:
        for note in usual.warnings(counts):
            on_note(f"{source_name(request.source)}: {note}")
    for note in shares.warnings():
        on_note(note)
    for note in capacity_notes(capacity, settings) if capacity else ():
        (on_caps or on_note)(note)
    if on_caps:
        for note in raised_price_notes(settings, decider.policy):
            on_caps(note)


def predict_batches(
    predictor: Predictor,
    decider: Decider,
    batches: Iterable[Batch],
    n_jobs: int | None,
    probabilities: bool,
    costs: bool,
    keeps_features: bool = True,
) -> Iterator[tuple[Batch, Prediction]]:
    """Each batch of one table with its prediction. Any caps hold for all of them together.

    Under caps, nothing comes until every row has been read. Unless one `keeps_features`, the batches then come without
    their values and features, which would take much room.
    """
    predicted = ((batch, predict_batch(predictor, decider, batch, n_jobs, probabilities, costs)) for batch in batches)
    if decider.settings.capacity is None:
        yield from predicted
        return
    waiting = []
    uncapped = []
    for batch, prediction in predicted:
        waiting.append(batch if keeps_features else replace(batch, values={}, X=None, written={}))
        uncapped.append(prediction)
    prices = RowPrices.concatenate([batch.prices for batch in waiting])
    yield from zip(waiting, within_capacity(uncapped, decider.with_prices(prices)), strict=True)


def predict_batch(
    predictor: Predictor, decider: Decider, batch: Batch, n_jobs: int | None, probabilities: bool, costs: bool
) -> Prediction:
    """Run the model once, and decide at the batch's own prices. Any caps are left to `predict_batches`.

    With `costs`, the expected costs and the review allow for unfamiliar rows.
    """
    decider = decider.with_prices(batch.prices)
    if not (costs and batch.unfamiliar.any()):
        return predictor.run_uncapped(batch.X, decider, probabilities, n_jobs)
    prediction = predictor.run_uncapped(batch.X, decider, True, n_jobs)
    assert prediction.decision is not None and batch.novelty is not None
    decision = _allowing_for_novelty(prediction.decision, batch.novelty, prediction.probabilities, decider.cost)
    return replace(prediction, decision=decision)


def no_answers(
    predictor: Predictor, extras: Extras, cost: CostLike | None = None, rules: Rules | None = None
) -> Answers:
    """The columns that `predict_answers` would give, for a table of no rows."""
    names = predictor.label_names
    decision = predictor.decider(cost, rules, extras.runner_up).blank(0)
    result = BatchResult(names, extras, decision.labels, decision, np.zeros((0, len(names))))
    return Answers.of({}, np.arange(0), result)


def decide_answers(
    path: PathLike, options: ReadOptions, cost: CostLike, extras: Extras, on_caps: Callable[[str], None] = warn
) -> Iterator[Answers]:
    """The answers for a table of another model's probabilities."""
    cost = get_cost(cost)
    price_columns = PriceColumns.of(cost)
    chunks = read_probabilities(path, options, price_columns.find if price_columns else None)
    priced = (_with_prices(chunk, price_columns) for chunk in chunks)
    n_searched = 0
    # Caps hold for the whole table, so its chunks are then decided together.
    for together in [list(priced)] if cost.capacity else ([each] for each in priced):
        names = together[0][0].label_names
        cost = cost.bind(names)
        prices = RowPrices.concatenate([prices for _, prices in together])
        probabilities = np.vstack([chunk.probabilities for chunk, _ in together])
        decision = decide(probabilities, cost.with_prices(prices), label_names=names, runner_up=extras.runner_up)
        n_searched += int(np.count_nonzero(~decision.exact))
        start = 0
        for chunk, _ in together:
            part = take_rows(decision, slice(start, start + len(chunk.row_numbers)))
            start += len(chunk.row_numbers)
            yield Answers.of(chunk.ids, chunk.row_numbers, BatchResult(names, extras, part.labels, part))
        for note in capacity_notes(decision.capacity, cost) if decision.capacity else ():
            on_caps(note)
    if n_searched:
        warn(f"{n_searched:,} answers were found by an approximate search, so a cheaper label set may exist for them.")


def _with_prices(
    chunk: ProbabilityChunk, price_columns: PriceColumns | None
) -> tuple[ProbabilityChunk, RowPrices | None]:
    if price_columns is None:
        return chunk, None
    found = price_columns.find(list(chunk.others), "")
    return replace(chunk, others={}), price_columns.read(found, chunk.others, chunk.notation, {})


def _allowing_for_novelty(decision: Decision, novelty: Array, probabilities: Matrix, cost: Cost) -> Decision:
    """Far outside its training rows, a model is at its surest and has the least reason to be.

    Unfamiliar rows keep their labels, and go to review if there is one. As their novelty grows, their expected cost
    rises to that of an even chance that the answer is all wrong: that none of its labels is true, and that the
    likeliest other label is.
    """
    is_unfamiliar = novelty > 1
    rows = np.flatnonzero(is_unfamiliar)
    answers = as_sparse(decision.labels[rows])
    alternatives = _likeliest_other_label(probabilities[rows], answers)
    cost = cost.for_rows(rows)
    least_costs = (cost.paired(answers, answers) + cost.paired(alternatives, answers)) / 2
    expected_cost = decision.expected_cost.copy()
    doubt = np.minimum((novelty[rows] - 1) / (_NOVELTY_OF_FULL_DOUBT - 1), 1)
    expected_cost[rows] += doubt * np.maximum(least_costs - expected_cost[rows], 0)
    review = None if decision.review is None else decision.review | is_unfamiliar
    return replace(decision, expected_cost=expected_cost, review=review)


def _likeliest_other_label(probabilities: Matrix, answers: Matrix) -> Matrix:
    """For each row a set of one label that its answer lacks, or an empty set if the answer has all labels."""
    n_candidates = min(int(row_sums(answers).max()) + 1, answers.shape[1])
    columns, _ = top_k(probabilities, n_candidates)
    is_other = (columns >= 0) & (take_along_rows(answers, np.maximum(columns, 0)) == 0)
    rows = np.flatnonzero(is_other.any(axis=1))
    first_other = is_other[rows].argmax(axis=1)
    return sets_at(rows, columns[rows, first_other], answers.shape)
