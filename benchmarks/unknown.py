"""Unknown label cells: Tox21 as it comes, and two sets with half of their cells hidden. Resumable."""

import argparse
import lzma
import warnings
from functools import partial

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

import labelcost as lc
from benchmarks.public_data import FOLDER, halves
from benchmarks.runs import figure, kept, print_table
from labelcost.methods.table import METHODS

TOX21_COST = "10*fn + fp"


def tox21(seed):
    """A random 75/25 split of the table."""
    table = pl.read_csv(lzma.decompress((FOLDER / "tables/tox21-fingerprints.csv.xz").read_bytes()))
    labels = [name for name in table.columns if name.startswith(("NR-", "SR-"))]
    table = table.select(*labels, pl.col(r"^b\d+$"))[np.random.default_rng(seed).permutation(len(table))]
    train, test = table[: len(table) * 3 // 4], table[len(table) * 3 // 4 :]
    tagger = lc.Tagger(estimator=lc.AutoClassifier(cost=TOX21_COST, random_state=seed)).fit(train, labels)
    columns = zip(test[labels].to_numpy().T, tagger.predict_proba(test).T, strict=True)
    auc = np.mean([roc_auc_score(y[~np.isnan(y)], p[~np.isnan(y)]) for y, p in columns])
    return [-tagger.score(test), float(auc)]


def hidden(method, name, seed):
    """The F1 cost when half of the cells are known, and when half of the rows are."""
    X, Y, X_test, Y_test = halves(name, seed)
    with_gaps = np.where(np.random.default_rng([seed, 1]).random(Y.shape) < 0.5, np.nan, Y)
    fits = (METHODS[method].build(random_state=seed).fit(*given) for given in ((X, with_gaps), (X[::2], Y[::2])))
    return [-model.score(X_test, Y_test) for model in fits]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(3))
    seeds = parser.parse_args().seeds
    warnings.simplefilter("ignore", lc.LabelcostWarning)

    def mean(key, measure):
        return map(figure, np.mean([kept(f"unknown/{key}-{seed}", partial(measure, seed)) for seed in seeds], axis=0))

    with threadpool_limits(1):
        print_table(["Tox21", f"`{TOX21_COST}`", "mean AUC"], [["auto", *mean("tox21", tox21)]])
        rows = [
            [f"{method} on {name}", *mean(f"{method}-{name}", partial(hidden, method, name))]
            for method in ("auto", "cft")
            for name in ("yeast", "enron")
        ]
    print_table(["`f1` cost", "half of the cells", "half of the rows"], rows)


if __name__ == "__main__":
    main()
