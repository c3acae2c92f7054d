"""Training filter trees: from the last layer up with roll-outs, or from the first layer down."""

from typing import Literal

import numpy as np

from labelcost.core.arrays import Array
from labelcost.core.progress import track
from labelcost.costs import FormulaCost
from labelcost.learners.linear.learner import LinearLearner, link_scale
from labelcost.methods.base.base_learner import Learner
from labelcost.methods.base.task import Task
from labelcost.methods.filter_tree.chain_task import ChainTask
from labelcost.methods.filter_tree.coordinate_descent import LayerFeatures
from labelcost.methods.filter_tree.layers import LinearLayers, RollOutLayers, SklearnLayers, StoppingRule
from labelcost.methods.filter_tree.model import GreedyChain
from labelcost.methods.filter_tree.paths import Paths, one_path_nodes

MAX_ROUNDS = 8  # As in the paper.

# Each round's solver starts from the solution of the round before, so a few passes are enough.
_EACH_ROUND = StoppingRule(max_passes=12, tolerance=0.07)
_ONE_PASS = StoppingRule(max_passes=1, tolerance=0)
_TO_CONVERGENCE = StoppingRule(max_passes=40, tolerance=0, least_gain=0.001)
_FEW_ROWS = 100  # On so few, a pass makes little progress and takes almost no time. So each round is solved in full.
# True labels give later ones away, as predicted ones will not. At full weight, it takes many rounds to unlearn that.
_TRUE_PATH_WEIGHT = 0.1
# These multiply the square of `link_scale`. Links are penalised more than in a plain chain, for the reason above, and
# the intercept is penalised less.
_LINK_FACTOR = 0.3
_INTERCEPT_FACTOR = 3.0
# The labels of a path together have at most this fraction of a row's squared norm, or they would drown the features.
_MAX_PATH_FRACTION = 0.06

# A number is the fraction of the added paths that are random, after a first round on the true paths.
# With "uniform", all paths are random from the first round on.
Sampling = float | Literal["uniform"]


class BottomUpTrainer:
    """The steps of Algorithm 1 of Li and Lin."""

    def __init__(self, chain: ChainTask, learner: Learner, sampling: Sampling, max_rounds: int) -> None:
        self._chain = chain
        self._sampling = sampling
        self._rng = chain.task.rng(3)
        self.layers = _bottom_up_layers(chain.task, learner, max_rounds)
        if sampling == "uniform":
            self._paths = Paths(self._random_paths(chain.task.n_rows))
        else:
            self._paths = Paths(chain.true_paths, _TRUE_PATH_WEIGHT)

    def train_layers(self, stopping: StoppingRule, savings: Array | None = None) -> None:
        """Train every layer again (lines 3 to 12). In the first round, the nodes' `savings` (n, K) may be asked for."""
        self.layers.start_round()
        for nodes in self._paths.last_layer_first():
            # The sign of a node's saving is the paper's target b, and its size is the weight w.
            saving = self._chain.branch_saving(self.layers, nodes)
            self._chain.refit(self.layers, nodes, saving, stopping)
            if savings is not None:
                savings[:, nodes.layer] = saving

    def add_paths(self, predicted: Array) -> None:
        """Add a path for each row (lines 13 to 18): its `predicted` one, or by chance a random one."""
        if self._sampling == "uniform":
            self._paths.add(self._random_paths(len(predicted)))
            return
        paths = predicted.copy()
        is_random = self._rng.random(len(paths)) < self._sampling
        paths[is_random] = self._random_paths(is_random.sum())
        self._paths.add(paths)

    def _random_paths(self, n_paths: int) -> Array:
        return self._rng.integers(0, 2, (n_paths, self._chain.task.n_labels), dtype=np.int8)


def first_round(chain: ChainTask, C: float) -> tuple[LayerFeatures, Array]:
    """The features, and the savings (n, K) in a quick round on the true paths. Those of a fixed label are 0."""
    trainer = BottomUpTrainer(chain, LinearLearner(C), 0.0, 1)
    savings = np.zeros(chain.true_paths.shape, np.float32, order="F")
    trainer.train_layers(_ONE_PASS, savings)
    savings[:, chain.task.fixed[chain.order] != 0] = 0
    assert isinstance(trainer.layers, LinearLayers)
    return trainer.layers.features, savings


