"""Synthetic data sets, and base learners that misbehave on purpose."""

import os
import signal
import time
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression

from labelcost.features.dataset import Dataset

ROOT = Path(__file__).parents[2]


def dataset(seed=0, n_rows=80):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5))
    Y = (X @ rng.normal(size=(5, 3)) + rng.normal(size=(n_rows, 3)) > 0.3).astype(np.int8)
    return Dataset(X, Y, ["a", "b", "c"], [f"x{j}" for j in range(5)])


def write_arff(path, data):
    lines = [f"@relation 'synthetic: -C {len(data.label_names)}'"]
    lines += [f"@attribute {name} {{0,1}}" for name in data.label_names]
    lines += [f"@attribute {name} numeric" for name in data.feature_names] + ["@data"]
    lines += [",".join([*map(str, y), *(f"{value:.3f}" for value in x)]) for x, y in zip(data.X, data.Y, strict=True)]
    path.write_text("\n".join(lines) + "\n")
    return path


def figures(comparison):
    return [{name: value for name, value in run.items() if "seconds" not in name} for run in comparison.runs]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


class Faulty(ClassifierMixin, BaseEstimator):
    """Logistic regression that does what the file `orders` says, for as long as that file exists."""

    def __init__(self, orders=""):
        self.orders = orders

    def fit(self, X, y, sample_weight=None):
        orders = Path(self.orders)
        try:
            order = orders.read_text()
            if order == "die once":
                orders.unlink()
        except FileNotFoundError:
            order = ""
        if order == "raise":
            raise RuntimeError("out of order")
        if order.startswith("die"):
            os.kill(os.getpid(), signal.SIGKILL)
        if order == "stall":
            orders.with_name(f"stalled-{os.getpid()}").touch()
            wait_for(lambda: not orders.exists())
        self.model_ = LogisticRegression().fit(X, y, sample_weight)
        self.classes_ = self.model_.classes_
        return self

    def predict_proba(self, X):
        return self.model_.predict_proba(X)

    def predict(self, X):
        return self.model_.predict(X)


def with_faulty(orders):
    return {"sound": "br(C=1)", "faulty": {"method": "br", "estimator": Faulty(str(orders))}}
