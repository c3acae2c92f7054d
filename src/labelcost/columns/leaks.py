"""Feature columns that give the labels away, and so promise a cost that new rows will not have."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from labelcost.arrays import Array
from labelcost.columns.flags import FlagReader, looks_like_flags
from labelcost.columns.label_layout import LabelLayout
from labelcost.columns.labels import UNKNOWN, Labels
from labelcost.errors import InputError
from labelcost.io.options import ReadOptions
from labelcost.io.table import Column

_FLAG_CELLS = 2**24  # Rows times columns, of flags or of labels, that are compared at once.
_TAG_ROWS = 500
_AGREEMENT = 0.98
# An "any label" column is kept by other hands than the labels, and agrees with them less well than a copy does.
_ANY_AGREEMENT = 0.85


def leak_notes(
    columns: Sequence[Column], roles: Mapping[str, str], values: Mapping[str, Any], layout: LabelLayout, labels: Labels
) -> list[str]:
    rows = np.flatnonzero(labels.labelled)
    rows = rows[:: 1 + len(rows) * max(len(columns), len(labels.names)) // _FLAG_CELLS]
    tagged, numbered = rows[:: 1 + len(rows) // _TAG_ROWS], layout.numbered or any(map(str.isdecimal, layout.names))
    flags, found = {}, {}
    for column in columns if len(rows) > 3 else ():
        role = roles[column.name]
        if role == "number" and np.isin(numbers := np.nan_to_num(values[column.name][rows]), (0, 1)).all():
            flags[column.name] = numbers == 1
        elif role == "category" and looks_like_flags(column):
            flags[column.name] = FlagReader({}, []).read([column.take(rows)])[:, 0] == 1
        elif role in ("category", "text") or (role == "number" and numbered):
            found[column.name] = _copied_tags(column.take(tagged), layout, labels.take(tagged).cells)
    if flags:
        found |= zip(flags, _copied_flags(np.array(list(flags.values())), labels.take(rows)), strict=True)
    return [
        f'The column "{name}" looks like {what}. If new rows will not have it, leave it out: --role "{name}=ignore".'
        for name, what in found.items()
        if what
    ]


def _copied_flags(flags: Array, labels: Labels) -> list[str | None]:
    """What each row of `flags` agrees with, as it is or turned round, over the known cells."""
    some = labels.true.any(axis=1)
    Y = np.column_stack([labels.cells, np.where(some | labels.complete, some, UNKNOWN)])
    n_yes, n_no = (Y == 1).sum(axis=0), (Y == 0).sum(axis=0)
    columns = np.flatnonzero(np.minimum(n_yes, n_no) > 1)  # Of very many labels, few are in these rows at all.
    Y, n_yes, n_no, is_label = Y[:, columns], n_yes[columns], n_no[columns], columns < len(labels.names)
    differing = n_yes + flags.astype(np.float32) @ ((Y == 0).astype(np.float32) - (Y == 1))
    allowed = (1 - np.where(is_label, _AGREEMENT, _ANY_AGREEMENT)) * np.minimum(n_yes, n_no)
    agrees = np.minimum(differing, n_yes + n_no - differing) <= allowed

    def what(column: int) -> str:
        if column == len(labels.names):
            return "it says whether a row has any label"
        return f'a copy of the label "{labels.names[column]}"'

    return [what(columns[row.argmax()]) if row.any() else None for row in agrees]


def _copied_tags(column: Column, layout: LabelLayout, Y: Array) -> str | None:
    layout = replace(layout, values=None) if layout.values else layout
    try:
        if len(layout.tags([column.take(np.arange(min(20, len(Y))))], ReadOptions()).unseen) > 2:
            return None  # The usual case, settled at little cost.
        found = layout.tags([column], ReadOptions()).cells == 1
    except InputError:
        return None
    # Some of the labels count as a copy too, such as a "main tag" column.
    true = ~(found & (Y == 0)).any(axis=1) & (found & (Y == 1)).any(axis=1)
    return "a copy of the labels" if true.sum() >= max(2, _AGREEMENT * (Y == 1).any(axis=1).sum()) else None
