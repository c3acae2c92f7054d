"""Synthetic data, and quick versions of every method."""

import numpy as np

from labelcost.methods.table import METHODS


def problem(n_rows=120, n_labels=5, seed=0, n_features=8):
    """Dense measurements on many scales, rare flags, and labels that depend on both and on each other."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, n_features))
    X[:, -3:] = rng.random((n_rows, 3)) < 0.2
    margins = X @ rng.standard_normal((n_features, n_labels)) * 1.5 + rng.standard_normal((n_rows, 1)) - 0.7
    X[:, 0] = X[:, 0] * 1000 + 5000
    return X.astype(np.float32).astype(np.float64), (margins + rng.logistic(size=margins.shape) > 0).astype(int)


def quick(name, **params):
    estimator = METHODS[name].build(random_state=0)
    known, cheap = estimator.get_params(), {"C": 0.1, "n_rounds": 3, "n_chains": 3, "effort": "fast"}
    return estimator.set_params(**({key: value for key, value in cheap.items() if key in known} | params))
