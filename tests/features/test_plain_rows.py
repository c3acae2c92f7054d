import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import labelcost as lc
from labelcost.demo.tickets import make_tickets
from labelcost.features.new_rows import read_batches, table_batches
from labelcost.features.plain_rows import plain_rows
from labelcost.features.request import Request
from tests.tables import dense, fitted

TICKETS = [row | {"vector": [n / 7, 1.5], "age": n % 9 or None} for n, row in enumerate(make_tickets(60, 1))]
TEXTUAL = replace(fitted(TICKETS)[0], missing={"age": ("-1",), "": ("gone",)})
DENSE = fitted(TICKETS, roles={"text": "ignore"})[0]

NUMBERS = st.one_of(st.integers(-3, 2**70), st.floats(), st.none())
NUMERALS = st.from_regex(r"\A-?[0-9]{0,4}([.,][0-9]{0,5})?\Z")
DATES = ["2024-03-01", " 2024-03-01T10:30:00+02:00", "01/02/2024", "13/02/2024", "3 May 24", "45000", "2024-13-01", ""]
ODD = st.sampled_from(
    [
        *(True, False, None, "", " ", "TBD", "n/a", "<5", "1e3", "Gone", -1, "-1.0", 10**400, float("nan"), b"x"),
        *([], [1, 2], [1.0], [1e39, 0.0], "[1 2]", {"a": 1}, {}, np.float32(2), Decimal("1.5"), date(2024, 1, 2)),
    ]
)
COLUMNS = {
    "ticket_id": [st.text(max_size=3), NUMBERS],
    "opened": [st.sampled_from(DATES), st.dates() | st.datetimes() | st.none()],
    "channel": [st.sampled_from(["email", " CHAT", "fax", None])],
    "order_value": [st.floats(-1e6, 1e6), NUMBERS, NUMERALS, st.booleans() | st.none()],
    "text": [st.sampled_from([row["text"] for row in TICKETS]) | st.text(max_size=9)],
    "vector": [st.lists(st.floats(width=16), min_size=2, max_size=2)],
    "age": [st.integers(-1, 9)],
}
KEYS = st.sampled_from(["Text", "text ", "Order Value", "TICKET_ID", "other", "", "8", 7, "other.a"])


@st.composite
def some_rows(draw):
    """Ordinary rows, with a few columns of other kinds and a few faults."""
    rows = [dict(row) for row in draw(st.lists(st.sampled_from(TICKETS), min_size=1, max_size=7))]
    for name in draw(st.lists(st.sampled_from(list(COLUMNS)), max_size=3)):
        cells = draw(st.sampled_from(COLUMNS[name]))
        for row in rows:
            row[name] = draw(cells)
    for fault in draw(st.lists(st.sampled_from(["cell", "cell", "drop", "rename", "add"]), max_size=1)):
        name, key, cell = draw(st.sampled_from(list(COLUMNS))), draw(KEYS), draw(ODD)
        for row in rows if draw(st.booleans()) else rows[-1:]:
            taken = row.pop(name) if fault in ("drop", "rename") else None
            row.update({"cell": {name: cell}, "rename": {key: taken}, "add": {key: cell}}.get(fault, {}))
    return rows


def outcome(read, schema, rows):
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            (batch,) = read(schema, Request(rows))
        except lc.InputError as error:
            return str(error)
    told = [str(each.message) for each in caught]
    return dense(batch.X).tobytes(), sparse.issparse(batch.X), repr(batch.ids), batch.row_numbers.tolist(), told


@settings(max_examples=4 * settings().max_examples)
@given(st.sampled_from([TEXTUAL, DENSE]), some_rows())
def test_dicts_give_the_features_ids_warnings_and_errors_of_their_table(schema, rows):
    assert outcome(read_batches, schema, rows) == outcome(table_batches, schema, rows)


@pytest.mark.parametrize(
    "change",
    [{}, {"order_value": "12.50"}, {"order_value": None, "opened": datetime(2024, 1, 2, 3)}, {"note": "x", "text": 4}],
)
def test_ordinary_rows_need_no_table(change):
    assert plain_rows(TEXTUAL, [TICKETS[0] | change]) is not None


@pytest.mark.parametrize("cell", ["1.234", "1,5", "TBD", "<5", -1, "gone", 1e39, [1]])
def test_a_cell_of_which_a_table_has_something_to_say_gets_one(cell):
    rows = [TICKETS[0] | {"age": cell}]
    assert plain_rows(TEXTUAL, rows) is None


def test_a_changed_column_is_named_with_no_table_too():
    rows = [row | {"channel": "pigeon"} for row in TICKETS[:15]]
    assert plain_rows(TEXTUAL, rows) and '"channel"' in outcome(read_batches, TEXTUAL, rows)[-1][0]


@pytest.mark.parametrize("schema", [TEXTUAL, DENSE])
def test_a_row_alone_has_the_features_that_it_has_among_others(schema):
    alone = [dense(next(read_batches(schema, Request([row]))).X) for row in TICKETS]
    assert np.array_equal(np.vstack(alone), dense(next(table_batches(schema, Request(TICKETS))).X))


def test_keys_name_the_columns_of_a_table_that_had_no_header(write):
    lines = "".join(f"{row['channel']},{row['order_value']},{row['tags']}\n" for row in TICKETS)
    schema = fitted(write(lines), "3", header=False)[0]
    for read in read_batches, table_batches:
        assert outcome(read, schema, [{"2": 4.5, "1": "chat"}]) == outcome(read, schema, [{"a": "chat", "b": 4.5}])


def test_a_fresh_model_gives_many_threads_the_answers_that_it_gives_one(tmp_path):
    lc.save(lc.Tagger(estimator=lc.BinaryRelevance(C=10)).fit(TICKETS, "tags"), tmp_path / "model.lcm")
    costs = [None, *(f"{n}*fn + fp" for n in range(1, 30)), "f1**2", lc.Prices(miss={"fraud": 99})]
    calls = [([TICKETS[n % 60]], costs[n % len(costs)], lc.Rules(at_most=1) if n % 3 else None) for n in range(128)]
    shared, alone, filters = lc.load(tmp_path / "model.lcm"), lc.load(tmp_path / "model.lcm"), warnings.filters[:]
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda call: shared.predict(*call), calls))
    assert answers == [alone.predict(*call) for call in calls] and warnings.filters == filters
