"""From the bodies of requests to replies, within a worker. Small requests that wait together are predicted together."""

import io
import json
import sys
import traceback
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from labelcost.core.arrays import Array
from labelcost.core.errors import InputError
from labelcost.costs import NoLegalSet
from labelcost.decision.capacity_report import CapacityReport
from labelcost.features.plain_rows import plain_rows
from labelcost.features.request import Request
from labelcost.pipeline.outputs import EXPECTED_COST, LABELS, REVIEW, Answers, Extras
from labelcost.pipeline.pipeline import Pipeline
from labelcost.pipeline.prediction import predict_answers
from labelcost.pipeline.writers import write_json_lines
from labelcost.serving.messages import AnswerCounts, Replies, Reply, error_reply
from labelcost.serving.queries import NotJson, OverLimit, Query, parse_body, read_query, with_request_keys

# A request is predicted along with others only if it has this few rows, and no key that could make it slow.
_MOST_MERGEABLE_ROWS = 4
_MERGEABLE_KEYS = {"rows", "probabilities", "expected_cost", "runner_up", "top", "unfamiliar"}
_MOST_WARNINGS = 20
_STATUS_OF_ERROR: dict[type, int] = {NotJson: 400, OverLimit: 413}


class _Predictions(NamedTuple):
    """The JSON `lines` of `labelcost predict`, and the `notes` that it would print."""

    lines: list[bytes]
    notes: list[str]
    counts: AnswerCounts
    capacity: CapacityReport | None


def answer_all(pipeline: Pipeline, bodies: Sequence[bytes]) -> Iterator[Replies]:
    """Answer first the requests that can be merged, and then the rest in order, each as soon as it is ready.

    So if a worker stalls, the first body with no reply is the cause. Nothing costly is done before that body's turn.
    """
    answered: set[int] = set()
    for queries in _mergeable_groups(pipeline, bodies):
        replies = _answer_together(pipeline, queries)
        if replies is not None:
            answered |= queries.keys()
            yield replies
    for position, body in enumerate(bodies):
        if position not in answered:
            reply, counts = answer(pipeline, body)
            yield Replies({position: reply}, counts)


def answer(pipeline: Pipeline, body: bytes) -> tuple[Reply, AnswerCounts]:
    try:
        query = read_query(parse_body(body), pipeline)
        lines, notes, counts, capacity = _predict(pipeline, query)
    except InputError as error:
        return _refusal(error), AnswerCounts()
    except Exception as error:
        # The log does not get the error's message, which may quote a row.
        kind = type(error).__name__
        print(f"A request failed with {kind}:", file=sys.stderr)
        traceback.print_tb(error.__traceback__)
        return error_reply(500, f"the request failed with {kind}. The server's log says where."), AnswerCounts()
    return _reply(lines, notes, capacity), counts


def _mergeable_groups(pipeline: Pipeline, bodies: Sequence[bytes]) -> list[dict[int, Query]]:
    """Groups of two or more queries, by their positions, that ask for the same outputs and send the same columns."""
    if len(bodies) < 2 or pipeline.predictor.cost.capacity:  # Each request has the caps to itself.
        return []
    groups: dict[tuple[Extras, tuple[str, ...]], dict[int, Query]] = defaultdict(dict)
    for position, body in enumerate(bodies):
        query = _mergeable_query(pipeline, body)
        if query is not None:
            columns = tuple(query.rows[0])
            groups[query.extras, columns][position] = query
    return [group for group in groups.values() if len(group) > 1]


def _mergeable_query(pipeline: Pipeline, body: bytes) -> Query | None:
    """The query, if it is cheap, and if its rows mean the same beside any others."""
    assert pipeline.schema
    try:
        given = parse_body(body)
        if given.keys() <= _MERGEABLE_KEYS and len(given["rows"]) <= _MOST_MERGEABLE_ROWS:
            query = read_query(given, pipeline)
            if plain_rows(pipeline.schema, query.rows, pipeline.price_columns()) is not None:
                return query
    except Exception:  # The error comes again in the request's own turn, and is reported then.
        pass
    return None


