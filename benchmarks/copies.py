"""The default method on one to eight noisy copies of each training row, against the clean rows. Resumable."""

import lzma
import sys
import warnings
from functools import partial

import numpy as np
import polars as pl

import labelcost as lc
from benchmarks.public_data import FOLDER, halves
from benchmarks.runs import kept, print_table

# For measurements, the noise in standard deviations of each feature. For text, the share of words that are changed.
NOISE = {"yeast": (0.01, 0.1, 0.3), "emotions": (0.01, 0.1, 0.3), "nlupp-banking": (0.05, 0.1, 0.2)}
_FILLERS = ("please", "hi", "just", "thanks", "so", "well", "um", "actually", "now", "ok")


def copied_rows(n_rows, rng):
    return rng.permutation(np.repeat(np.arange(n_rows), rng.integers(1, 9, n_rows)))


def reworded(text, share, rng):
    """At least one word is dropped, misspelt, swapped with the next, or given a filler before it."""
    words = text.split()
    for _ in range(max(1, rng.binomial(len(words), share))):
        place, edit = rng.integers(len(words)), rng.integers(4)
        if edit == 0 and len(words) > 3:
            del words[place]
        elif edit == 1 and len(words[place]) > 2:
            letter = rng.integers(len(words[place]))
            words[place] = words[place][:letter] + words[place][letter + 1 :]
        elif edit == 2:
            words[place : place + 2] = words[place : place + 2][::-1]
        else:
            words.insert(place, str(rng.choice(_FILLERS)))
    return " ".join(words)


def measurements(name, noise, seed):
    X, Y, X_test, Y_test = halves(name, seed)
    if noise:
        rng = np.random.default_rng(seed)
        rows = copied_rows(len(Y), rng)
        X, Y = X[rows] + noise * X.std(axis=0) * rng.standard_normal((len(rows), X.shape[1])), Y[rows]
    return X, Y, X_test, Y_test


def messages(name, noise, seed):
    table = pl.read_csv(lzma.decompress((FOLDER / "text" / f"{name}.csv.xz").read_bytes())).drop("fold").fill_null("")
    rng = np.random.default_rng(seed)
    train, test = (table[rows] for rows in np.array_split(rng.permutation(len(table)), 2))
    if noise:
        train = train[copied_rows(len(train), rng)]
        train = train.with_columns(text=pl.Series([reworded(text, noise, rng) for text in train["text"]]))
    return train, test


def measure(name, noise, seed):
    """The cost on the clean test rows, and the model's own estimate of it."""
    model = lc.AutoClassifier(random_state=seed)
    if name == "nlupp-banking":
        train, test = messages(name, noise, seed)
        tagger = lc.Tagger(estimator=model).fit(train, labels="tags")
        return -tagger.score(test), tagger.estimator_.held_out_cost_
    X, Y, X_test, Y_test = measurements(name, noise, seed)
    return -model.fit(X, Y).score(X_test, Y_test), model.held_out_cost_


if __name__ == "__main__":
    warnings.simplefilter("ignore", lc.LabelcostWarning)
    seeds, rows = range(int(sys.argv[1]) if sys.argv[1:] else 3), []
    for name, levels in NOISE.items():
        for noise in (0, *levels):
            runs = [kept(f"copies/{name}-{noise}-{seed}", partial(measure, name, noise, seed)) for seed in seeds]
            rows.append([name, noise or "clean", *(f"{figure:.3f}" for figure in np.mean(runs, axis=0))])
    print_table(["data", "noise", "test cost (1 - F1)", "estimate"], rows)
