"""Synthetic rows with dense and sparse features, and targets that are not linear in them."""

import numpy as np
from scipy import sparse

from labelcost.learners.points import Points

RNG = np.random.default_rng(0)
X = np.hstack([RNG.standard_normal((900, 3)), RNG.standard_normal((900, 20)) * (RNG.random((900, 20)) < 0.2)])
TARGETS = np.column_stack([np.sin(2 * X[:, 0]), X[:, 1] * (X[:, 3] < 0), X[:, 4] > 0]) + RNG.normal(0, 0.2, (900, 3))
POINTS = Points(X[:, :3].astype(np.float32), sparse.csr_matrix(X[:, 3:], dtype=np.float32))
