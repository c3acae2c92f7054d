import numpy as np
import pytest

import labelcost as lc
from labelcost.methods.base.task import Task
from labelcost.methods.filter_tree.unknown_cells import cell_probabilities


def test_an_unknown_cell_follows_a_known_twin_and_otherwise_the_features():
    rng = np.random.default_rng(0)
    X, coin = rng.standard_normal((3000, 2)), rng.random(3000) < 0.5
    of_features = 1 / (1 + np.exp(1 - 2 * X[:, 0]))
    Y = np.column_stack([coin, coin, rng.random(3000) < of_features, np.zeros(3000)]).astype(np.int8)
    known = rng.random(Y.shape) < [1, 0.3, 0.5, 0.5]
    chances = cell_probabilities(Task(X, Y * known, np.ones(3000), lc.get_cost("f1"), None, 0, known=known), known)
    assert np.array_equal(chances[known], Y[known])
    expected = np.where(known, Y, np.column_stack([coin, coin, of_features, np.zeros(3000)]))
    assert (np.abs(chances - expected).mean(axis=0) <= [0, 0.1, 0.03, 1e-9]).all()


@pytest.mark.filterwarnings("ignore::labelcost.LabelcostWarning")
@pytest.mark.parametrize("name", ["yeast", "enron"])
def test_half_of_the_cells_teach_more_than_half_of_the_rows(shared_data, name):
    data, rng = lc.read_dataset(shared_data / "papers" / f"{name}.arff.xz"), np.random.default_rng(0)
    train, test = np.array_split(rng.permutation(len(data.Y)), 2)
    hidden, half = np.where(rng.random(data.Y[train].shape) < 0.5, np.nan, data.Y[train]), train[::2]
    of_cells, of_rows = (
        lc.CondensedFilterTree(random_state=0).fit(*given).score(data.X[test], data.Y[test])
        for given in ((data.X[train], hidden), (data.X[half], data.Y[half]))
    )
    assert of_cells > of_rows
