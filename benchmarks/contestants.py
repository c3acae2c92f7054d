"""Each library's way to fit and predict, behind one interface. Peers keep their defaults, on one thread."""

import tempfile

import numpy as np
from scipy import sparse


def ours(name, **params):
    def make(n_jobs=None):
        from labelcost.methods.table import METHODS

        return METHODS[name].build(random_state=0, n_jobs=n_jobs, **params)

    return make


class UnitRows:
    """Our binary relevance with napkinxc's default penalty, which is C = 10 on rows of length 1."""

    def fit(self, X, Y):
        squares = X.multiply(X).sum() if sparse.issparse(X) else np.square(X).sum()
        self.model = ours("br", C=10 * X.shape[0] / squares, cost="hamming")().fit(X, Y)
        return self

    def predict(self, X):
        return self.model.predict(X)


def one_vs_rest():
    from benchmarks.baselines import one_vs_rest

    return one_vs_rest()


def _logistic(**params):
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(**params)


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

    return Chain(_logistic(solver="liblinear"))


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


def multilearn(name):
    def make():
        from skmultilearn import adapt, ensemble, problem_transform

        keep_sparse = [False, True]
        return {
            "br": lambda: problem_transform.BinaryRelevance(_TolerantLogistic(), require_dense=keep_sparse),
            "mlknn": lambda: adapt.MLkNN(k=10),
            "lp": lambda: problem_transform.LabelPowerset(_logistic(), require_dense=keep_sparse),
            "rakel": lambda: _Overlapping(ensemble),
        }[name]()

    return make


class _TolerantLogistic:
    """Logistic regression, or a constant where there is one class."""

    def __init__(self, **params):
        self.params = params or {"solver": "liblinear"}

    def get_params(self, deep=True):
        return {}

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.model = _logistic(**self.params).fit(X, y) if len(self.classes_) > 1 else None
        return self

    def predict(self, X):
        return np.full(X.shape[0], self.classes_[0]) if self.model is None else self.model.predict(X)


class _Overlapping:
    """RAkEL with as many subsets of three labels as ours has."""

    def __init__(self, ensemble):
        self.ensemble = ensemble

    def fit(self, X, Y):
        self.model = self.ensemble.RakelO(_TolerantLogistic(solver="lbfgs"), 2 * Y.shape[1], 3, [False, True])
        self.model.fit(X, Y)
        return self

    def predict(self, X):
        return self.model.predict(X)


# One fixed C for every set, so that no search is timed.
CONTESTANTS = {
    "OvR": one_vs_rest,
    "scikit-learn chain": sklearn_chain,
    "napkinxc BR": Napkinxc,
    "LibMultiLabel": LibMultiLabel,
    "multilearn BR": multilearn("br"),
    "multilearn MLkNN": multilearn("mlknn"),
    "multilearn LP": multilearn("lp"),
    "multilearn RAkEL": multilearn("rakel"),
    "BR": ours("br", C=1, cost="hamming"),
    "BR with napkinxc's C": UnitRows,
    "CFT": ours("cft", C=0.01),
    "PCC": ours("pcc", C=0.1),
    "CLEMS": ours("clems"),
    "Auto": ours("auto"),
    "MLkNN": ours("mlknn", cost="hamming"),
    "LP": ours("lp", C=1),
    "RAkEL": ours("rakel", C=1),
}
