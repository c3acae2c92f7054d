"""Synthetic titles with many subjects. A subject has words of its own, and belongs to one of ten shelves."""

import numpy as np


def word(number):
    return "".join(
        "bdfgklmnprstvz"[digit % 14] + "aeiou"[digit % 5] for digit in np.unravel_index(number % 70**3, (70,) * 3)
    )


def titles(n_rows, n_labels, seed=0):
    rng, rows = np.random.default_rng(seed), []
    for row in range(n_rows):
        subjects = sorted({row % n_labels, *rng.integers(n_labels, size=rng.integers(2)).tolist()})
        words = [word(4903 * (3 * k + j)) for k in subjects for j in rng.permutation(3)[:2]]
        words += [f"shelf{k % 10}" for k in subjects] + [word(k) for k in rng.integers(30, size=2)]
        rows.append({"text": " ".join(rng.permutation(words)), "tags": [f"s{k}" for k in subjects]})
    return rows