def train_bottom_up(
    task: Task, chain: ChainTask, learner: Learner, sampling: Sampling, n_rounds: int | None
) -> tuple[GreedyChain, Array]:
    """The condensed or uniform filter tree, and the mean training cost after each round.

    `chain` is the `task` with its unknown cells imputed. If `n_rounds` is None, training stops after the first round
    whose predicted paths are not clearly cheaper than those of the round before.
    """
    max_rounds = n_rounds or MAX_ROUNDS
    trainer = BottomUpTrainer(chain, learner, sampling, max_rounds)
    stopping = _TO_CONVERGENCE if max_rounds == 1 or task.n_rows <= _FEW_ROWS else _EACH_ROUND
    round_costs = []
    path_costs = []
    for number in track(range(1, max_rounds + 1), "Training the filter tree", task.verbose):
        trainer.train_layers(stopping)
        model = GreedyChain(trainer.layers.to_chain(), chain.order)
        costs = task.cost.training_costs(task.labels, (model.margins(task.X) > 0).astype(np.int8))
        round_costs.append(np.average(costs, weights=task.weights))
        if number == max_rounds:
            break
        predicted = trainer.layers.predicted_paths()
        if n_rounds is None:
            path_costs.append(chain.leaf_costs(predicted))
            if number > 1 and not _is_clear_gain(path_costs[-2] - path_costs[-1], task.weights):
                break
        trainer.add_paths(predicted)
    return model, np.array(round_costs)


def _is_clear_gain(gains: Array, weights: Array) -> bool:
    """Whether the mean of the rows' gains is more than its standard error."""
    mean = np.average(gains, weights=weights)
    standard_error = np.linalg.norm(weights * (gains - mean)) / weights.sum()
    return bool(mean > standard_error)


def train_top_down(task: Task, learner: Learner, order: Array, *, cost_sensitive: bool) -> GreedyChain:
    """Train each layer on the paths that the layers above it predict.

    If `cost_sensitive`, a node's target is the branch with the cheaper best leaf, which is the paper's top-down tree.
    Otherwise it is the true bit, which is the classifier chain on predicted labels.
    """
    chain = ChainTask(task, order)
    layers = _top_down_layers(task, learner)
    paths = chain.true_paths.copy()  # They are predicted above the current layer, and true from there on.
    truth_is_best = _truth_is_best(task)

    def best_leaf_cost(layer: int, bit: int) -> Array:
        leaves = paths.copy()
        leaves[:, layer] = bit
        if truth_is_best:
            return chain.leaf_costs(leaves)
        return _search_leaves(chain, leaves, layer + 1)

    for layer in track(range(task.n_labels), "Training the chain", task.verbose):
        saving = best_leaf_cost(layer, 0) - best_leaf_cost(layer, 1) if cost_sensitive else 2.0 * paths[:, layer] - 1
        nodes = one_path_nodes(paths[:, :layer])
        paths[:, layer] = chain.refit(layers, nodes, saving, _TO_CONVERGENCE)
    return GreedyChain(layers.to_chain(), order)


def _bottom_up_layers(task: Task, learner: Learner, max_rounds: int) -> RollOutLayers | SklearnLayers:
    if not isinstance(learner, LinearLearner):
        return SklearnLayers(learner, task.X, task.n_labels)
    square = link_scale(task.inputs) ** 2
    sizes = task.labels.dense().sum(axis=1)
    mean_size = max(task.weights @ sizes / task.weights.sum(), 1)
    max_link_square = _MAX_PATH_FRACTION * task.inputs.mean_squared_norm / mean_size
    return RollOutLayers(
        task.inputs,
        task.n_labels,
        max_paths=task.n_rows * max_rounds,
        C=learner.C,
        link_square=float(min(_LINK_FACTOR * square, max_link_square)),
        intercept_square=_INTERCEPT_FACTOR * square,
    )


def _top_down_layers(task: Task, learner: Learner) -> LinearLayers | SklearnLayers:
    if not isinstance(learner, LinearLearner):
        return SklearnLayers(learner, task.X, task.n_labels)
    square = link_scale(task.inputs) ** 2
    return LinearLayers(task.inputs, task.n_labels, task.n_rows, learner.C, link_square=square, intercept_square=square)


def _truth_is_best(task: Task) -> bool:
    """Whether the best leaf below any node is the one that makes no more mistakes."""
    # A hit may cost more than a miss.
    if not isinstance(task.cost, FormulaCost) or not task.cost.stated_prices.hit.is_zero:
        return False
    largest_size = int(task.labels.dense().sum(axis=1).max())
    form = task.cost.count_form(largest_size)
    return form is not None and form.punishes_every_mistake


def _search_leaves(chain: ChainTask, leaves: Array, first_free: int) -> Array:
    """The least costs that local search finds, by flipping one label at a time from the layer `first_free` on."""
    costs = chain.leaf_costs(leaves)
    rows = np.arange(len(leaves))  # Those that improved in the last pass, to which `chain` is narrowed too.
    while True:
        costs_before = costs[rows]
        for layer in range(first_free, leaves.shape[1]):
            leaves[rows, layer] ^= 1
            flipped_costs = chain.leaf_costs(leaves[rows])
            no_better = rows[flipped_costs >= costs[rows]]
            leaves[no_better, layer] ^= 1
            costs[rows] = np.minimum(flipped_costs, costs[rows])
        improved = costs[rows] < costs_before
        if not improved.any():
            return costs
        rows = rows[improved]
        chain = ChainTask(chain.task.subset(np.flatnonzero(improved)), chain.order)
