"""A second view of the features, in which distances mean more: TF-IDF for sparse columns, tamed outliers for dense."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from labelcost.arrays import Array, Matrix
from labelcost.learners.inputs import Inputs
from labelcost.learners.points import Points
from labelcost.learners.scaling import Scaling
from labelcost.parts import Part


@dataclass(frozen=True, eq=False)
class View(Part, kind="learners.view"):
    """Sparse values above 1 are damped by a logarithm, weighted by `idf`, and each row's brought to length 1.

    Dense values are squashed by asinh, and weighted by `dense_weight`.
    """

    scaling: Scaling
    idf: Array
    dense_weight: float

    def __post_init__(self) -> None:
        self.require_array("idf", np.float32, self.scaling.widths[1])
        self.require(0 < self.dense_weight <= 1, "its weight is out of range")

    def points(self, X: Matrix) -> Points:
        plain = self.scaling.points(X)
        rest, size = plain.sparse, np.abs(plain.sparse.data)
        values = np.copysign(np.minimum(size, 1) + np.log(np.maximum(size, 1)), rest.data) * self.idf[rest.indices]
        row = np.repeat(np.arange(len(plain)), np.diff(rest.indptr))
        values /= np.sqrt(np.maximum(np.bincount(row, values**2, len(plain)), 1e-30)).astype(np.float32)[row]
        dense = np.arcsinh(plain.dense.astype(np.float64)) * self.dense_weight
        return Points(dense.astype(np.float32), sparse.csr_matrix((values, rest.indices, rest.indptr), rest.shape))


def fit_view(inputs: Inputs) -> View:
    plain, points, weights = inputs.scaling, inputs.points, inputs.weights
    n_dense, n_sparse = points.widths
    if n_sparse <= max(n_dense, 100):  # A table: its few flags are features like any other.
        return View(Scaling(np.ones_like(plain.is_dense), plain.mean, plain.scale), np.zeros(0, np.float32), 1.0)
    # Among words, a column that is often 0 and never negative is one more word, however frequent.
    dense = inputs.X[:, plain.columns[0]]
    dense = dense.toarray() if sparse.issparse(dense) else dense
    is_dense, used = plain.is_dense.copy(), np.zeros(plain.n_features)
    used[plain.columns[0]] = weights @ (dense != 0)
    is_dense[plain.columns[0]] = (dense < 0).any(axis=0) | (used[plain.columns[0]] > 0.98 * weights.sum())
    used[plain.columns[1]] = np.bincount(
        points.sparse.indices, np.repeat(weights, np.diff(points.sparse.indptr)), n_sparse
    )
    idf = 1 + np.log((1 + weights.sum()) / (1 + used[~is_dense]))
    raw = inputs.X[:200].data if sparse.issparse(inputs.X) else inputs.X[:200]
    if np.mean(raw[raw > 0] < 1 if (raw > 0).any() else 0) > 0.8:  # Not counts: they are weighted already.
        idf[:] = 1
    scaling = Scaling(is_dense, plain.mean, np.where(is_dense, plain.scale, 1.0))
    return View(scaling, idf.astype(np.float32), float(max(is_dense.sum(), 16) ** -0.5))
