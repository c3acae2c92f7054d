"""ML-kNN."""

from functools import reduce

import numpy as np

from labelcost.arrays import Array, Seed
from labelcost.costs import CostLike, Rules
from labelcost.methods.base.estimator import DistributionEstimator
from labelcost.methods.base.model import Model
from labelcost.methods.base.parameters import number, whole_number
from labelcost.methods.base.task import Task
from labelcost.methods.neighbours.model import NeighbourCounts, nearest, rows_at_once
from labelcost.progress import track
from labelcost.threads import row_chunks, run_jobs


class MLkNN(DistributionEstimator):
    """Zhang and Zhou (2007): each label's probability, given how many of a row's nearest rows have it.

    Parameters
    ----------
    cost : str, path, callable or Cost, default="f1"
        What a mistake costs. "hamming" makes the paper's decisions, and `predict` takes another with no refit.
    rules : Rules, optional
        Rules that every predicted set obeys.
    n_neighbors : int, default=10
        How many rows are counted, by Euclidean distance on scaled features.
    smoothing : float, default=1.0
        Added to every count.
    random_state : int, Generator or RandomState, optional
        Seeds every random choice.
    n_jobs : int, optional
        The number of threads; -1 is every core. It does not change the result.
    verbose : bool, default=False
        Show progress on stderr.

    Attributes
    ----------
    label_names_ : list of str
        The labels, in the order of the columns.

    Examples
    --------
    >>> import labelcost as lc
    >>> X, Y = [[0], [1], [2], [7], [8], [9]], [[1, 0, 0]] * 3 + [[0, 1, 1]] * 3
    >>> lc.MLkNN(cost="hamming", n_neighbors=2).fit(X, Y).predict([[1], [8]]).tolist()
    [[1, 0, 0], [0, 1, 1]]
    """

    def __init__(
        self,
        *,
        cost: CostLike = "f1",
        rules: Rules | None = None,
        n_neighbors: int = 10,
        smoothing: float = 1.0,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.cost = cost
        self.rules = rules
        self.n_neighbors = n_neighbors
        self.smoothing = smoothing
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, task: Task) -> Model:
        k = min(whole_number("n_neighbors", self.n_neighbors), task.n_rows - 1)
        smoothing, points = number("smoothing", self.smoothing, 1e-9, 1e9), task.inputs.points

        def count(rows: slice) -> Array:
            """The weight of the rows, by their own bit, their neighbours' count, and label."""
            distances = points.take(rows).squared_distances(points)
            distances[np.arange(len(distances)), np.arange(rows.start, rows.stop)] = np.inf  # No row is its own.
            having = task.Y[nearest(distances, k)].sum(axis=1)
            cells = (task.Y[rows].astype(np.intp) * (k + 1) + having) * task.n_labels + np.arange(task.n_labels)
            weights = np.repeat(task.weights[rows], task.n_labels)
            return np.bincount(cells.ravel(), weights, 2 * (k + 1) * task.n_labels).reshape(2, k + 1, -1)

        chunks = row_chunks(task.n_rows, rows_at_once(task.n_rows))
        found = run_jobs(count, chunks, task.n_jobs)
        counts = reduce(np.add, track(found, "Finding neighbours", task.verbose, len(chunks)))
        totals = counts.sum(axis=1, keepdims=True)
        joint = (smoothing + totals) * (smoothing + counts) / (smoothing * (k + 1) + totals)
        posterior = np.where(task.fixed, task.fixed > 0, joint[1] / joint.sum(axis=0))
        return NeighbourCounts(task.inputs.scaling, points, task.Y, posterior)
