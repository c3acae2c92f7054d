"""A small problem that the built-in scaling leaves as it is, so that a reference sees the same features."""

from sklearn.preprocessing import StandardScaler

from tests.synthetic import problem

X, Y = problem(260, 4, n_features=11)
X = StandardScaler().fit(X[:160, :8]).transform(X[:, :8])
X, Y, X_NEW = X[:160], Y[:160], X[160:]
