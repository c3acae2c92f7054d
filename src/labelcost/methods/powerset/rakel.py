"""Random k-labelsets."""

from dataclasses import dataclass
from itertools import combinations
from math import ceil, comb

import numpy as np
from sklearn.base import BaseEstimator

from labelcost.core.arrays import Array, Seed
from labelcost.core.errors import InputError
from labelcost.costs import CostLike, Rules
from labelcost.labels.sets import distinct_sets
from labelcost.methods.base.base_learner import Learner, LearnerMixin
from labelcost.methods.base.estimator import Estimator
from labelcost.methods.base.model import Model
from labelcost.methods.base.parameters import one_of, whole_number
from labelcost.methods.base.task import Task
from labelcost.methods.powerset.label_powerset import MAX_CELLS
from labelcost.methods.powerset.models import VotingSubsets

_ROWS_FOR_PRICES = 1000  # Each label's prices take four passes over them.
# The built-in learner solves a batch of softmaxes at once, if they have few classes.
_SUBSETS_PER_BATCH = 16
_MAX_BATCHED_CLASSES = 16


@dataclass(kw_only=True, eq=False, repr=False)
class RAkEL(LearnerMixin, Estimator):
    """Random k-labelsets (Tsoumakas and Vlahavas 2007): a vote of label powersets on small subsets of the labels.

    Parameters
    ----------
    cost : str, path, callable or Cost, default="f1"
        What a mistake costs. Without `cost_sensitive`, it is used only to choose C.
    rules : Rules, optional
        Rules that every predicted set obeys.
    cost_sensitive : bool, default=False
        If True, each subset votes for its labels with the lowest expected price, instead of its most likely labels. A
        label's prices are the cost of missing only that label, and of adding only that label.
    subset_size : int, optional
        The number of labels in a subset. The default is 3.
    n_subsets : int, optional
        The number of distinct subsets. The default is twice the number of labels. Together they cover every label.
    estimator : scikit-learn classifier, optional
        It replaces the built-in learner.
    C : float or "auto", default="auto"
        The inverse regularisation strength of the built-in linear learner. "auto" chooses it on held-out rows.
    random_state : int, Generator or RandomState, optional
        The seed of every random choice.
    n_jobs : int, optional
        The number of threads. -1 means all cores. It does not change the result.
    verbose : bool, default=False
        Show progress on stderr.

    Attributes
    ----------
    C_ : float or None
        The C that was used, if any.
    label_names_ : list of str
        The labels, in the order of the columns.

    Examples
    --------
    >>> import labelcost as lc
    >>> X, Y = [[0], [1], [2], [7], [8], [9]], [[1, 0, 0]] * 3 + [[0, 1, 1]] * 3
    >>> lc.RAkEL(subset_size=2, C=10, random_state=0).fit(X, Y).predict([[1], [8]]).tolist()
    [[1, 0, 0], [0, 1, 1]]
    """

    cost: CostLike = "f1"
    rules: Rules | None = None
    cost_sensitive: bool = False
    subset_size: int | None = None
    n_subsets: int | None = None
    estimator: BaseEstimator | None = None
    C: float | str = "auto"
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool = False

    def _fit(self, task: Task) -> Model:
        subsets = self._subsets(task)
        prices = None
        if one_of("cost_sensitive", self.cost_sensitive, (True, False)):
            self._require_probabilities()
            prices = _prices_of_single_mistakes(task)

        def fit(train: Task, learner: Learner) -> Model:
            patterns, classes = _classes_of_subsets(train, subsets)
            logits = learner.multiclass(train.inputs, classes, len(patterns))
            return VotingSubsets(logits, subsets, patterns, prices, train.n_labels)

        return self._fit_with_learner(task, fit, "logistic")

    def _subsets(self, task: Task) -> Array:
        n_labels = task.n_labels
        size = min(3, n_labels) if self.subset_size is None else whole_number("subset_size", self.subset_size)
        n_possible = comb(n_labels, size)
        n_to_cover = ceil(n_labels / size)
        count = min(2 * n_labels, n_possible) if self.n_subsets is None else whole_number("n_subsets", self.n_subsets)
        if not n_to_cover <= count <= n_possible:
            raise InputError(
                f"{n_labels} labels have {n_possible:,} subsets of size {size}, and at least {n_to_cover} are needed "
                f"to cover all labels, but {count:,} are asked for. Change n_subsets or subset_size."
            )
        return _random_subsets(n_labels, size, count, task.rng(2))


def _random_subsets(n_labels: int, size: int, count: int, rng: np.random.Generator) -> Array:
    """Distinct subsets that cover every label, (count, size)."""
    # The first subsets are cut from one permutation. The last of them is filled up from its start.
    cover = np.resize(rng.permutation(n_labels), (ceil(n_labels / size), size))
    chosen = dict.fromkeys(tuple(sorted(subset)) for subset in cover.tolist())

    # Where many of all the subsets are wanted, independent draws would mostly repeat. So all subsets are shuffled.
    shuffled = []
    if comb(n_labels, size) < 4 * count:
        every_subset = list(combinations(range(n_labels), size))
        shuffled = rng.permutation(every_subset).tolist()
    while len(chosen) < count:
        subset = shuffled.pop() if shuffled else rng.choice(n_labels, size, replace=False).tolist()
        chosen[tuple(sorted(subset))] = None
    return np.array(list(chosen), dtype=np.int64)


def _classes_of_subsets(task: Task, subsets: Array) -> tuple[Array, Array]:
    """The patterns (classes, subsets, size) that occur in training, and each row's class in each subset."""
    Y = task.labels.dense()
    seen_patterns = []
    classes = []
    for subset in subsets:
        patterns, pattern_index = distinct_sets(Y[:, subset])
        seen_patterns.append(patterns)
        classes.append(pattern_index)

    n_classes = max(len(patterns) for patterns in seen_patterns)
    batch_size = min(len(subsets), _SUBSETS_PER_BATCH) if n_classes <= _MAX_BATCHED_CLASSES else 1
    if n_classes * batch_size * max(task.X.shape) > 4 * MAX_CELLS:
        raise InputError(f"a subset has {n_classes:,} distinct patterns, too many to fit. Lower subset_size.")
    # A subset with fewer patterns repeats them. No row has those extra classes, so they are never predicted.
    padded = [np.resize(patterns, (n_classes, subsets.shape[1])) for patterns in seen_patterns]
    return np.stack(padded, axis=1), np.column_stack(classes)


def _prices_of_single_mistakes(task: Task) -> Array:
    """What missing each label, and wrongly adding it, adds to the cost of a right answer on average, (2, K)."""
    truth = task.labels.dense()[:_ROWS_FOR_PRICES]
    weights = task.weights[:_ROWS_FOR_PRICES]

    def price(label: int, true_bit: int) -> float:
        right = truth.copy()
        right[:, label] = true_bit
        wrong = truth.copy()
        wrong[:, label] = 1 - true_bit
        added_costs = task.cost.of_pairs(right, wrong) - task.cost.of_pairs(right, right)
        # The mean is over the rows in which the mistake can happen. The others count only if there is no such row.
        can_happen = truth[:, label] == true_bit
        return float(np.average(added_costs, weights=weights * (1e-9 + can_happen)))

    miss = [price(label, 1) for label in range(task.n_labels)]
    false_alarm = [price(label, 0) for label in range(task.n_labels)]
    return np.array([miss, false_alarm])
