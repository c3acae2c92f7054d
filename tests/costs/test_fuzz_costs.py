import contextlib
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import labelcost as lc
from tests.costs.test_cost_file import TEXT, read
from tests.definitions import COSTS, counts, every_set

SETS = every_set(3)
TOKENS = [*COSTS, "tp", "fp", "min", "fbeta", "1e400", "9" * 400, "0", "'a'", "2j", *"()+-*/,<.\n\0é", "**", "if"]

leaves = st.sampled_from([(name, COSTS[name]) for name in ("f1", "rank", "jaccard")]) | st.sampled_from(
    [("tp", lambda y, p: counts(y, p)[0]), ("TN", lambda y, p: counts(y, p)[3]), ("2.5", lambda y, p: 2.5)]
)
OPERATIONS = {"({} + {})": np.add, "({} - {})": np.subtract, "({}*{})": np.multiply, "max({}, {})": max}


def combine(template, left, right):
    return template.format(left[0], right[0]), lambda y, p: OPERATIONS[template](left[1](y, p), right[1](y, p))


@given(st.recursive(leaves, lambda inner: st.builds(combine, st.sampled_from(list(OPERATIONS)), inner, inner)))
def test_a_valid_formula_means_what_it_says(case):
    text, definition = case
    expected = np.array([[definition(y, p) for p in SETS] for y in SETS])
    assert lc.get_cost(text).pairwise(SETS, SETS) == pytest.approx(expected)
    assert lc.decide([[0.5] * 3], text).expected_cost[0] == pytest.approx(expected.mean(axis=0).min())


@given(st.text() | st.lists(st.sampled_from(TOKENS), max_size=8).map("".join))
def test_any_text_is_a_cost_or_our_own_error(text):
    with contextlib.suppress(lc.InputError):
        assert np.isfinite(lc.get_cost(text).pairwise(SETS, SETS)).all()


@given(st.text(st.characters(codec="utf-8", max_codepoint=0xFFFF, exclude_characters="\x7f")), st.floats(0, 1e9))
def test_a_price_for_any_name_round_trips(tmp_path_factory, name, price):
    path = tmp_path_factory.getbasetemp() / "round-trip.toml"
    path.write_text(f"[labels.{json.dumps(name)}]\nmiss = {price!r}\n")
    assert lc.get_cost(path).bind([name]).paired([[1]], [[0]])[0] == price


values = st.sampled_from(["1", "-1", "2.5", "nan", "true", '"fraud"', "1999-01-01", "9" * 30, "[]", "{}"])
nested = st.recursive(values, lambda inner: inner.map("[{0}, {0}]".format) | inner.map("{{ fraud = {} }}".format))
keys = st.sampled_from(["version", "cost", "miss", "labels", "labels.fraud.miss", "rules"]) | st.sampled_from(
    ["at_least", "at_most", "never", "alone", "never_together", "implies"]
).map("rules.{}".format)
tables = st.dictionaries(keys, nested, max_size=3).map(lambda d: "\n".join(f"{k} = {v}" for k, v in d.items()))
damaged = st.builds(
    lambda at, cut, new: TEXT.encode()[:at] + new + TEXT.encode()[at + cut :],
    st.integers(0, len(TEXT)),
    st.integers(0, 9),
    st.binary(max_size=3),
)


@given(tables | damaged)
def test_any_cost_file_decides_or_gives_our_own_error(tmp_path_factory, content):
    with contextlib.suppress(lc.InputError):
        cost = read(tmp_path_factory.getbasetemp(), content)
        assert np.isfinite(lc.decide([[0.5] * 7], cost, label_names=cost.label_names).expected_cost).all()
