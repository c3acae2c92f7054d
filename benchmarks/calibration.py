"""`Calibrator` against thresholds tuned label by label, on the scores of naive Bayes and of a linear SVM. Resumable.

A third of the rows trains the other model, a third calibrates it, and a third tests.
"""

import argparse
import warnings
from functools import partial

import numpy as np
from sklearn.naive_bayes import MultinomialNB
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

import labelcost as lc
from benchmarks.public_data import dataset
from benchmarks.runs import figure, kept, print_table

COSTS = ("f1", "5*fn + fp")
SCORERS = {
    "naive Bayes": lambda X, y, new: MultinomialNB().fit(X, y).predict_proba(new)[:, 1],
    "linear SVM": lambda X, y, new: LinearSVC(random_state=0).fit(X, y).decision_function(new),
}


def tuned_thresholds(scores, Y, cost):
    """From the best common threshold, each label's is moved in turn to wherever the cost itself is least."""
    common = np.quantile(scores, np.linspace(0.5, 1, 201))
    thresholds = np.full(Y.shape[1], min(common, key=lambda level: cost.mean(Y, scores > level)))
    for label in [*range(Y.shape[1])] * 2:
        on, off = scores > thresholds, scores > thresholds
        on[:, label], off[:, label] = True, False
        levels, which = np.unique(scores[:, label], return_inverse=True)
        added = np.cumsum(np.bincount(which, cost.paired(Y, on) - cost.paired(Y, off))[::-1])[::-1]
        cuts = np.array([-np.inf, *(levels[1:] + levels[:-1]) / 2, np.inf])
        thresholds[label] = cuts[::-1][np.append(added, 0)[::-1].argmin()]
    return thresholds


def measure(name, scorer, seed):
    data = dataset(name)
    first, second, test = np.array_split(np.random.default_rng(seed).permutation(len(data.Y)), 3)
    X, Y = data.X, data.Y
    scores = np.column_stack(
        [SCORERS[scorer](X[first], y, X) if y.any() else np.full(len(Y), np.nan) for y in Y[first].T]
    )
    scores = np.nan_to_num(scores, nan=np.nanmin(scores))
    calibrator, figures = lc.Calibrator(random_state=seed).fit(scores[second], Y[second]), []
    for cost in map(lc.get_cost, COSTS):
        figures.append(cost.mean(Y[test], scores[test] > tuned_thresholds(scores[second], Y[second], cost)))
        figures.append(cost.mean(Y[test], calibrator.predict(scores[test], cost)))
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(3))
    seeds, rows = parser.parse_args().seeds, []
    warnings.simplefilter("ignore")
    for name in ("enron", "medical", "slashdot"):
        for scorer in SCORERS:
            with threadpool_limits(1):
                runs = [kept(f"calibration/{name}-{scorer}-{s}", partial(measure, name, scorer, s)) for s in seeds]
            pairs = np.mean(runs, axis=0).reshape(-1, 2)
            rows.append([f"{name}, {scorer}", *(f"{figure(a)} → {figure(b)} ({b / a - 1:+.1%})" for a, b in pairs)])
    print_table(["thresholds → calibrate", *(f"`{cost}`" for cost in COSTS)], rows)


if __name__ == "__main__":
    main()
