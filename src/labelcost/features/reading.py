"""A source read for training: its labels, the role of every other column, and what is worth a note."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from labelcost.columns.groups import choose_groups, group_codes
from labelcost.columns.indicators import looks_like_indicator
from labelcost.columns.label_layout import LabelLayout
from labelcost.columns.leaks import find_label_copies, is_serial_of_sorted_table
from labelcost.columns.missing_values import outlier_mask
from labelcost.columns.notation import Notation
from labelcost.columns.numbers import counted_cells
from labelcost.columns.parents import with_parents
from labelcost.columns.picked import PICKED, random_rows
from labelcost.columns.roles import infer_role, roles_by_position
from labelcost.columns.values import advice_on_image_names, read_values
from labelcost.columns.weights import read_weights
from labelcost.core.arrays import Array
from labelcost.core.errors import InputError, listing
from labelcost.core.keywords import keyword
from labelcost.costs import RowPrices
from labelcost.costs.price_columns import PriceColumns
from labelcost.features.batches import Batch
from labelcost.features.blank_rows import with_blank_rows_settled
from labelcost.features.table_info import TableInfo
from labelcost.features.training_rows import TrainingReader, column_name
from labelcost.io.label_spec import LabelSpec, label_columns, likely_tag_column
from labelcost.io.label_tables import GivenNames, LabelPair, declared_parents, read_label_names, read_parents
from labelcost.io.matrix_column import MATRIX_COLUMN
from labelcost.io.names import NameIndex
from labelcost.io.options import ReadOptions
from labelcost.io.sources import TableLike, open_table, source_format
from labelcost.io.table import FRAME, Column, Table
from labelcost.labels.labels import Labels

T = TypeVar("T")
_MOST_FLAGS_SUGGESTED = 12


class ColumnUses(NamedTuple):
    """The columns that have a use beside their role, as `read_training` takes them."""

    group: str | None = None
    time: str | None = None
    weight: str | None = None
    prices: PriceColumns | None = None


class TableRows(NamedTuple):
    """A `batch`, its `columns` as they are written, and the table's own name for the `group` column."""

    batch: Batch
    columns: dict[str, Column]
    group: str | None
    has_declared_labels: bool

    def with_blank_rows_settled(self, batch: Batch) -> Batch:
        """For a `batch` of the same rows."""
        layout = batch.table.layout
        if layout is None or self.has_declared_labels:
            return batch
        return with_blank_rows_settled(batch, [self.columns[name] for name in layout.columns])


def read_training(
    source: TableLike,
    labels: LabelSpec = None,
    options: ReadOptions | None = None,
    group: str | None = None,
    time: str | None = None,
    weight: str | None = None,
    price_columns: PriceColumns | None = None,
) -> Batch:
    """The rows to learn from. `group` names a column whose rows belong together, as do the rows of any repeated id.

    `time` names a column that says which rows are later, and keeps its role, as do the `price_columns`.
    `weight` names a column that says how much each row counts, and is not learnt from.
    """
    return labelled_rows(read_all_rows(source, labels, options or ReadOptions(), group, time, weight, price_columns))


def read_all_rows(
    source: TableLike,
    spec: LabelSpec,
    options: ReadOptions,
    group: str | None = None,
    time: str | None = None,
    weight: str | None = None,
    price_columns: PriceColumns | None = None,
) -> Batch:
    """Every row, whether or not it has labels to learn from."""
    spec = listed_spec(spec)
    given_names = read_label_names(options.label_names)
    given_parents = read_parents(options.hierarchy)
    rows = read_table(source, spec, options, ColumnUses(group, time, weight, price_columns), given_names.numbered)
    batch = with_groups(rows.batch, rows.columns, rows.group)
    parents = given_parents or (declared_parents(source, spec, options.encoding) if batch.table.layout else [])
    return rows.with_blank_rows_settled(with_label_files(batch, parents, not given_parents, given_names))


def read_table(
    source: TableLike,
    spec: LabelSpec,
    options: ReadOptions,
    uses: ColumnUses,
    listed_names: list[str],
    earlier: TableInfo | None = None,
) -> TableRows:
    """The rows of one table, as yet without groups, hierarchy or titles. `listed_names` name its numbered tags.

    If it is one of several, what is known from `earlier` tables or from a model settles how it is read.
    """
    table = open_for_training(source, spec, options, uses, earlier)
    return read_open_table(table, source_format(source), spec, options, uses, listed_names, earlier)


