"""A small comparison whose tables are worked out by hand."""

import pytest

from labelcost.experiments.result import Comparison


def runs(cost, setting, method, *test_costs):
    return [
        {"data": "d", "cost": cost, "setting": setting, "method": method, "split": split}
        | {"test_cost": each, "train_cost": 0.0, "error": "broke" if each is None else None}
        | {"fit_seconds": 2.0 * setting + split, "predict_seconds": 0.25 if cost == "f1" else 0.75}
        for split, each in enumerate(test_costs)
    ]


@pytest.fixture
def tables():
    records = [
        *runs("f1", 1, "p", 0.1, 0.3),
        *runs("f1", 1, "q", 0.4, None),
        *runs("f1", 2, "p", None, None),
        *runs("f1", 2, "q", 0.5, 0.5),
        *runs("hamming", 1, "p", 0.1 + 0.2, 0.1 + 0.2),
        *runs("hamming", 1, "q", 0.3, 0.3),
        *runs("hamming", 2, "p", 0.7, 0.7),
        *runs("hamming", 2, "q", 0.2, 0.2),
    ]
    return Comparison(records, "50/50", 2, "C").tables()


def test_a_score_is_one_minus_the_cost_and_a_lone_figure_is_neither_best_nor_ranked(tables):
    table = tables[0]
    assert table.title == "f1 score (higher is better)"
    assert table.header == ["data", "C", "p", "q"]
    assert table.rows == [
        ["d", "1", "0.8000 ± 0.1000", "0.6000 (1 of 2)"],
        ["d", "2", "-", "0.5000 ± 0.0000"],
        ["mean rank", "", "1.00", "2.00"],
    ]
    assert table.best == {(0, 2)}


@pytest.mark.parametrize(
    ("cost", "title", "cell"),
    [
        ("F1", "F1 score (higher is better)", "0.8000"),
        ("fbeta(2)", "fbeta(2) score (higher is better)", "0.8000"),
        ("fbeta(2) + abs(fp)", "fbeta(2) + abs(fp) (lower is better)", "0.2000"),
        ("f1 + hamming", "f1 + hamming (lower is better)", "0.2000"),
    ],
)
def test_a_cost_is_never_shown_under_the_name_of_its_score(cost, title, cell):
    table = Comparison(runs(cost, 1, "p", 0.2), "50/50", 1, None).tables()[0]
    assert (table.title, table.rows) == (title, [["d", cell]])


def test_costs_that_differ_by_rounding_share_the_first_place(tables):
    table = tables[1]
    assert table.title == "hamming (lower is better)"
    assert table.best == {(0, 2), (0, 3), (1, 3)}
    assert table.rows[-1] == ["mean rank", "", "1.75", "1.25"]


def test_seconds_are_means_over_the_costs_that_have_a_result(tables):
    assert tables[-2].rows == [["d", "1", "2.50 / 0.500", "2.25 / 0.500"], ["d", "2", "4.50 / 0.750", "4.50 / 0.500"]]


def test_failures_are_counted_by_case(tables):
    assert tables[-1].rows == [["d", "1", "q", "f1", "1", "broke"], ["d", "2", "p", "f1", "2", "broke"]]
