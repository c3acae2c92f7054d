"""How good the likeliest few labels of each row are."""

import numpy as np

from labelcost.arrays import Array, Matrix
from labelcost.label_sets import picked, sizes

DEPTHS = 1, 3, 5
TITLES = {
    f"{name}_at_{k}": f"{title} at {k}"
    for name, title in (("precision", "Precision"), ("ndcg", "nDCG"))
    for k in DEPTHS
}


def ranking_criteria(Y: Matrix, likeliest: Array, weights: Array | None) -> dict[str, float]:
    """`likeliest` (n, 5 or fewer) are labels by falling probability, and -1 where a row has no more known ones.

    A row with no true label scores 0, as it does in scikit-learn.
    """
    hits = picked(Y, np.maximum(likeliest, 0)) * (likeliest >= 0)
    gains = 1 / np.log2(np.arange(likeliest.shape[1]) + 2)
    by_row = {}
    for k in DEPTHS:
        ideal = np.cumsum(gains)[np.clip(sizes(Y), 1, len(gains[:k])) - 1]
        by_row[f"precision_at_{k}"] = hits[:, :k].sum(axis=1) / np.maximum((likeliest[:, :k] >= 0).sum(axis=1), 1)
        by_row[f"ndcg_at_{k}"] = hits[:, :k] @ gains[:k] / ideal
    return {name: float(np.average(by_row[name], weights=weights)) for name in TITLES}
