"""Iterative stratification (Sechidis, Tsoumakas and Vlahavas, 2011), dealing out one label's rows at a time."""

import numpy as np

from labelcost.arrays import Array, Matrix


def stratify(counts: Matrix, sizes: Array, shares: Array, rng: np.random.Generator) -> Array:
    """The part of each unit. A unit is a row or a group: `sizes` are its rows and `counts` (CSR) its positives."""
    by_label = counts.tocsc()
    left = np.asarray(counts.sum(axis=0)).ravel().astype(float)
    wanted = np.outer(shares, left)
    room = shares * sizes.sum()
    parts = np.full(len(sizes), -1)
    scale = 1 / np.maximum(left, 1)

    # A group can hold much of many labels at once, so groups go first, largest first, each where it evens out most.
    order = rng.permutation(len(sizes))
    for unit in order[np.argsort(-sizes[order], kind="stable")][: np.count_nonzero(sizes > 1)]:
        span = slice(counts.indptr[unit], counts.indptr[unit + 1])
        labels, amounts = counts.indices[span], counts.data[span]
        gain = (wanted[:, labels] - amounts / 2) @ (amounts * scale[labels] ** 2)
        gain += (room - sizes[unit] / 2) * sizes[unit] * len(left) / sizes.sum() ** 2
        parts[unit] = part = np.argmax(gain / shares)
        wanted[part, labels] -= amounts
        left[labels] -= amounts
        room[part] -= sizes[unit]

    # The rarest label goes first, while there is still freedom to place it.
    while left.any():
        label = np.where(left > 0, left, np.inf).argmin()
        units = by_label.indices[by_label.indptr[label] : by_label.indptr[label + 1]]
        units = rng.permutation(units[parts[units] < 0])
        parts[units] = _deal(len(units), wanted[:, label], room / shares, rng)
        dealt = counts[units].tocoo()
        np.subtract.at(wanted, (parts[units][dealt.row], dealt.col), 1)
        np.subtract.at(left, dealt.col, 1)
        room -= np.bincount(parts[units], minlength=len(shares))
    rest = rng.permutation(np.flatnonzero(parts < 0))
    parts[rest] = _deal(len(rest), room, room / shares, rng)

    for part in np.setdiff1d(np.arange(len(shares)), parts):
        donors = np.flatnonzero(parts == np.bincount(parts).argmax())
        parts[donors[sizes[donors].argmin()]] = part
    return parts


def _deal(n_rows: int, wanted: Array, room: Array, rng: np.random.Generator) -> Array:
    """Each row in turn goes to the part that wants the most whole rows; ties go to the part with most room."""
    whole = np.ceil(wanted - 1e-9)[None, :] - np.arange(n_rows)[:, None]
    preference = np.lexsort((rng.random(len(room)), -room))
    ranked = np.argsort(-whole[:, preference].ravel(), kind="stable")[:n_rows]
    return preference[ranked % len(room)]
