"""How near to training rows a search ends that looks for the points where the default's forest is most confident."""

import warnings
from itertools import product

import numpy as np
from scipy.spatial.distance import cdist

import labelcost as lc
from benchmarks.runs import print_table
from labelcost.methods.auto.members.forest import ForestMember

N_ROWS = 300
N_LABELS = 6
N_SEARCHES = 100
N_STEPS = 4000
N_SEEDS = 3
NEAR = 0.25


def most_confident_points(model, rng):
    """Hill climbing from random points. Each search raises the weight of one label set in the leaves of its point."""
    ensemble = model.predictor_.model
    member = next(member for member in ensemble.members if isinstance(member, ForestMember))
    label_sets = rng.integers(member.sets.shape[0], size=N_SEARCHES)

    def confidence(points):
        weights = member.forest.leaf_weights(ensemble.scaling.points(points.astype(np.float32)))
        return weights.toarray()[np.arange(N_SEARCHES), label_sets]

    points = rng.standard_normal((N_SEARCHES, model.n_features_in_))
    best = confidence(points)
    for _ in range(N_STEPS):
        is_moved = rng.random(points.shape) < 2 / points.shape[1]
        moved = np.where(is_moved, rng.standard_normal(points.shape), points)
        found = confidence(moved)
        points = np.where((found >= best)[:, None], moved, points)
        best = np.maximum(found, best)
    return points


def distances(seed, n_columns, keep_rows):
    """From each search's end to the nearest training row, and to the nearest of as many other rows."""
    rng = np.random.default_rng(seed)
    X, others = rng.standard_normal((2, N_ROWS, n_columns))
    slopes = 1.5 * rng.standard_normal((n_columns, N_LABELS)) / np.sqrt(n_columns)
    Y = X @ slopes + rng.logistic(size=(N_ROWS, N_LABELS)) > 0
    points = most_confident_points(lc.AutoClassifier(keep_rows=keep_rows, random_state=seed).fit(X, Y), rng)
    return [cdist(points, rows).min(axis=1) / np.sqrt(n_columns) for rows in (X, others)]


def main():
    warnings.simplefilter("ignore", lc.LabelcostWarning)
    rows = []
    for n_columns, keep_rows in product((8, 40), (False, True)):
        to_training, to_others = np.hstack([distances(seed, n_columns, keep_rows) for seed in range(N_SEEDS)])
        medians = (f"{np.median(each):.2f}" for each in (to_training, to_others))
        rows.append([n_columns, "yes" if keep_rows else "no", *medians, f"{np.mean(to_training < NEAR):.0%}"])
    print_table(["Columns", "`keep_rows`", "To a training row", "To another row", f"Within {NEAR} of a row"], rows)


if __name__ == "__main__":
    main()
