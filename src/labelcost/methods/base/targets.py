"""The labels and weights that `fit` is given."""

from typing import Any

import numpy as np
from sklearn.utils.multiclass import type_of_target

from labelcost.arrays import Array
from labelcost.costs.labels import label_matrix
from labelcost.errors import InputError, listing, warn
from labelcost.methods.base.task import Task


def labels_and_classes(y: Any, n_rows: int) -> tuple[Array, Array]:
    """The label matrix and `classes_`. One column of two classes is an ordinary binary problem."""
    if y is None:
        raise InputError("fit requires y to be passed, but the target y is None.")
    y = y if hasattr(y, "toarray") else np.asarray(y, dtype=object if isinstance(y, list) and _ragged(y) else None)
    if y.ndim == 1:
        if len(y) and isinstance(y[0], list | tuple | set):
            raise InputError("y must be a matrix of 0 and 1. For lists of label names, use labelcost.Tagger.")
        if type_of_target(y, input_name="y", raise_unknown=True) == "continuous":
            raise InputError("Unknown label type: y holds continuous values, and labels must be 0 or 1.")
        classes = np.unique(y)
        if len(classes) > 2:
            raise InputError("Only binary classification is supported for a 1-D y. Give one 0/1 column a label.")
        Y = (y == classes[-1]).astype(np.int8)[:, None]
    else:
        Y = label_matrix(y)
        # Not arange(K), which breaks the AUC scorers at K = 2, nor a list, which breaks cross_val_predict.
        classes = np.tile([0, 1], (Y.shape[1], 1))
    if len(Y) != n_rows:
        raise InputError(f"X has {n_rows} rows but Y has {len(Y)}: row {min(n_rows, len(Y))} has no partner.")
    return Y, classes


def _ragged(rows: list[Any]) -> bool:
    return len({len(row) if isinstance(row, list | tuple | set) else -1 for row in rows}) > 1


def row_weights(sample_weight: Any, n_rows: int) -> Array:
    weights = np.ones(n_rows) if sample_weight is None else np.array(sample_weight, dtype=np.float64)
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight has shape {weights.shape}, but there are {n_rows} rows.")
    wrong = np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))
    if len(wrong):
        raise InputError(f"sample_weight is {weights[wrong[0]]} at row {wrong[0]}. Weights are finite, 0 or more.")
    if not weights.any():
        raise InputError("every sample weight is zero, so there is nothing to learn from.")
    return weights


def remark_on_labels(task: Task) -> None:
    names = np.array(task.cost.label_names, dtype=object)
    constant = [
        f"{word} present: {listing(names[task.fixed == sign])}"
        for word, sign in (("never", -1), ("always", 1))
        if (task.fixed == sign).any()
    ]
    if constant:
        warn(f"Some labels are constant in training, and get a constant prediction ({'; '.join(constant)}).")
    if task.rules and (illegal := (~task.rules.bind(names.tolist()).allows(task.Y)).sum()):
        warn(f"{illegal} of {task.n_rows} training rows break the rules. They are kept: rules bind predictions only.")
