"""How likely each unknown cell is to be true.

A label that is known in half of the rows learns no more from those than from any other half. What the other rows have
to teach it comes through the labels that they do know.
"""

from dataclasses import replace

import numpy as np

from labelcost.arrays import Array
from labelcost.learners.linear.learner import LinearLearner
from labelcost.learners.losses import sigmoid
from labelcost.methods.base.task import Task

_C = 3.0  # Times a row's mean squared norm. On the firm side, so that the residuals are not those of memorised rows.
_RIDGE = 0.2  # As a share of each label's own sum of squares.


def completed(task: Task) -> tuple[Task, Array | None]:
    """The task with a bit drawn for each unknown cell, and each cell's chance of being the other bit.

    Costs are then of whole sets. Over the known cells alone, one such as F1 would be another cost, with other answers.
    """
    if task.known is None:
        return task, None
    chances = cell_probabilities(task, task.known)
    # One random number a row, which keeps its size within 1 of the expected one.
    passed = np.floor(np.cumsum(chances * ~task.known, axis=1) + task.rng(4).random((task.n_rows, 1)))
    drawn = task.Y | (np.diff(passed, axis=1, prepend=0) > 0)
    return replace(task, Y=drawn, known=None), np.abs(drawn - chances).astype(np.float32)


def cell_probabilities(task: Task, known: Array) -> Array:
    """Logistic regression, corrected by a ridge regression of each label's residuals on the others'. (n, K)"""
    weights = task.weights / np.median(task.weights)
    learner = LinearLearner(_C / task.inputs.mean_squared_norm / np.median(task.weights), n_jobs=task.n_jobs)
    alone = sigmoid(learner.binary(task.inputs, task.Y, known).outputs(task.X))
    residuals = (task.Y - alone) * known
    products = (residuals.T * weights) @ residuals
    # One inverse holds all K regressions.
    precision = np.linalg.inv(products + np.diag(_RIDGE * products.diagonal() + 1))
    slopes = np.eye(task.n_labels) - precision / precision.diagonal()
    # An unknown residual stood as 0, which shrank its label's slopes by the share of rows that know it.
    known_share = np.maximum(weights @ known / weights.sum(), 1 / task.n_rows)
    return np.where(known, task.Y, np.clip(alone + residuals @ slopes / known_share, 0, 1))
