"""A filter tree's layers while a scikit-learn estimator fits them."""

import numpy as np

from labelcost.arrays import Array, Matrix
from labelcost.learners.foreign.fitted import FittedClassifier, ForeignChain, beside
from labelcost.learners.foreign.learner import ForeignLearner
from labelcost.methods.filter_tree.linear_layers import Patience
from labelcost.methods.filter_tree.paths import Nodes


class ForeignLayers:
    """The counterpart of `LinearLayers`."""

    def __init__(self, learner: ForeignLearner, X: Matrix, n_labels: int) -> None:
        self._learner, self._X = learner, X
        self._chain = ForeignChain([FittedClassifier(None, np.zeros(1, np.intp))] * n_labels, X.shape[1])
        self._step = self._chain.stepper(X)

    def fix(self, layer: int, on: bool) -> None:
        self._chain.models[layer] = FittedClassifier(None, np.array([int(on)]))

    def refit(self, nodes: Nodes, pull: Array, patience: Patience) -> None:
        X = beside(self._X[nodes.rows], nodes.prefixes())
        self._chain.models[nodes.layer] = self._learner.classifier(X, pull > 0, np.abs(pull))

    def decide(self, nodes: Nodes) -> Array:
        return self._step(nodes.rows, nodes.prefixes()) > 0

    def predicted_paths(self) -> Array:
        return (self._chain.greedy_margins(self._X) > 0).astype(np.int8)

    def roll_out(self, nodes: Nodes, which: slice) -> Array:
        rows, sets = np.tile(nodes.rows[which], 2), np.tile(nodes.paths.bits[nodes.ids[which]], (2, 1))
        sets[:, nodes.layer] = np.arange(len(sets)) >= len(sets) // 2
        for layer in range(nodes.layer + 1, sets.shape[1]):
            sets[:, layer] = self._step(rows, sets[:, :layer]) > 0
        return sets.reshape(2, -1, sets.shape[1])

    def fitted(self) -> ForeignChain:
        return self._chain
