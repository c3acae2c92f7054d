import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import labelcost as lc


def labels(P, cost, **rules):
    return lc.decide(P, cost, lc.Rules(**rules)).labels.tolist()


def test_at_least_one_gives_the_cheapest_legal_set_when_every_probability_is_under_half():
    assert labels([[0.1, 0.3, 0.2]], "hamming") == [[0, 0, 0]]
    assert labels([[0.1, 0.3, 0.2]], "hamming", at_least=1) == [[0, 1, 0]]
    assert labels([[0.1, 0.3, 0.2]], lc.Prices(miss={0: 8}), at_least=1) == [[1, 0, 0]]


def test_exactly_five_differs_from_at_most_five():
    P = [[0.9, 0.8, 0.4, 0.3, 0.2, 0.1, 0.1], [0.9] * 7]
    assert np.sum(labels(P, "hamming", at_most=5), axis=1).tolist() == [2, 5]
    assert np.sum(labels(P, "hamming", at_least=5, at_most=5), axis=1).tolist() == [5, 5]


def test_a_label_that_must_stand_alone_does():
    P = pd.DataFrame([[0.95, 0.6, 0.1], [0.6, 0.9, 0.9]], columns=["other", "a", "b"])
    assert labels(P, "f1", alone=["other"]) == [[1, 0, 0], [0, 1, 1]]


def test_a_large_hierarchy_is_obeyed():
    P = np.random.default_rng(0).random((3, 90)) ** 3
    chosen = np.array(labels(P, "f1", implies={child: [child // 3] for child in range(1, 90)}))
    assert chosen.any(axis=1).all() and (chosen[:, 1:] <= chosen[:, np.arange(1, 90) // 3]).all()


def test_prices_and_bans_may_differ_by_row_across_blocks():
    rng = np.random.default_rng(1)
    P, miss, banned = rng.random((2500, 4)), rng.random((2500, 4)) * 9, rng.random((2500, 4)) < 0.3
    assert np.array_equal(labels(P, lc.Prices(miss, 2), banned=banned), (P * miss > (1 - P) * 2) & ~banned)
    with pytest.raises(lc.InputError, match="for 2500 rows, but there are 7"):
        labels(P[:7], lc.Prices(miss))
    banned[2400] = True
    with pytest.raises(lc.InputError, match="row 2400"):
        labels(P[2400:2401].repeat(2500, 0), "f1", at_least=1, banned=banned & (np.arange(2500) == 2400)[:, None])


@pytest.mark.parametrize(("value", "message"), [(np.nan, "is NaN"), (-2.5, "logits"), (55.0, "percentages")])
def test_a_value_that_is_no_probability_is_refused_with_its_place(value, message):
    P = np.full((3000, 3), 0.5)
    P[2999, 1] = value
    with pytest.raises(lc.InputError, match=f"row 2999, column 1 .*{message}"):
        lc.decide(P, "f1")


def test_containers_give_the_same_labels_and_no_rows_give_none():
    P = np.random.default_rng(2).random((30, 12)).astype(np.float32)
    for container in (sparse.coo_matrix(P), P.tolist(), np.asfortranarray(P), pd.DataFrame(P)):
        assert labels(container, "f1") == labels(P, "f1")
    assert lc.decide(P[:0], "f1").labels.shape == (0, 12)
    with pytest.raises(lc.InputError, match="column_stack"):
        lc.decide([P[:, :2], P[:, :2]], "f1")


def test_memory_is_bounded_by_a_block_of_rows():
    P = np.broadcast_to(np.random.default_rng(3).random(500) ** 40, (20_000, 500))
    lc.decide(P[:1], "f1")
    tracemalloc.start()
    lc.decide(P, "f1")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < P.size * 8 / 3


def test_costs_of_a_whole_table_are_refused():
    with pytest.raises(lc.InputError, match="Train with"):
        lc.decide([[0.5]], "macro_f1")
