"""Feature columns that give the labels away, and so promise a cost that new rows will not have."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from labelcost.arrays import Array
from labelcost.columns.label_cells import FlagReader, looks_like_flags
from labelcost.columns.label_layout import LabelLayout
from labelcost.columns.labels import Labels
from labelcost.columns.values import take
from labelcost.errors import InputError
from labelcost.io.cells import texts
from labelcost.io.options import ReadOptions
from labelcost.io.table import Column

_SAMPLE = 500
_AGREEMENT = 0.98


def leak_notes(columns: Sequence[Column], roles: Sequence[str], layout: LabelLayout, labels: Labels) -> list[str]:
    Y, known = labels.true, np.flatnonzero(labels.complete)
    rows = known[:: 1 + len(known) // _SAMPLE]
    notes = []
    for column, role in zip(columns, roles, strict=True):
        if role not in ("embedding", "date", "bundle") and len(rows) > 3:
            sample = replace(column, cells=texts(take(column.cells, rows)), places=column.places[rows])
            if copied := _copied(sample, layout, Y[rows]):
                notes.append(
                    f'The column "{column.name}" looks like a copy of {copied}. If new rows will not have it, '
                    f'leave it out: --role "{column.name}=ignore".'
                )
    return notes


def _copied(column: Column, layout: LabelLayout, Y: Array) -> str | None:
    if looks_like_flags(column):
        flags = FlagReader().read([column]) == 1
        same = np.flatnonzero((flags == Y).all(axis=0) | (flags != Y).all(axis=0))
        return f'the label "{layout.names[same[0]]}"' if len(same) and 1 < flags.sum() < len(Y) - 1 else None
    first = replace(column, cells=column.cells[:20], places=column.places[:20])
    try:
        if len(layout.tags(first, ReadOptions()).unseen) > 2:  # The usual case, settled at little cost.
            return None
        tags = layout.tags(column, ReadOptions())
    except InputError:
        return None
    found = tags.cells == 1
    # Some of the labels count as a copy too, such as a "main tag" column.
    true = (found <= Y).all(axis=1) & found.any(axis=1)
    return "the labels" if true.sum() >= max(2, _AGREEMENT * Y.any(axis=1).sum()) else None
