import numpy as np
import pytest
from scipy import sparse
from sklearn.svm import LinearSVC

from labelcost.learners.inputs import Inputs
from labelcost.methods.filter_tree.linear_layers import LinearLayers, Patience
from labelcost.methods.filter_tree.paths import Paths
from tests.learners.problems import MATRICES, WEIGHTS

RNG = np.random.default_rng(1)


@pytest.mark.parametrize("kind", MATRICES)
def test_a_layer_reaches_liblinear_s_objective_on_stacked_paths_from_a_warm_start(kind):
    X, paths = MATRICES[kind], Paths(RNG.integers(0, 2, (300, 4)))
    layers = LinearLayers(Inputs(X, WEIGHTS), 4, 900, C=0.2, link_scale=1.0, n_jobs=None)
    for _ in range(3):
        nodes = next(paths.last_layer_first())
        pull = RNG.standard_normal(len(nodes.ids)) + nodes.prefixes()[:, 0]
        layers.refit(nodes, pull, Patience(300, 1e-12))
        stacked = sparse.hstack([sparse.csr_matrix(X)[nodes.rows], nodes.prefixes()], format="csr")
        liblinear = LinearSVC(C=0.2, tol=1e-9, dual=False).fit(stacked, pull > 0, sample_weight=np.abs(pull))
        margins = layers.fitted().stepper(X)(nodes.rows, nodes.prefixes())
        assert margins == pytest.approx(liblinear.decision_function(stacked), abs=5e-3)
        paths.add(RNG.integers(0, 2, (300, 4)))


def test_roll_outs_through_many_labels_are_those_of_the_chain_taken_step_by_step():
    X, paths = next(iter(MATRICES.values())), Paths(RNG.random((300, 40)) < 0.3)
    layers = LinearLayers(Inputs(X, WEIGHTS), 40, 300, C=1, link_scale=1.0, n_jobs=None)
    for nodes in paths.last_layer_first():
        step = layers.fitted().stepper(X)
        for bit, found in enumerate(layers.roll_out(nodes, slice(0, 300))):
            sets = np.column_stack([nodes.prefixes(), np.full(300, bit)])
            while sets.shape[1] < 40:
                sets = np.column_stack([sets, step(nodes.rows, sets) > 0])
            assert np.array_equal(found, sets)
        layers.refit(nodes, RNG.standard_normal(300), Patience(2, 0))
