"""Training filter trees: from the last layer up with roll-outs, or from the first layer down."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from labelcost.arrays import Array
from labelcost.costs import FormulaCost
from labelcost.learners.linear.learner import LinearLearner, link_scale
from labelcost.methods.base.estimator import Learner
from labelcost.methods.base.task import Task
from labelcost.methods.filter_tree.foreign_layers import ForeignLayers
from labelcost.methods.filter_tree.linear_layers import LinearLayers, Patience
from labelcost.methods.filter_tree.model import GreedyChain
from labelcost.methods.filter_tree.paths import Nodes, Paths, one_path_nodes
from labelcost.progress import track
from labelcost.threads import row_chunks

Layers = LinearLayers | ForeignLayers

# Early rounds only have to find paths, and each goes on from the one before.
_EARLY_ROUND, _LAST_ROUND, _ONLY_ROUND = Patience(2, 0.3), Patience(8, 0.03), Patience(40, 0.001)


@dataclass(frozen=True, eq=False)
class ChainTask:
    """A task with its labels in the chain's order."""

    task: Task
    order: Array

    @cached_property
    def truth(self) -> Array:
        return self.task.Y.take(self.order, axis=1)

    def cost_of(self, sets: Array, rows: Array | slice = slice(None)) -> Array:
        return self.task.cost.of_pairs(self.task.Y[rows], sets.take(np.argsort(self.order), axis=1))

    def branch_saving(self, layers: Layers, nodes: Nodes) -> Array:
        """How much less each node's path costs with the label on than off, as the layers below complete it."""
        cost = self.task.cost
        if isinstance(layers, LinearLayers) and isinstance(cost, FormulaCost):
            miss, false_alarm = (side[0, self.order] for side in cost.price_table)
            # The prices of missing every true label are the same on both branches, unless the formula bends them.
            size, hits, paid = layers.roll_out_counts(nodes, self.truth, np.array([false_alarm, -miss]))
            paid = paid + self._all_missed[nodes.rows] if cost.prices else 0.0
            costs = cost.of_counts(self._sizes[nodes.rows], size, hits, np.maximum(paid, 0))
            return costs[0] - costs[1]
        savings = []
        for which in row_chunks(len(nodes.ids), 2**22 // len(self.order)):
            off, on = layers.roll_out(nodes, which)
            savings.append(self.cost_of(off, nodes.rows[which]) - self.cost_of(on, nodes.rows[which]))
        return np.concatenate(savings)

    def refit(self, layers: Layers, nodes: Nodes, saving: Array, patience: Patience) -> None:
        """The weights sum to those of the rows, so that C means the same in every layer and round."""
        if fixed := self.task.fixed[self.order[nodes.layer]]:
            layers.fix(nodes.layer, fixed > 0)
            return
        pull = saving * nodes.counts * self.task.weights[nodes.rows]
        layers.refit(nodes, pull * (self.task.weights.sum() / max(np.abs(pull).sum(), 1e-100)), patience)

    @cached_property
    def _sizes(self) -> Array:
        return self.truth.sum(axis=1, dtype=np.float64)

    @cached_property
    def _all_missed(self) -> Array:
        assert isinstance(self.task.cost, FormulaCost)
        return self.task.Y @ self.task.cost.price_table[0][0]


def train_bottom_up(
    task: Task, learner: Learner, order: Array, n_rounds: int, uniform_share: float
) -> tuple[GreedyChain, Array]:
    """Algorithm 1 of Li and Lin, and the training cost after each round."""
    chain, rng = ChainTask(task, order), task.rng(3)
    paths, layers = Paths(chain.truth), _layers(task, learner, task.n_rows * n_rounds)
    round_costs = np.zeros(n_rounds)
    for number in track(range(n_rounds), "Training the filter tree", task.verbose):
        is_last = number == n_rounds - 1
        patience = _ONLY_ROUND if n_rounds == 1 else _LAST_ROUND if is_last else _EARLY_ROUND
        for nodes in paths.last_layer_first():
            saving = chain.branch_saving(layers, nodes)
            chain.refit(layers, nodes, saving, patience)
        predicted = layers.predicted_paths()
        round_costs[number] = np.average(chain.cost_of(predicted), weights=task.weights)
        if not is_last:
            uniform = rng.random(task.n_rows) < uniform_share
            predicted[uniform] = rng.integers(0, 2, (uniform.sum(), task.n_labels), dtype=np.int8)
            paths.add(predicted)
    return GreedyChain(layers.fitted(), order), round_costs


def train_top_down(task: Task, learner: Learner, order: Array, cost_sensitive: bool) -> GreedyChain:
    """Each layer learns on the path that the layers above predict: towards its best leaf, or else the true bit."""
    chain, layers = ChainTask(task, order), _layers(task, learner, task.n_rows)
    path = chain.truth.copy()  # Predicted above the layer, and true from there on.
    truth_is_best = _truth_is_best(task)

    def best_leaf(layer: int, bit: int) -> Array:
        leaves = path.copy()
        leaves[:, layer] = bit
        return chain.cost_of(leaves) if truth_is_best else _search_leaves(chain, leaves, layer + 1)

    for layer in track(range(task.n_labels), "Training the chain", task.verbose):
        nodes = one_path_nodes(path[:, :layer])
        saving = best_leaf(layer, 0) - best_leaf(layer, 1) if cost_sensitive else 2.0 * path[:, layer] - 1
        chain.refit(layers, nodes, saving, _ONLY_ROUND)
        path[:, layer] = layers.decide(nodes)
    return GreedyChain(layers.fitted(), order)


def _layers(task: Task, learner: Learner, most_paths: int) -> Layers:
    if isinstance(learner, LinearLearner):
        return LinearLayers(task.inputs, task.n_labels, most_paths, learner.C, link_scale(task.inputs), learner.n_jobs)
    return ForeignLayers(learner, task.X, task.n_labels)


def _truth_is_best(task: Task) -> bool:
    """Whether the best leaf below any node is the one that makes no more mistakes."""
    form = task.cost.count_form(int(task.Y.sum(axis=1).max())) if isinstance(task.cost, FormulaCost) else None
    return form is not None and form.punishes_every_mistake


def _search_leaves(chain: ChainTask, leaves: Array, first_free: int) -> Array:
    """The least cost that flipping the free labels, one at a time, leads to."""
    costs, rows = chain.cost_of(leaves), np.arange(len(leaves))
    while len(rows):
        before = costs[rows]
        for label in range(first_free, leaves.shape[1]):
            leaves[rows, label] ^= 1
            flipped = chain.cost_of(leaves[rows], rows)
            leaves[rows[flipped >= costs[rows]], label] ^= 1
            costs[rows] = np.minimum(flipped, costs[rows])
        rows = rows[costs[rows] < before]
    return costs