def read_open_table(
    table: Table,
    file_format: str,
    spec: LabelSpec,
    options: ReadOptions,
    uses: ColumnUses,
    listed_names: list[str],
    earlier: TableInfo | None,
) -> TableRows:
    """As `read_table`, for a table that is open already."""
    index = NameIndex(table.names)
    given_roles = options.roles or {}
    if earlier:
        given_roles = {name: role for name, role in given_roles.items() if index.get(str(name)) is not None}
        spec = _label_spec_among_others(table, spec, earlier.layout)
    group = None if uses.group is None else column_name(table, uses.group, "group")
    chosen = {table.names[i]: role for i, role in roles_by_position(given_roles, table.names, table.name).items()}
    weight = None if uses.weight is None else column_name(table, uses.weight, "weight")
    if weight is not None:
        chosen.setdefault(weight, "ignore")
    if earlier and group is not None and chosen.get(group) == "ignore":
        del chosen[group]  # Its cells are needed once the tables are joined.

    known = earlier or TableInfo(table.name)
    known_roles = {name: role for name, role in _by_own_names(known.roles, index).items() if role != "labels"}
    doubts_header = file_format in ("csv", "xlsx") and options.header and options.skip_rows is None
    doubts_header = doubts_header and not known.roles
    rows = TrainingReader(
        table, spec, options, chosen, group, listed_names, doubts_header, known_roles, known.layout
    ).read()
    columns = rows.columns
    layout = rows.layout
    roles = rows.roles
    notes = table.notes

    zones = None if known.zones is None else _by_own_names(known.zones, index)
    notation = Notation(options, table.separator, known.decimal, known.date_order, rows.missing, zones)
    values = _feature_values(columns, roles, notation)
    weights = rows.chunk.weights
    if weight is not None:
        weights = read_weights(_no_label(columns[weight], roles, "a weight"), notation, weights)
    prices = None if uses.prices is None else _prices(uses.prices, columns, roles, values, notation)
    notes += notation.notes()
    times = None if uses.time is None else _times(columns[column_name(table, uses.time, "time")], roles, notation)
    if layout:
        inferred = [columns[name] for name in values if name not in chosen and name not in known_roles]
        leaks = _leak_roles(inferred, roles, values, layout, rows.labels, notes)
        roles = roles | leaks
        values = {name: cells for name, cells in values.items() if name not in leaks}
    for name, cells in values.items():
        if roles[name] in ("number", "date"):
            notes += _outlier_notes(columns[name], cells)

    label_advice = ""
    if layout is None:
        label_advice = f"No labels are named. {_label_advice(list(columns.values()))}"
        notes.append(label_advice)
    info = TableInfo(
        table.name,
        roles,
        layout,
        label_advice,
        notes=notes,
        unit=table.unit,
        header=options.header or bool(table.labels),
        decimal=notation.decimal,
        date_order=notation.date_order,
        missing=rows.missing or None,
        zones=notation.zones or None,
        weight=weight,
    )
    batch = Batch(
        info,
        values,
        ids={name: columns[name].ids for name in info.id_columns},
        row_numbers=np.arange(1, len(rows.labels) + 1) + table.n_empty_rows_before(rows.chunk.places),
        labels=rows.labels,
        weights=weights,
        times=times,
        prices=prices,
        is_fair=random_rows(columns.values()),
    )
    return TableRows(batch, columns, group, has_declared_labels=bool(table.labels))


def listed_spec(spec: LabelSpec) -> LabelSpec:
    """Names that come in any iterable as a list, which can be read more than once."""
    return list(spec) if isinstance(spec, Iterable) and not isinstance(spec, str | os.PathLike) else spec


def with_groups(batch: Batch, columns: Mapping[str, Column], named: str | None) -> Batch:
    """The batch with its groups: by the `named` one of the `columns`, and by any ids that repeat."""
    notes: list[str] = []
    ids = [columns[name] for name, role in batch.table.roles.items() if role == "id" and name != named]
    chosen = _group_columns(None if named is None else columns[named], ids, batch.labels, notes)
    groups = group_codes([column.texts for column in chosen]) if chosen else None
    batch = batch.with_table(group_columns=tuple(column.name for column in chosen))
    return replace(batch, groups=groups).with_notes(*notes)


def with_label_files(batch: Batch, parents: Sequence[LabelPair], keep_all: bool, names: GivenNames) -> Batch:
    """The batch with the labels' hierarchy and titles. `keep_all` is as for `with_parents`."""
    notes: list[str] = []
    if parents and batch.table.layout:
        layout = with_parents(batch.table.layout, parents, names.titles, keep_all, notes)
        assert layout.hierarchy is not None
        batch = replace(batch.with_table(layout=layout), labels=batch.labels.closed(layout.names, layout.hierarchy))
    texts = [cells for name, cells in batch.values.items() if batch.table.roles[name] == "text"]
    titles = names.titles_of(batch.labels.names, notes, texts)
    return batch.with_table(titles=titles).with_notes(*notes)