def _answer_together(pipeline: Pipeline, queries: dict[int, Query]) -> Replies | None:
    """None if there is an error or a note, since nobody could tell which of the clients it is for."""
    assert pipeline.schema
    rows = [row for query in queries.values() for row in query.rows]
    if plain_rows(pipeline.schema, rows, pipeline.price_columns()) is None:
        return None
    merged = replace(next(iter(queries.values())), rows=rows)
    row_numbers = np.concatenate([np.arange(1, len(query.rows) + 1) for query in queries.values()])
    try:
        lines, notes, counts, _ = _predict(pipeline, merged, row_numbers)
    except Exception:
        return None
    if notes:
        return None
    unsent = iter(lines)
    replies = {}
    for position, query in queries.items():
        own_lines = list(islice(unsent, len(query.rows)))
        replies[position] = _reply(own_lines, [])
    return Replies(replies, counts)


def _predict(pipeline: Pipeline, query: Query, row_numbers: Array | None = None) -> _Predictions:
    """With `row_numbers`, the answers show those in place of the rows' own."""
    assert pipeline.schema
    request = Request(query.rows, query.reading, inline_images=True)
    # /metrics sums the expected costs under the server's own prices, whether or not the client asks for them.
    is_priced = query.cost is None and pipeline.predictor.has_probabilities
    extras = replace(query.extras, expected_cost=True) if is_priced else query.extras
    monitor = pipeline.schema.drift_monitor()
    notes: list[str] = []
    counts = AnswerCounts()
    text = io.BytesIO()
    capacity = None
    with warnings.catch_warnings(action="ignore"):  # A library's warning may quote a row, and would reach the log.
        batches = predict_answers(
            pipeline,
            request,
            extras,
            query.cost,
            query.rules,
            monitor=monitor,
            rates=counts.rates,
            on_note=notes.append,
            on_caps=lambda note: None,  # The reply has the figures.
        )
        for answers in batches:
            counts.add(_count(answers, is_priced))
            capacity = answers.capacity
            if not query.extras.expected_cost:
                answers = answers.without(EXPECTED_COST)
            if row_numbers is not None:
                answers = replace(answers, row_numbers=row_numbers[answers.row_numbers - 1])
            write_json_lines([answers], text)
    if monitor:
        counts.odd_cells.update(monitor.counts)
    return _Predictions(text.getvalue().splitlines(), list(dict.fromkeys(notes)), counts, capacity)


def _count(answers: Answers, is_priced: bool) -> AnswerCounts:
    costs = [cost for cost in answers.columns[EXPECTED_COST] if cost is not None] if is_priced else []
    return AnswerCounts(
        rows=len(answers),
        labels=Counter(chain.from_iterable(answers.columns[LABELS])),
        reviews=sum(answers.columns.get(REVIEW, ())),
        priced_rows=len(costs),
        expected_cost=sum(costs),
    )


def _reply(lines: list[bytes], notes: list[str], capacity: CapacityReport | None = None) -> Reply:
    entries = [b'"predictions": [' + b", ".join(lines) + b"]"]
    if capacity:
        entries.append(b'"capacity": ' + json.dumps(capacity).encode())
    if notes:
        shown = [with_request_keys(note) for note in notes[:_MOST_WARNINGS]]
        entries.append(b'"warnings": ' + json.dumps(shown).encode())
    return Reply(200, b"{" + b", ".join(entries) + b"}")


def _refusal(error: InputError) -> Reply:
    if isinstance(error, NoLegalSet):
        error = NoLegalSet(error.row + 1)  # The decider counts rows as a matrix does, from 0.
    status = _STATUS_OF_ERROR.get(type(error), 422)
    return error_reply(status, with_request_keys(str(error)))
