"""A training table: its labels, the role of every other column, and what is worth a note."""

import os
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from labelcost.columns.label_cells import Labels, looks_like_flags
from labelcost.columns.label_layout import LabelLayout, learn_labels
from labelcost.columns.leaks import leak_notes
from labelcost.columns.notation import Notation
from labelcost.columns.numbers import is_numeral
from labelcost.columns.roles import chosen_roles, infer_role
from labelcost.columns.values import read_values
from labelcost.errors import InputError, listing
from labelcost.features.fitting import fit_encoders
from labelcost.features.schema import Schema, described
from labelcost.features.table_schema import TableSchema
from labelcost.features.training import Examples
from labelcost.io.cells import texts
from labelcost.io.label_spec import LabelSpec, label_columns
from labelcost.io.names import NameIndex, fold
from labelcost.io.options import ReadOptions
from labelcost.io.sources import open_table
from labelcost.io.table import FRAME, Column, Table

_TAG_NAMES = ("tags", "labels", "tag", "label", "categories", "topics", "genres")


def table_examples(
    source: Any, spec: LabelSpec, options: ReadOptions, group: str | None, need_labels: bool
) -> Examples:
    spec = spec if isinstance(spec, str | os.PathLike) or not isinstance(spec, Iterable) else list(spec)
    table = open_table(source, options, _named_columns(spec, options, group))
    chunk = table.whole()
    columns = [table.column(chunk, index) for index in range(len(table.names))]
    notes = table.notes
    if spec is None and need_labels:
        raise InputError(f"{table.name}: say which columns hold the labels. {_label_advice(columns)}")
    if spec is None:
        notes.append(f"No labels are named. {_label_advice(columns)}")
    labelled = [] if spec is None else _label_columns(spec, table, options)
    layout, labels = None, Labels(np.zeros((len(chunk.places), 0), np.int8))
    if labelled:
        layout, labels = learn_labels([columns[index] for index in labelled], options, notes)

    chosen = chosen_roles(options.roles, table.names, table.name)
    grouped = None if group is None else NameIndex(table.names).find(str(group), table.name, "for --group")
    if both := [table.names[index] for index in labelled if index in chosen or index == grouped]:
        raise InputError(f"{table.name}: {listing(both)} holds labels, so it cannot have a --role or be the --group.")
    fixed = ({} if grouped is None else {grouped: "id"}) | chosen | dict.fromkeys(labelled, "labels")
    if options.header and _is_saved_index(columns[0], table):
        fixed.setdefault(0, "id")
    roles = [fixed.get(index) or infer_role(column) for index, column in enumerate(columns)]
    used = [index for index, role in enumerate(roles) if role not in ("id", "ignore", "labels")]
    if not used and need_labels:
        raise InputError(
            f"{table.name}: no column is left to learn from, since each holds labels, ids or nothing. "
            "To use one, give its role, such as --role COLUMN=text."
        )
    features, feature_roles = [columns[index] for index in used], [roles[index] for index in used]
    notation = Notation(options, table.separator)
    values = read_values(features, feature_roles, notation)
    if empty := [table.names[i] for i, role in enumerate(roles) if role == "ignore" and i not in chosen]:
        notes.append(f"Columns with no values are ignored: {listing(empty)}.")
    if options.header and _is_data(table.names, roles, layout):
        notes.append("The header looks like a row of data. If it is one, add --no-header.")
    if layout:
        notes += leak_notes(features, feature_roles, layout, labels.Y)
    names, ids = [each.name for each in features], [table.names[i] for i, role in enumerate(roles) if role == "id"]
    facts = tuple(table.names), options.header, notation.decimal, notation.date_order

    def fit(some: list[Any]) -> Schema:
        assert isinstance(layout, LabelLayout)
        schema = TableSchema(facts[0], fit_encoders(names, feature_roles, some), tuple(ids), layout, *facts[1:])
        if not schema.n_features:
            raise InputError(f"{table.name}: the columns {listing(names)} hold nothing to learn from.")
        return schema

    shown = [described(name, role) for name, role in zip(table.names, roles, strict=True)]
    groups = None if grouped is None else texts(columns[grouped].cells)
    return Examples(table.name, labels.Y, list(layout.names) if layout else [], values, fit, shown, notes, None, groups)


def _is_saved_index(first: Column, table: Table) -> bool:
    """pandas and R write row names as a first column with no name of its own."""
    unnamed = first.name == "1" and "2" not in table.names and table.name != FRAME
    return unnamed and len(set(cells := texts(first.cells))) == len(cells) and not any(" " in cell for cell in cells)


def _is_data(names: list[str], roles: list[str], layout: LabelLayout | None) -> bool:
    if layout and layout.tag_column and set(re.split(r"\s*[|;,]\s*", layout.tag_column)) <= set(layout.names):
        return True
    numbers = [name for name, role in zip(names, roles, strict=True) if role == "number"]
    return bool(numbers) and all(map(is_numeral, numbers)) and not all(map(str.isdecimal, numbers))


def _named_columns(spec: LabelSpec, options: ReadOptions, group: str | None) -> list[str]:
    named = [spec, *spec.split(",")] if isinstance(spec, str) else spec if isinstance(spec, list) else []
    # A number is a count, and as a name it would be found in any row of data.
    return [str(name) for name in [*named, *(options.roles or ()), group or ""] if str(name).strip("-+0123456789 ")]


def _label_columns(spec: LabelSpec, table: Table, options: ReadOptions) -> list[int]:
    if not options.header and isinstance(spec, int) and spec > 0:
        spec = str(spec)  # Where columns are named by number, 2 is a name.
    try:
        return label_columns(spec, table.names, table.name)
    except InputError as error:
        if table.separator and len(table.names) == 1:
            raise InputError(f"{error} Only one column was found: give --separator.") from None
        if options.header and str(spec).isdecimal():
            raise InputError(f"{error} If the file has no header, add --no-header.") from None
        raise


def _label_advice(columns: list[Column]) -> str:
    tags = [column.name for column in columns if fold(column.name) in _TAG_NAMES]
    flags = [column.name for column in columns if looks_like_flags(column)]
    if tags or 1 < len(flags) <= 12:
        guess = tags[0] if tags else ",".join(flags)
        return f"Try --labels {guess}" if " " not in guess else f'Try --labels "{guess}"'
    return (
        'Give --labels COLUMN for a column of tags, or --labels A,B,C or --labels "is_*" for 0/1 columns. '
        f"The columns are {listing((column.name[:40] for column in columns), 20)}."
    )
