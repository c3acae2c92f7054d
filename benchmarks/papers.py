"""CFT, CLEMS and PCC with default parameters against their own papers: the mean of five 50/50 splits. Resumable."""

import warnings
from functools import partial

import numpy as np

import labelcost as lc
from benchmarks.public_data import CRITERIA, as_reported, halves, published
from benchmarks.runs import figure, kept, print_table
from labelcost.methods.table import METHODS

SETS = ("emotions", "scene", "yeast", "medical", "enron", "slashdot", "cal500")
COLUMNS = (
    ("cft", "f1", "li2014"),
    ("clems", "f1", "huang2017"),
    ("pcc", "f1", "li2014"),
    ("pcc", "rank", "li2014"),
    ("pcc", "composite", "li2014"),
)
DEAR_MISSES = "5*fn + fp"


def mean_cost(method, name, trained_for, judged_by):
    def run(seed):
        X, Y, X_test, Y_test = halves(name, seed)
        labels = (
            METHODS[method]
            .build(cost=CRITERIA.get(trained_for, [DEAR_MISSES])[0], random_state=seed)
            .fit(X, Y)
            .predict(X_test)
        )
        return {
            cost: lc.get_cost(cost).mean(Y_test, labels) for cost in (DEAR_MISSES, *(c for c, _ in CRITERIA.values()))
        }

    return np.mean(
        [kept(f"papers/{method}-{name}-{trained_for}-{seed}", partial(run, seed))[judged_by] for seed in range(5)]
    )


def main():
    warnings.simplefilter("ignore", lc.LabelcostWarning)
    theirs = published()

    def cell(name, method, criterion, source):
        ours = as_reported(criterion, mean_cost(method, name, criterion, CRITERIA[criterion][0]))
        return f"{figure(ours)} / {figure(theirs[source, name, criterion, method])}"

    header = ["Ours / the paper's", *(f"{method.upper()} {criterion}" for method, criterion, _ in COLUMNS)]
    print_table(header, [[name, *(cell(name, *column) for column in COLUMNS)] for name in SETS])
    rows = [
        [method.upper(), *(figure(mean_cost(method, "yeast", cost, DEAR_MISSES)) for cost in ("misses", "hamming"))]
        for method in ("cft", "clems")
    ]
    print_table([f"`{DEAR_MISSES}` on yeast", "trained for it", "trained for `hamming`"], rows)


if __name__ == "__main__":
    main()