def labelled_rows(batch: Batch) -> Batch:
    """The rows with any known label, with notes on what is unknown. A table with nothing to learn is refused."""
    table = batch.table
    layout = table.require_layout()
    if not batch.values:
        others = [name for name, role in table.roles.items() if role != "labels"]
        unused = f" These hold ids, a copy of the labels or nothing: {listing(others)}." if others else ""
        advice = advice_on_image_names(batch.ids, table.name) or (
            f"To use a column, give its role, such as {keyword('roles', {'COLUMN': 'text'})}. "
            "The others are category, number and image."
        )
        raise InputError(f"{table.name}: no column is left to learn from.{unused} {advice}")
    n_rows = len(batch)
    kept = np.flatnonzero(batch.labels.labelled)
    if not len(kept):
        advice = f' Write the tags in the column "{layout.tag_column}".' if layout.tag_column else ""
        raise InputError(
            f"{table.name}: none of the {n_rows:,} rows has a known label, so there is nothing to learn from.{advice}"
        )
    if len(kept) < n_rows:
        note = f"{n_rows - len(kept):,} of {n_rows:,} rows have no known label and are left out."
        batch = batch.take(kept).with_notes(note)
    if n_unknown := batch.labels.n_unknown:
        n_cells = len(batch) * batch.labels.n_labels
        batch = batch.with_notes(
            f"{n_unknown:,} of {n_cells:,} label cells are unknown, and count as neither yes nor no."
        )
    if batch.is_fair is not None and (n_chosen := np.count_nonzero(~batch.is_fair)):
        batch = batch.with_notes(
            f"{n_chosen:,} of {len(batch):,} rows were chosen by pick, and are harder than usual rows. The model "
            "learns from them, but only the other rows are used to estimate the cost or to certify a target."
        )
    return batch


def open_for_training(
    source: TableLike, spec: LabelSpec, options: ReadOptions, uses: ColumnUses, earlier: TableInfo | None
) -> Table:
    expected = _named_columns(spec, options, uses.group, uses.time, uses.weight, options.long)
    if earlier is None:
        return open_table(source, options, expected, labels=spec)
    if source_format(source) in ("csv", "xlsx") and options.header:
        expected += [name for name, role in earlier.roles.items() if role not in ("ignore", "labels")]
    if spec is None and earlier.layout and earlier.layout.tag_column is None and source_format(source) == "arff":
        with suppress(InputError):  # The file may say itself where its labels are, and have a new one.
            if (table := open_table(source, options)).labels:
                return table
        spec = list(earlier.layout.names)
    table = open_table(source, options, list(dict.fromkeys(expected)), labels=spec)
    if table.name == FRAME:
        table.name = earlier.name
    return table


def _label_spec_among_others(table: Table, spec: LabelSpec, earlier: LabelLayout | None) -> LabelSpec:
    """Where one of several tables has its labels. It may lack the columns of some labels, or have tags instead."""
    index = NameIndex(table.names)
    if isinstance(spec, str) and index.get(spec) is None and "," in spec:
        spec = [name.strip() for name in spec.split(",") if name.strip()]
    # A count would take in any column that a later table has added.
    is_count = re.fullmatch(r"[-+]?\d+", str(spec)) and table.names[0] != "1"
    if spec is not None and not (earlier and is_count):
        found = []
        parts: list[LabelSpec] = [[name] for name in spec] if isinstance(spec, list) else [spec]
        for part in parts:
            with suppress(InputError):
                found += label_columns(part, table.names, table.name)
        if found:
            return [table.names[position] for position in dict.fromkeys(found)]
    if earlier is None:
        return spec
    wanted = earlier.columns if earlier.tag_column else earlier.names
    if present := [table.names[position] for name in wanted if (position := index.get(name)) is not None]:
        return present if spec is None or is_count or index.get(PICKED) is not None else spec
    tags = likely_tag_column(table.names) if index.get(PICKED) is not None or earlier.tag_column is None else None
    return tags or spec or list(wanted[:1])


def _by_own_names(facts: Mapping[str, T], index: NameIndex) -> dict[str, T]:
    """What is known of the columns that a table has, by the names that they have there."""
    return {index.names[position]: fact for name, fact in facts.items() if (position := index.get(name)) is not None}


def _feature_values(columns: dict[str, Column], roles: dict[str, str], notation: Notation) -> dict[str, Any]:
    names = [name for name, role in roles.items() if role not in ("id", "ignore", "labels")]
    values = read_values([columns[name] for name in names], [roles[name] for name in names], notation)
    return dict(zip(names, values, strict=True))


