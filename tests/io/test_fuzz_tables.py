import json
import re
import warnings
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from labelcost import InputError
from labelcost.features.reading import read_training
from labelcost.io.delimited import split_rows
from tests.tables import CLEAN, batches, delimited, dense, encoded, label_sets

WORD = st.text("abcé0退-&/", min_size=2, max_size=4)
PLAIN_TAG = st.lists(WORD, min_size=1, max_size=2).map(" ".join).filter(lambda tag: tag != "--")
ANY_TAG = st.text("ab|,;'\"\\[](){}é", min_size=1, max_size=5)
PIECES = [*"[]{}()'\"\\|,;?.-/:\n\t 01a", "nan", "1e99", "9" * 30, "\\ud83d", "²", "٣", "null"]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "table.csv"


def read_cells(path, cells):
    path.write_bytes(delimited([["n", "tags"], *([0.5, cell] for cell in cells)]).encode())
    return read_training(path, "tags")


def tag_lists(tag):
    return st.lists(st.lists(tag, max_size=3), max_size=5).map(lambda lists: [["first", "second"], *lists])


@given(tag_lists(PLAIN_TAG), st.sampled_from(["|", " | ", ",", ", ", ";", "\n"]))
def test_joined_tags_round_trip(path, lists, separator):
    assume(not any(re.search(r"\d,000(?!\d)", separator.join(tags)) for tags in lists))  # It may be one number.
    assert label_sets(read_cells(path, map(separator.join, lists))) == list(map(set, lists))


@pytest.mark.parametrize("cell", ["004|000", "004;000", "004, 000", "[004, 000]"])
def test_a_code_of_zeros_is_not_taken_for_the_end_of_a_number(path, cell):
    assert label_sets(read_cells(path, [cell, cell.replace("000", "510")])) == [{"004", "000"}, {"004", "510"}]


@given(tag_lists(ANY_TAG), st.sampled_from([json.dumps, repr]))
def test_listed_tags_round_trip_whatever_they_hold(path, lists, spell):
    assert label_sets(read_cells(path, map(spell, lists))) == list(map(set, lists))


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=8).map("".join), min_size=1, max_size=4))
def test_any_tag_cell_is_read_or_refused(path, cells):
    with suppress(InputError):
        training = read_cells(path, cells)
        assert all(training.label_names) and np.isin(training.labels.to_matrix(), (0, 1)).all()


@given(st.lists(st.lists(st.text('a,;\t"\\\n ', max_size=6), min_size=2, max_size=3)), st.sampled_from(",;\t"))
def test_what_the_csv_module_writes_round_trips(rows, separator):
    lines = enumerate(delimited(rows, separator).split("\n")[:-1])
    notes = []
    found = [cells for _, cells in split_rows(lines, separator, "", notes)]
    if notes:  # Only a cell that looks like whole rows may be taken for a stray quote.
        assert any("\n" in cell and separator in cell for row in rows for cell in row)
    else:
        assert found == [[cell.strip() for cell in row] for row in rows]


@given(st.lists(st.tuples(st.integers(0, len(CLEAN)), st.integers(0, 9), st.sampled_from(PIECES)), max_size=4))
def test_a_damaged_table_is_read_or_refused(path, edits):
    text = CLEAN
    for at, length, piece in edits:
        text = text[:at] + piece + text[at + length :]
    path.write_bytes(text.encode())
    with suppress(InputError), warnings.catch_warnings(action="ignore"):
        schema, X = encoded(read_training(path, "tags"))
        assert np.isfinite(dense(X)).all()
        list(batches(schema, path, with_labels=True))
