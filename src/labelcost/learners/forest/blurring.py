"""The rows that a forest is grown on, where the model must not hold the training rows.

Each leaf is a box around its rows. Hundreds of trees put hundreds of boxes around one row, and what they have in common
is almost a point. So the trees are shown only what a reader of the forest may learn, and no leaf is for one row alone.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from labelcost.core.arrays import Array
from labelcost.learners.centres import ROWS_A_CENTRE, block_means, centres
from labelcost.learners.points import Points
from labelcost.parallel.threads import row_chunks

_MANY_COLUMNS = 128  # Among more dense columns, a row's boxes have too few sides in each to locate it.
_FEW_CATEGORIES = 4  # A row with more sparse features than these may be a text, which a search could spell out.
_RARE = 9  # A class is rare with so few rows. Its weight would have a separate peak at each of them.
_FEWEST_SHARING = 2  # These centres are not stored, so they can keep more features than landmarks do.
_ROWS_AT_ONCE = 2048


def blurred(points: Points, classes: Array, viewed: Points, find_clusters: Callable[[], Array]) -> Points:
    """The `points` with coarse numbers, and with a centre in place of each row of a rare class.

    A leaf names the `classes` of its rows, so the boxes of a rare class's row are easy to collect. The clusters are of
    the same rows as `viewed`, and are only found if they are needed.
    """
    is_wide = points.widths[0] > _MANY_COLUMNS
    dense = points.dense if is_wide else _coarse(points.dense)
    rare = np.flatnonzero(in_rare_class(classes))
    if not len(rare) or (is_wide and not viewed.widths[1]):
        return Points(dense, points.sparse)
    found = find_clusters()
    replacements = centres(points, found, _FEWEST_SHARING)
    cluster_of = _cluster_of(viewed, rare, found)
    if not is_wide:
        dense[rare] = replacements.dense[cluster_of]
    source = np.arange(len(points))
    source[rare] = len(points) + cluster_of
    return Points(dense, sparse.vstack([points.sparse, replacements.sparse], format="csr")[source])


def fewest_rows_a_leaf(points: Points) -> int:
    """Trees with leaves of one row are all certain at that row, so a search for high confidence would find it."""
    is_wide = points.widths[0] > _MANY_COLUMNS
    has_texts = points.sparse.getnnz(axis=1).max() > _FEW_CATEGORIES
    return 1 if is_wide and not has_texts else ROWS_A_CENTRE


def in_rare_class(classes: Array) -> Array:
    """For each row, whether its class has so few rows that the class's leaves would give the row away."""
    return np.bincount(classes)[classes] <= _RARE


def _coarse(dense: Array) -> Array:
    """Each column's n values are sorted into about √n blocks, and a value becomes the mean of its block."""
    n_blocks = max(1, min(round(len(dense) ** 0.5), len(dense) // ROWS_A_CENTRE))
    later_starts = np.arange(1, n_blocks) * len(dense) // n_blocks
    coarse = np.empty_like(dense)
    for column in range(dense.shape[1]):
        values = dense[:, column]
        means, _ = block_means(values, n_blocks)
        # Rows with one value may lie in several blocks. They all take the block of the middle one.
        _, distinct_value, counts = np.unique(values, return_inverse=True, return_counts=True)
        middle_ranks = counts.cumsum() - counts // 2 - 1
        coarse[:, column] = means[later_starts.searchsorted(middle_ranks, "right")][distinct_value]
    return coarse


def _cluster_of(points: Points, rows: Array, clusters: Array) -> Array:
    """For each of the `rows`, a cluster that has it, or else the one with the nearest centre."""
    cluster_of = np.full(len(points), -1)
    cluster_of[clusters] = np.arange(len(clusters))[:, None]
    others = rows[cluster_of[rows] < 0]
    averages = centres(points, clusters)
    for chunk in row_chunks(len(others), _ROWS_AT_ONCE):
        distances = points.take(others[chunk]).squared_distances(averages, np.float32)
        cluster_of[others[chunk]] = distances.argmin(axis=1)
    return cluster_of[rows]
