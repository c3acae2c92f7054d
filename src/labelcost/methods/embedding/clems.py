"""Cost-sensitive label embedding with multidimensional scaling."""

from typing import Any

import numpy as np

from labelcost.arrays import Array
from labelcost.costs import FormulaCost, Rules
from labelcost.costs.labels import distinct_sets, label_matrix
from labelcost.decision import Decider, Marginals
from labelcost.decision.distributions import all_sets
from labelcost.errors import InputError
from labelcost.methods.base.model import Model
from labelcost.methods.base.parameters import number, one_of, whole_number
from labelcost.methods.base.task import Task
from labelcost.methods.embedding.coding import CodingEstimator
from labelcost.methods.embedding.mds import SetPoints, embed
from labelcost.methods.embedding.model import CodedLabels, LabelCode, NearestSet

_MOST_LABELS_FOR_ALL = 14
_ROWS_FOR_ERRORS = 500


class CLEMS(CodingEstimator):
    """Huang and Lin (ECML PKDD 2017): embed label sets so that distance is the root of the cost, regress on the
    embedding, and predict the nearest set.

    `n_components` is the dimension, by default the number of labels up to 64. `candidates` adds sets to those of the
    training rows: a matrix of them, or "all" for up to 14 labels. Scaling stops after `max_iter` steps, or once a step
    gains less than `tol` of the total; `stress_` has its course.

    `embedding_error_` and `regression_error_` are the means of the two terms that bound the cost, on up to 500
    training rows: cost ≤ 5·(embedding error + regression error).
    """

    def __init__(
        self,
        *,
        cost: Any = "f1",
        rules: Rules | None = None,
        n_components: int | None = None,
        candidates: Any = None,
        max_iter: int = 300,
        tol: float = 1e-6,
        learner: str = "blend",
        estimator: Any = None,
        C: float | str = "auto",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.cost = cost
        self.rules = rules
        self.n_components = n_components
        self.candidates = candidates
        self.max_iter = max_iter
        self.tol = tol
        self.learner = learner
        self.estimator = estimator
        self.C = C
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, task: Task) -> Model:
        sets, which, embedding = self._embed(task)

        def encode(train: Task) -> tuple[LabelCode, Array]:
            if train is not task:
                return self._encode(train)
            return NearestSet(embedding.prediction, sets), embedding.truth[which]

        model = self._learn(task, encode)
        rows = task.rng(4).permutation(task.n_rows)[:_ROWS_FOR_ERRORS]
        terms = _bound_terms(model, task.subset(rows), embedding, which[rows])
        self.embedding_error_, self.regression_error_ = (
            float(np.average(t, weights=task.weights[rows])) for t in terms
        )
        self.stress_, self.n_iter_ = embedding.stress, len(embedding.stress)
        return model

    def _encode(self, task: Task) -> tuple[LabelCode, Array]:
        sets, which, embedding = self._embed(task)
        # Truth points, not prediction points: the cost bound holds only this way round.
        return NearestSet(embedding.prediction, sets), embedding.truth[which]

    def _embed(self, task: Task) -> tuple[Array, Array, SetPoints]:
        """The candidate sets, which of them each row has, and their points."""
        sets, which = distinct_sets(np.vstack([task.Y, *self._more_candidates(task)]))
        which = which[: task.n_rows]
        dimension = min(task.n_labels, 64) if self.n_components is None else self.n_components
        embedding = embed(
            task.cost,
            sets,
            np.bincount(which, task.weights, len(sets)),
            whole_number("n_components", dimension),
            max_iter=whole_number("max_iter", self.max_iter),
            tolerance=number("tol", self.tol, 0, 1),
            seed=task.seed,
            n_jobs=task.n_jobs,
            verbose=task.verbose,
        )
        return sets, which, embedding

    def _more_candidates(self, task: Task) -> list[Array]:
        more = []
        if isinstance(self.candidates, str):
            one_of("candidates", self.candidates, ("all",))
            if task.n_labels > _MOST_LABELS_FOR_ALL:
                raise InputError(
                    f'candidates="all" takes at most {_MOST_LABELS_FOR_ALL} labels. Give a matrix of sets.'
                )
            more.append(all_sets(task.n_labels))
        elif self.candidates is not None:
            more.append(label_matrix(self.candidates, "candidates"))
            if more[0].shape[1] != task.n_labels:
                raise InputError(f"candidates has {more[0].shape[1]} columns, but there are {task.n_labels} labels.")
        if task.rules:  # The legal set nearest to each training set.
            nearest_legal = Decider(FormulaCost("hamming", label_names=task.cost.label_names), task.rules)
            more.append(nearest_legal.decide(Marginals(0.8 * task.label_sets[0] + 0.2 * task.Y.mean(axis=0))).labels)
        return more


def _bound_terms(model: CodedLabels, rows: Task, embedding: SetPoints, which: Array) -> tuple[Array, Array]:
    """Each row's squared embedding error and regression error.

    The paper's embedding error is that between the truth and the decoded set. Its proof takes the truth's point to be
    a candidate, which mirroring undoes, so the gap between the truth's two points is added.
    """
    assert isinstance(model.code, NearestSet)
    predicted, points, truth = model.regressor.outputs(rows.X), embedding.prediction, embedding.truth[which]
    nearest = (np.square(points).sum(axis=1) - 2 * predicted @ points.T).argmin(axis=1)
    excess = rows.cost.of_pairs(rows.Y, model.code.sets[nearest]) - rows.cost.of_pairs(rows.Y, rows.Y)
    to_decoded, to_itself = (np.linalg.norm(truth - points[other], axis=1) for other in (nearest, which))
    embedding_error = np.abs(to_decoded - np.sqrt(np.maximum(excess, 0))) + to_itself
    return np.square(embedding_error), np.square(truth - predicted).sum(axis=1)
