"""A forest's answers against a walk down each tree, one row at a time."""

import numpy as np
import pytest
from scipy import sparse

from labelcost.learners.forest import classes as classes_module
from labelcost.learners.forest import forest as forest_module
from labelcost.learners.forest.forest import Forest, assemble_forest, tree_grower
from labelcost.learners.points import Points
from tests.learners.synthetic import POINTS, TARGETS, X


def walk(tree, row):
    node = 0
    while tree.feature[node] >= 0:
        node = tree.child[node] + (row[tree.feature[node]] > tree.threshold[node])
    return tree.leaves[tree.child[node]].toarray()[0]


def test_rows_in_chunks_get_the_mean_leaf_of_their_own_trees(monkeypatch):
    monkeypatch.setattr(forest_module, "_TRAVERSALS_AT_ONCE", 4)
    grow = tree_grower(POINTS.take(slice(40)), np.arange(40) % 7, TARGETS[:7], np.ones(40), seed=0, cv_groups=None)
    trees = [grow(number) for number in range(3)]
    forest, _ = assemble_forest(trees, X.shape[1])
    leaves = np.array([[walk(tree, row) for tree in trees] for row in X[40:51].astype(np.float32)])
    uses = np.random.default_rng(0).random((11, 3)) < 0.6
    uses[5] = False
    rows = POINTS.take(slice(40, 51))
    np.testing.assert_allclose(forest.leaf_weights(rows).toarray(), leaves.mean(axis=1), atol=1e-6)
    expected = (leaves * uses[:, :, None]).sum(axis=1) / np.maximum(uses.sum(axis=1, keepdims=True), 1)
    np.testing.assert_allclose(forest.leaf_weights(rows, uses).toarray(), expected, atol=1e-6)


def test_a_value_at_the_threshold_goes_left_and_only_a_sparse_threshold_loses_digits():
    nodes = np.int32([0, -1, -1]), np.float32([127, 0, 0]), np.int32([1, 0, 1])
    stump = Forest(1, np.int32([0]), *nodes, sparse.identity(2, np.float32, "csr"))
    rows = Points(np.float32([[127], [128]]), sparse.csr_matrix((2, 0), dtype=np.float32))
    assert stump.leaf_weights(rows).toarray().tolist() == [[1, 0], [0, 1]]
    assert [stump.quantised(n_dense).threshold[0] for n_dense in (1, 0)] == [127, 126]


@pytest.mark.parametrize("heavy", [0, 1])
def test_the_first_split_is_the_one_that_matters_to_the_heavy_rows(heavy):
    flags = np.tile(np.float32([[1, 0], [0, 1], [0, 0]]), (6, 1))
    points = Points(flags[:, :0], sparse.csr_matrix(np.repeat(flags, 4, axis=1)))
    classes = np.tile([0, 1, 2], 6)
    weights = np.where(classes == heavy, 5.0, 1.0)
    grow = tree_grower(points, classes, np.eye(3)[:, :2], weights, subsample=1, seed=0, cv_groups=None)
    assert [grow(number).feature[0] // 4 for number in range(3)] == [heavy] * 3


def test_rare_rows_in_chunks_each_join_their_nearest_common_class(monkeypatch):
    monkeypatch.setattr(classes_module, "_ROWS_AT_ONCE", 2)
    common = [[1, 1, 0, 0, 0], [0, 0, 1, 1, 0], [1, 1, 1, 1, 1]]
    targets = np.float32([*common * 10, [0.1, 0, 1, 1, 1], [1, 0.2, 0, 0, 0], [0, 0, 0.1, 1, 0]])
    found = classes_module.find_classes((targets > 0.5).astype(np.int8), targets % 1 > 0, targets)
    merged = classes_module.with_fewer_rare_classes(found)
    assert merged.sets[merged.of_rows[30:]].tolist() == [common[1], common[0], common[1]]
