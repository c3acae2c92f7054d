"""A source read for training: its labels, the role of every other column, and what is worth a note."""

import os
import re
from collections.abc import Iterable

import numpy as np

from labelcost.arrays import Array
from labelcost.columns.label_cells import looks_like_flags
from labelcost.columns.label_layout import LabelLayout, learn_labels
from labelcost.columns.labels import Labels
from labelcost.columns.leaks import leak_notes
from labelcost.columns.notation import Notation
from labelcost.columns.numbers import is_numeral
from labelcost.columns.roles import chosen_roles, infer_role
from labelcost.columns.values import read_values
from labelcost.errors import InputError, listing
from labelcost.features.examples import Examples
from labelcost.io.bundle import BUNDLE
from labelcost.io.label_spec import LabelSpec, label_columns
from labelcost.io.names import NameIndex, fold
from labelcost.io.options import ReadOptions
from labelcost.io.sources import TableLike, open_table
from labelcost.io.table import FRAME, Column, Table

_TAG_NAMES = ("tags", "labels", "tag", "label", "categories", "topics", "genres")


def read_training(
    source: TableLike,
    labels: LabelSpec = None,
    options: ReadOptions | None = None,
    group: str | None = None,
    time: str | None = None,
) -> Examples:
    """The rows to learn from. `group` names a column whose rows belong together; it is passed through as an id.

    `time` names a column that says which rows are later, and keeps its role.
    """
    return read_examples(source, labels, options or ReadOptions(), group, time).learnable()


def read_examples(
    source: TableLike, spec: LabelSpec, options: ReadOptions, group: str | None = None, time: str | None = None
) -> Examples:
    """Every row, whether or not it has labels to learn. If none are named, the last note says how to name them."""
    spec = spec if isinstance(spec, str | os.PathLike) or not isinstance(spec, Iterable) else list(spec)
    table = open_table(source, options, _named_columns(spec, options, group, time), labels=spec)
    chunk, notes = table.whole(), table.notes
    columns = {name: table.column(chunk, index) for index, name in enumerate(table.names)}
    labelled = list(table.labels) or _label_columns(spec, table, options)
    layout, labels = None, Labels((), np.zeros((len(chunk.places), 0), np.int8))
    if labelled:
        layout, labels = learn_labels([columns[name] for name in labelled], options, notes, bool(table.labels))

    grouped = None if group is None else table.names[NameIndex(table.names).find(str(group), table.name, "for --group")]
    roles = _roles(table, columns, labelled, grouped, options)
    used = {name: role for name, role in roles.items() if role not in ("id", "ignore", "labels")}
    features, notation = [columns[name] for name in used], Notation(options, table.separator)
    values = dict(zip(used, read_values(features, list(used.values()), notation), strict=True))
    if options.header and not table.labels and _is_data(roles, layout):
        notes.append("The header looks like a row of data. If it is one, add --no-header.")
    if layout:
        notes += leak_notes(features, list(used.values()), layout, labels)
    else:
        notes.append(f"No labels are named. {_label_advice(list(columns.values()))}")
    groups = None if grouped is None else _group_codes(columns[grouped])
    times = None if time is None else _times(table, columns, time, roles, notation)
    header, written = options.header or bool(table.labels), (notation.decimal, notation.date_order)
    return Examples(table.name, roles, values, layout, labels, chunk.weights, groups, notes, header, *written, times)


def _roles(
    table: Table, columns: dict[str, Column], labelled: list[str], grouped: str | None, options: ReadOptions
) -> dict[str, str]:
    """Of every column, but for labels that the source itself declares."""
    chosen = {table.names[i]: role for i, role in chosen_roles(options.roles, table.names, table.name).items()}
    if both := [name for name in labelled if name in chosen or name == grouped]:
        raise InputError(f"{table.name}: {listing(both)} holds labels, so it cannot have a --role or be the --group.")
    fixed = ({} if grouped is None else {grouped: "id"}) | chosen | dict.fromkeys(labelled, "labels")
    if options.header and not table.labels and _is_saved_index(columns[table.names[0]], table):
        fixed.setdefault(table.names[0], "id")
    declared = set(table.labels)
    roles = {name: fixed.get(name) or infer_role(column) for name, column in columns.items() if name not in declared}
    if empty := [name for name, role in roles.items() if role == "ignore" and name not in chosen]:
        table.notes.append(f"Columns with no values are ignored: {listing(empty)}.")
    return roles


