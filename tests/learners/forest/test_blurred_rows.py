"""What the trees are shown in place of the training rows."""

import numpy as np
import pytest
from scipy import sparse

from labelcost.learners.centres import block_means, centres
from labelcost.learners.forest import blurring
from labelcost.learners.points import Points

CLUSTERS = np.arange(10).reshape(2, 5)


def points():
    dense = np.float32([0, 1, 2, 3, 9, 20, 21, 22, 23, 29, 25, 4, 24])[:, None]
    words = np.zeros((13, 4), np.float32)
    words[[0, 1, 11], 0] = [1, 2, 6]
    words[5:9, 1] = 5
    words[[4, 10], [2, 3]] = 1
    return Points(dense, sparse.csr_matrix(words))


def test_the_highest_and_lowest_values_leave_no_trace_in_the_blocks():
    means, edges = block_means(np.array([900.0, 2, 5, -70, 8, 11, 14]), 2)
    assert (means.tolist(), edges.tolist()) == ([3, 11.75], [8])


def test_a_centre_has_no_extreme_value_and_no_word_that_few_of_its_rows_have():
    found = centres(points(), CLUSTERS)
    assert found.dense.tolist() == [[2], [22]]
    assert found.sparse.toarray().tolist() == [[0, 0, 0, 0], [0, 4, 0, 0]]


def test_a_row_of_a_rare_class_becomes_its_own_or_the_nearest_centre(monkeypatch):
    monkeypatch.setattr(blurring, "_ROWS_AT_ONCE", 2)
    monkeypatch.setattr(blurring, "_RARE", 2)
    rows = points()
    classes = np.array([0, 0, 0, 1, 2, 5, 1, 1, 0, 0, 2, 3, 4])
    shown = blurring.blurred(rows, classes, rows, lambda: CLUSTERS)
    rare = [4, 5, 10, 11, 12]
    words = rows.sparse.toarray()
    clusters = [0, 1, 1, 0, 1]
    words[rare] = np.array([[1.2, 0, 0, 0], [0, 4, 0, 0]])[clusters]
    dense = np.where(rows.dense < 20, 20 / 6, 160 / 7)
    dense[rare, 0] = np.array([2, 22])[clusters]
    np.testing.assert_allclose(shown.sparse.toarray(), words, rtol=1e-6)
    np.testing.assert_allclose(shown.dense, dense, rtol=1e-6)
    np.testing.assert_array_equal(rows.dense, points().dense)


@pytest.mark.parametrize(("n_dense", "n_words", "fewest"), [(128, 0, 5), (129, 0, 1), (129, 4, 1), (129, 5, 5)])
def test_leaves_are_small_only_among_many_numbers_and_without_any_text(n_dense, n_words, fewest):
    words = np.zeros((10, 20), np.float32)
    words[3, :n_words] = 1
    rows = Points(np.ones((10, n_dense), np.float32), sparse.csr_matrix(words))
    assert blurring.fewest_rows_a_leaf(rows) == fewest


def test_every_value_becomes_the_mean_of_its_own_block():
    values = np.random.default_rng(0).permutation(np.arange(100, dtype=np.float32))
    inner = (values >= 10) & (values < 90)
    assert np.array_equal(blurring._coarse(values[:, None])[inner, 0], values[inner] // 10 * 10 + 4.5)
