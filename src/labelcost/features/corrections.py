"""A row of a later table corrects the rows of earlier tables that have its id."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from labelcost.columns.long_format import factorise
from labelcost.core.arrays import Array
from labelcost.core.errors import InputError
from labelcost.core.keywords import keyword
from labelcost.features.batches import Batch
from labelcost.features.fingerprints import row_hashes
from labelcost.io.cells import cell_text, take
from labelcost.labels.labels import Labels
from labelcost.labels.sets import as_sparse, multiply, row_sums, sets_at

# What programs call a column that only counts the rows of one file.
_POSITION_NAME = re.compile(r"unnamed: \d.*|__index_level_\d+__|level_0|\.\.\.1|1|index|row|#", re.IGNORECASE)
_NEARLY_UNIQUE = 0.98
_FEWEST_UNLIKE_PAIRS = 5
_MOST_PAIRS_COMPARED = 500


def is_position_name(name: str) -> bool:
    return bool(_POSITION_NAME.fullmatch(name))


def with_corrections(batch: Batch, tables: Array, is_unused: Array, group: str | None) -> Batch:
    """The batch without the rows that later ones correct. `tables` numbers each row's table.

    A correction takes the place of the earlier row. So it is a fair sample if that row was, and it keeps that row's
    labels where its own are unknown. But it takes away a label that it leaves out, even if that label `is_unused` in
    all its table.
    """
    id_name, keys = _keys(batch, tables, group)
    labels = batch.labels
    first_rows = np.arange(len(batch))  # The row whose place each row takes.
    is_kept = np.ones(len(batch), bool)
    latest = np.full(keys.max() + 2, -1)  # For each key, its last labelled row so far. The last entry is for no key.
    notes = []
    for table, name in enumerate(batch.table.table_names):
        rows = np.flatnonzero((tables == table) & labels.labelled & (keys >= 0))
        later = rows[latest[keys[rows]] >= 0]
        earlier = latest[keys[later]]
        if len(later):
            _refuse_unlike_rows(batch, later, earlier, id_name, name)
            labels = _with_gaps_filled(labels, later, earlier, is_unused[table])
            first_rows[later] = first_rows[earlier]
            n_changed = np.count_nonzero(row_sums(labels.true[later] != labels.true[earlier]))
            notes.append(
                f'{name}: {len(later):,} of its rows have the same "{id_name}" as a row of an earlier table, and '
                f"replace that row. This changes the labels of {n_changed:,}."
            )
        is_kept[(tables < table) & np.isin(keys, keys[rows])] = False
        # A row that was left blank may be picked again, and left blank again. That is no id that repeats.
        is_kept[(tables < table) & ~labels.labelled & (keys >= 0) & np.isin(keys, keys[tables == table])] = False
        latest[keys[rows]] = rows
    is_kept &= labels.labelled | (latest[keys] < 0)
    is_fair, origins = (None if each is None else each[first_rows] for each in (batch.is_fair, batch.origins))
    corrected = replace(batch, labels=labels, is_fair=is_fair, origins=origins).with_notes(*notes)
    return corrected if is_kept.all() else corrected.take(np.flatnonzero(is_kept))


def _keys(batch: Batch, tables: Array, group: str | None) -> tuple[str, Array]:
    """The name of the id, and a code for each row that is equal for the same example, or -1 for a row with no id."""
    codes = {name: _id_codes(ids.values) for name, ids in batch.ids.items()}
    if not codes:
        return "", np.full(len(batch), -1)
    row_ids = [name for name in codes if name != group and not is_position_name(name)]
    row_ids = [name for name in row_ids if _is_nearly_unique(codes[name], tables)]
    if row_ids:
        name = max(row_ids, key=lambda name: codes[name].max())
        return name, codes[name]
    # An id that many rows share, such as a customer's, names one example only together with that example's values.
    name = max(codes, key=lambda name: (not is_position_name(name), codes[name].max()))
    if not batch.values:
        return name, np.full(len(batch), -1)
    keys = factorise(zip(codes[name].tolist(), row_hashes(batch.values).tolist(), strict=True))
    return name, np.where(codes[name] >= 0, keys, -1)


def _id_codes(cells: list[Any]) -> Array:
    """A spreadsheet drops the zeros before a number, and pandas may add ".0" after it."""
    texts = [re.sub(r"^0*(\d+)(?:\.0)?$", r"\1", cell_text(cell)) for cell in cells]
    return np.where(list(map(bool, texts)), factorise(texts), -1)


def _is_nearly_unique(codes: Array, tables: Array) -> bool:
    has_id = codes >= 0
    n_distinct = len(np.unique(codes[has_id] * (tables.max() + 1) + tables[has_id]))
    return bool(has_id.any() and n_distinct >= _NEARLY_UNIQUE * has_id.sum())


def _with_gaps_filled(labels: Labels, later: Array, earlier: Array, is_unused: Array) -> Labels:
    if not labels.unknown[later].nnz:
        return labels
    from_earlier = sets_at(later, earlier, (len(labels), len(labels)))
    true = labels.true + multiply(multiply(from_earlier @ labels.true, labels.unknown), ~is_unused[None])
    is_other_row = ~np.isin(np.arange(len(labels)), later)
    unknown = multiply(labels.unknown, is_other_row[:, None]) + multiply(from_earlier @ labels.unknown, labels.unknown)
    return replace(labels, true=as_sparse(true), unknown=as_sparse(unknown))


def _refuse_unlike_rows(batch: Batch, later: Array, earlier: Array, id_name: str, table_name: str) -> None:
    """Each export may number its rows from 1, and a customer may come again. Then the same id is another example."""
    later = later[:_MOST_PAIRS_COMPARED]
    earlier = earlier[:_MOST_PAIRS_COMPARED]
    texts = {name: cells for name, cells in batch.values.items() if batch.table.roles[name] == "text"}
    differences: list[Any]
    if texts:
        differences = [list(map(_differ_in_words, take(each, later), take(each, earlier))) for each in texts.values()]
    else:
        differences = [_differ(take(each, later), take(each, earlier)) for each in batch.values.values()]
    is_unlike = np.mean(differences, axis=0) >= (0.5 if texts else 0.3) if differences else np.zeros(0, bool)
    if is_unlike.sum() < max(_FEWEST_UNLIKE_PAIRS, len(later) / 2):
        return
    example = cell_text(batch.ids[id_name].values[later[is_unlike.argmax()]])
    raise InputError(
        f'{table_name}: many rows have the same "{id_name}" as a row of an earlier table, such as "{example[:40]}", '
        "but different values. "
        "A later row replaces an earlier row with the same id, so the earlier rows would be lost. If each table "
        f"numbers its own rows, give {keyword('roles', {id_name: 'ignore'})}. If such rows only belong together, as "
        f"one customer's do, give {keyword('group', id_name)}. If they are corrections, delete the earlier rows."
    )


def _differ_in_words(text: str, other: str) -> bool:
    words, other_words = (set(each.casefold().split()) for each in (text, other))
    return 2 * len(words & other_words) < len(words | other_words)


def _differ(cells: Any, others: Any) -> Array:
    if isinstance(cells, np.ndarray):  # A spreadsheet may have rounded them.
        return np.asarray(~np.isclose(cells, others, rtol=1e-3, equal_nan=True).reshape(len(cells), -1).all(axis=1))
    return np.asarray(row_hashes({"": cells}) != row_hashes({"": others}))