def _times(table: Table, columns: dict[str, Column], time: str, roles: dict[str, str], notation: Notation) -> Array:
    column = columns[table.names[NameIndex(table.names).find(str(time), table.name, "for --time")]]
    role = roles.get(column.name)
    if role not in ("date", "number"):  # It may be an id or ignored, and still order the rows.
        role = "date" if infer_role(column) == "date" else "number"
    try:
        return read_values([column], [role], notation)[0]
    except InputError as error:
        raise InputError(f"--time takes a column of dates or numbers. {error}") from None


def _group_codes(column: Column) -> Array:
    """A row with an empty cell is a group of its own."""
    codes: dict[str | int, int] = {}
    return np.array([codes.setdefault(fold(cell) or row, len(codes)) for row, cell in enumerate(column.texts)])


def _is_saved_index(first: Column, table: Table) -> bool:
    """pandas and R write row names as a first column with no name of its own."""
    unnamed = first.name == "1" and "2" not in table.names and table.name != FRAME
    return unnamed and len(set(cells := first.texts)) == len(cells) and not any(" " in cell for cell in cells)


def _is_data(roles: dict[str, str], layout: LabelLayout | None) -> bool:
    if layout and layout.tag_column and set(re.split(r"\s*[|;,]\s*", layout.tag_column)) <= set(layout.names):
        return True
    numbers = [name for name, role in roles.items() if role == "number"]
    return bool(numbers) and all(map(is_numeral, numbers)) and not all(map(str.isdecimal, numbers))


def _named_columns(spec: LabelSpec, options: ReadOptions, *others: str | None) -> list[str]:
    named = [spec, *spec.split(",")] if isinstance(spec, str) else spec if isinstance(spec, list) else []
    # A number is a count, and as a name it would be found in any row of data.
    return [
        str(name)
        for name in [*named, *(options.roles or ()), *filter(None, others)]
        if str(name).strip("-+0123456789 ")
    ]


def _label_columns(spec: LabelSpec, table: Table, options: ReadOptions) -> list[str]:
    if spec is None:
        return []
    if not options.header and isinstance(spec, int) and spec > 0:
        spec = str(spec)  # Where columns are named by number, 2 is a name.
    try:
        return [table.names[index] for index in label_columns(spec, table.names, table.name)]
    except InputError as error:
        if table.separator and len(table.names) == 1:
            raise InputError(f"{error} Only one column was found: give --separator.") from None
        if options.header and str(spec).isdecimal():
            raise InputError(f"{error} If the file has no header, add --no-header.") from None
        raise


def _label_advice(columns: list[Column]) -> str:
    if columns[-1].name == BUNDLE:
        return (
            "There is no XML file beside it and no -C in its @relation line. "
            "Give --labels FILE.xml, --labels 6 (the first six) or --labels -6 (the last six)."
        )
    tags = [column.name for column in columns if fold(column.name) in _TAG_NAMES]
    flags = [column.name for column in columns if looks_like_flags(column)]
    if tags or 1 < len(flags) <= 12:
        guess = tags[0] if tags else ",".join(flags)
        return f"Try --labels {guess}" if " " not in guess else f'Try --labels "{guess}"'
    return (
        'Give --labels COLUMN for a column of tags, or --labels A,B,C or --labels "is_*" for 0/1 columns. '
        f"The columns are {listing((column.name[:40] for column in columns), 20)}."
    )
