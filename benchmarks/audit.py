"""`audit` against cleanlab on out-of-fold logistic regression, with a tag changed in a tenth of the rows."""

import argparse
import lzma
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.preprocessing import MultiLabelBinarizer
from threadpoolctl import threadpool_limits

import labelcost as lc
from benchmarks.public_data import FOLDER, dataset
from benchmarks.runs import kept, print_table


def changed(Y, rng):
    """A tag is added, dropped or replaced, with equal chances."""
    Y, rows = Y.copy(), rng.choice(len(Y), len(Y) // 10, replace=False)
    for row in rows:
        on, off = np.flatnonzero(Y[row]), np.flatnonzero(Y[row] == 0)
        change = rng.choice(["add", "drop", "replace"]) if len(on) else "add"
        Y[row, rng.choice(off)] = change != "drop"
        if change != "add":
            Y[row, rng.choice(on)] = 0
    return Y, rows


def by_cleanlab(X, Y):
    """Of three values of C, the one with the least out-of-fold log loss."""
    from cleanlab.multilabel_classification.rank import get_label_quality_scores

    probabilities = np.zeros((3, *Y.shape))
    for train, held in KFold(5, shuffle=True, random_state=0).split(Y):
        for label in np.flatnonzero(Y[train].any(axis=0)):
            for out, C in zip(probabilities, (0.1, 1, 10), strict=True):
                model = LogisticRegression(C=C, solver="liblinear").fit(X[train], Y[train, label])
                out[held, label] = model.predict_proba(X[held])[:, 1]
    best = max(probabilities, key=lambda each: np.log(np.where(Y, each, 1 - each) + 1e-6).sum())
    return np.argsort(get_label_quality_scores([np.flatnonzero(y).tolist() for y in Y], best), kind="stable")


def measure(name, seed):
    if name == "banking":
        table = pl.read_csv(lzma.decompress((FOLDER / "text/nlupp-banking.csv.xz").read_bytes()))
        X = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True).fit_transform(table["text"].to_list())
        Y = MultiLabelBinarizer().fit_transform(tags.split("|") if tags else [] for tags in table["tags"])
    else:
        X, Y = dataset(name).X, dataset(name).Y
    Y, rows = changed(Y, np.random.default_rng(seed))
    with tempfile.TemporaryDirectory() as folder:
        if name == "banking":
            tags = [[f"tag {label}" for label in np.flatnonzero(y)] for y in Y]
            listed = lc.audit(table.select("text").with_columns(tags=pl.Series(tags)), "tags")
        else:
            dump_svmlight_file(X, sparse.csr_matrix(Y), path := str(Path(folder, "data.svm")), multilabel=True)
            listed = lc.audit(path)
    orders = listed["row"].to_numpy() - 1, by_cleanlab(X, Y)
    return [len(rows), *(int(np.isin(order[: len(rows)], rows).sum()) for order in orders)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    seeds, rows = parser.parse_args().seeds, []
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    for name in ("banking", "enron", "yeast"):
        runs = [kept(f"audit/{name}-{seed}", partial(measure, name, seed)) for seed in seeds]
        rows.append([name, *(f"{count:.0f}" for count in np.mean(runs, axis=0))])
    print_table(["in the first tenth", "changed rows", "audit", "cleanlab"], rows)


if __name__ == "__main__":
    main()