def _prices(
    price_columns: PriceColumns,
    columns: dict[str, Column],
    roles: dict[str, str],
    values: dict[str, Any],
    notation: Notation,
) -> RowPrices:
    found = price_columns.find(list(columns), next(iter(columns.values())).table_name)
    used = {name: _no_label(columns[name], roles, "part of a price") for name in found.values()}
    parsed = {name: values[name] for name in used if roles[name] == "number"}
    return price_columns.read(found, used, notation, parsed)


def _no_label(column: Column, roles: dict[str, str], use: str) -> Column:
    if roles.get(column.name, "labels") == "labels":
        raise InputError(f'{column.table_name}: the column "{column.name}" holds labels, so it cannot also be {use}.')
    return column


def _leak_roles(
    columns: list[Column],
    roles: dict[str, str],
    values: dict[str, Any],
    layout: LabelLayout,
    labels: Labels,
    notes: list[str],
) -> dict[str, str]:
    """The roles, "ignore" or "id", of those columns that would give the labels away."""
    reasons = find_label_copies(columns, roles, values, layout, labels)
    new_roles = dict.fromkeys(reasons, "ignore")
    number_names = [column.name for column in columns if roles[column.name] == "number"]
    for name in number_names:
        if name not in reasons and is_serial_of_sorted_table(name, values[name], labels):
            reasons[name] = "looks like a serial number in a table that is sorted by label"
            new_roles[name] = "id"
    notes += [
        f'The column "{name}" {reason}, so it is not used as a feature. '
        f"If it will be just as informative for new rows, keep it with {keyword('roles', {name: roles[name]})}."
        for name, reason in reasons.items()
    ]
    return new_roles


def _group_columns(named: Column | None, ids: list[Column], labels: Labels, notes: list[str]) -> list[Column]:
    """The columns whose equal values keep rows together: the `named` one, and those of the `ids` that repeat."""
    if not labels.names:
        return [] if named is None else [named]
    chosen, reasons = choose_groups(named, ids, labels.true)
    inferred = [column.name for column in chosen if column is not named]
    for name in inferred:
        notes.append(
            f'The column "{name}" holds ids that repeat. It is not used as a feature, and rows with the same id stay '
            f"on one side of every split. To learn from it, give {keyword('roles', {name: 'category'})}."
        )
    for name, reason in reasons.items():
        notes.append(
            f'The column "{name}" holds ids, so it is not used as a feature. It does not keep rows together in a '
            f"split, because {reason}. To learn from it, give {keyword('roles', {name: 'category'})}."
        )
    return chosen


def _outlier_notes(column: Column, values: Array) -> list[str]:
    far = Counter(column.texts[row] for row in np.flatnonzero(outlier_mask(values)))
    if not far:
        return []
    return [
        f'In the column "{column.name}", {counted_cells(far)} are far from the rest, and were not used for scaling. '
        f'If such a cell means "no value", give {keyword("missing", [next(iter(far))])}.'
    ]


def _times(column: Column, roles: dict[str, str], notation: Notation) -> Array:
    role = roles.get(column.name)
    if role not in ("date", "number"):  # It may be an id or ignored, and still order the rows.
        role = "date" if infer_role(column) == "date" else "number"
    try:
        return notation.instants(column) if role == "date" else read_values([column], [role], notation)[0]
    except InputError as error:
        raise InputError(f"{keyword('time')} takes a column of dates or numbers. {error}") from None


def _named_columns(spec: LabelSpec, options: ReadOptions, *others: str | None) -> list[str]:
    """The names that the user has given, by which the header can be found."""
    named: list[Any] = []
    if isinstance(spec, str):
        named = [spec, *re.split(r",|\.\.", spec)]
    elif isinstance(spec, list):
        named = spec
    names = map(str, [*named, *(options.roles or ()), *filter(None, others)])
    # A number is a count, and as a name it would be found in any row of data.
    return [name for name in names if name.strip("-+0123456789 ")]


def _label_advice(columns: list[Column]) -> str:
    if columns[-1].name == MATRIX_COLUMN:
        return (
            f"There is no XML file beside it and no -C in its @relation line. Give {keyword('labels', 'FILE.xml')}, "
            f"{keyword('labels', 6)} (the first six) or {keyword('labels', -6)} (the last six)."
        )
    tags = likely_tag_column(column.name for column in columns)
    flags = [column.name for column in columns if looks_like_indicator(column)]
    if tags:
        return f"Try {keyword('labels', tags)}"
    if 1 < len(flags) <= _MOST_FLAGS_SUGGESTED:
        return f"Try {keyword('labels', flags)}"
    return (
        f"Give {keyword('labels', 'COLUMN')} for a column of tags, or {keyword('labels', ['A', 'B', 'C'])} or "
        f"{keyword('labels', 'is_*')} for 0/1 columns. "
        f"The columns are {listing((column.name[:40] for column in columns), 20)}."
    )
