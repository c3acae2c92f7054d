"""Each other library's way to fit and predict, behind one interface. Peers keep their defaults, on one thread."""

import tempfile

import numpy as np
from scipy import sparse


def one_vs_rest():
    from benchmarks.baselines import one_vs_rest

    return one_vs_rest()


def _logistic():
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(solver="liblinear")


def sklearn_chain():
    from sklearn.multioutput import ClassifierChain

    class Chain(ClassifierChain):
        """scikit-learn's chain fails on a constant label, so those are left out."""

        def fit(self, X, Y):
            self.varies = Y.min(axis=0) < Y.max(axis=0)
            return super().fit(X, Y[:, self.varies])

        def predict(self, X):
            labels = np.zeros((X.shape[0], len(self.varies)))
            labels[:, self.varies] = super().predict(X)
            return labels

    return Chain(_logistic())


class Napkinxc:
    def fit(self, X, Y):
        from napkinxc.models import BR

        self.folder, self.n_labels = tempfile.TemporaryDirectory(), Y.shape[1]
        self.model = BR(self.folder.name, threads=1)
        self.model.fit(sparse.csr_matrix(X, dtype=np.float32), [np.flatnonzero(y).tolist() for y in Y])
        return self

    def predict(self, X):
        labels = np.zeros((X.shape[0], self.n_labels))
        for row, found in zip(
            labels, self.model.predict(sparse.csr_matrix(X, dtype=np.float32), threshold=0.5), strict=True
        ):
            row[found] = 1
        return labels


class LibMultiLabel:
    def fit(self, X, Y):
        from libmultilabel import linear

        given = sparse.csr_matrix(Y, dtype=float), sparse.csr_matrix(X)
        self.model = linear.train_1vsrest(*given, options="-m 1 -B 1", verbose=False)
        return self

    def predict(self, X):
        return np.asarray(self.model.predict_values(sparse.csr_matrix(X))) > 0


def multilearn():
    from skmultilearn.problem_transform import BinaryRelevance

    return BinaryRelevance(_TolerantLogistic(), require_dense=[False, True])


class _TolerantLogistic:
    """Logistic regression, or a constant where there is one class."""

    def get_params(self, deep=True):
        return {}

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.model = _logistic().fit(X, y) if len(self.classes_) > 1 else None
        return self

    def predict(self, X):
        return np.full(X.shape[0], self.classes_[0]) if self.model is None else self.model.predict(X)


PEERS = {
    "OvR": one_vs_rest,
    "scikit-learn chain": sklearn_chain,
    "napkinxc BR": Napkinxc,
    "LibMultiLabel": LibMultiLabel,
    "scikit-multilearn-ng BR": multilearn,
}
