import numpy as np

import labelcost as lc
from labelcost.methods.base.task import Task
from tests.synthetic import problem


def task_of(X, Y, **more):
    cost = lc.get_cost("f1").bind(map(str, range(Y.shape[1])))
    return Task(X, Y.astype(np.int8), np.ones(len(Y)), cost, None, 0, **more)


def test_folds_hold_out_each_row_once_and_share_out_each_label_set():
    X, Y = problem(300, 3)
    folds = task_of(X, Y).folds(3)
    assert all(sorted([*train, *held]) == list(range(300)) for train, held in folds)
    assert sorted(np.concatenate([held for _, held in folds])) == list(range(300))
    counts = np.array([np.bincount(Y[held] @ [1, 2, 4], minlength=8) for _, held in folds])
    assert np.ptp(counts, axis=0).max() <= 1
