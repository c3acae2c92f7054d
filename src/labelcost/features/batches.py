"""New rows, read as a schema says and turned into features a chunk at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from labelcost.arrays import Array, Matrix
from labelcost.columns.breakdown import breakdown
from labelcost.columns.labels import Labels
from labelcost.columns.notation import Notation
from labelcost.columns.values import previews, read_values
from labelcost.errors import InputError, listing, suggestion, warn
from labelcost.features.drift import Watch
from labelcost.features.schema import Schema, Values
from labelcost.io.bundle import BUNDLE
from labelcost.io.ids import Ids
from labelcost.io.label_spec import LabelSpec
from labelcost.io.names import NameIndex
from labelcost.io.options import ReadOptions
from labelcost.io.sources import TableLike, open_table
from labelcost.io.table import FRAME, Chunk, Table, joined_chunks


@dataclass(frozen=True)
class Request:
    """Which rows to read, and what of them. `labels` says where the true labels are, if not where they were.

    `by` names a column by whose values the rows are to be told apart.
    """

    source: TableLike
    options: ReadOptions = ReadOptions()  # noqa: RUF009  (it is frozen)
    with_labels: bool = False
    labels: LabelSpec = None
    by: str | None = None
    in_one_batch: bool = False


@dataclass(frozen=True, eq=False)
class Batch:
    """Consecutive rows. `row_numbers` count the rows of data from 1."""

    X: Matrix
    ids: dict[str, Ids]
    row_numbers: Array
    preview: list[str]
    labels: Labels | None
    weights: Array | None
    values: Values
    schema: Schema


def read_batches(schema: Schema, request: Request, n_jobs: int | None = None) -> Iterator[Batch]:
    """Every row, in order."""
    table = schema.labels.gathered(_open(schema, request), request.labels, request.options)
    index, options = NameIndex(table.names), request.options
    found = _feature_columns(schema, table, index)
    ids = {name: column for name in schema.ids if (column := index.get(name)) is not None}
    read_labels = schema.labels.reader(table, request.labels, options) if request.with_labels else None
    notation = Notation(options, table.separator, schema.decimal, schema.date_order, schema.missing)
    encoders = {encoder.name: encoder for encoder in schema.encoders}
    roles, sizes = [encoders[name].role for name in found], [encoders[name].width for name in found]
    if request.in_one_batch and (chunks := list(table.chunks)):
        table.chunks = iter([joined_chunks(chunks)])
    n_rows, watch = 0, schema.profile and Watch(schema.profile)
    for chunk in table.chunks:
        columns = [table.column(chunk, column) for column in found.values()]
        values = dict(zip(found, read_values(columns, roles, notation, sizes), strict=True))
        seen = schema.encode_each(values, n_jobs)
        if watch:
            watch.add(seen)
        yield Batch(
            schema.joined(seen),
            {name: table.column(chunk, column).ids for name, column in ids.items()},
            np.arange(len(chunk.places)) + n_rows + 1,
            previews(columns, roles, [f"{table.unit} {place}" for place in chunk.places.tolist()]),
            read_labels(chunk) if read_labels else None,
            chunk.weights,
            values,
            schema,
        )
        n_rows += len(chunk.places)
    if not n_rows and table.name != FRAME:
        raise InputError(f"{table.name} has no rows, only column names.")
    for note in table.notes + notation.notes() + (watch.warnings() if watch else []):
        warn(f"{table.name}: {note}")


def read_parts(schema: Schema, request: Request) -> list[str]:
    """Each row's part by the column `request.by`. It is read ahead of the rest, since fifths take all the rows."""
    table = schema.labels.gathered(_open(schema, request), request.labels, request.options)
    index = NameIndex(table.names).find(str(request.by), table.name, "for --by")
    name, alone = table.names[index], (Chunk([chunk.cells[index]], chunk.places) for chunk in table.chunks)
    table = replace(table, names=[name], chunks=alone)
    notation = Notation(request.options, table.separator, schema.decimal, schema.date_order, schema.missing)
    return breakdown(table.column(table.whole(), 0), notation)


def _open(schema: Schema, request: Request) -> Table:
    features, labels = list(dict.fromkeys(each.name for each in schema.encoders)), request.labels
    expected = [*features, *schema.ids, *(schema.labels.columns if request.with_labels and labels is None else ())]
    expected += [] if request.by is None else [request.by]
    if (schema.header and request.options.header) or BUNDLE in features:
        if labels is None and request.with_labels and BUNDLE in features and schema.labels.tag_column is None:
            labels = schema.labels.names
        return open_table(request.source, request.options, expected, only_those=labels is None, labels=labels)
    table = open_table(request.source, replace(request.options, header=False))
    # With no names to go by, only a table of the training table's shape, with or without its labels, is safe.
    unlabelled = [name for name in schema.columns if name not in schema.labels.columns]
    shapes = [list(schema.columns)] if request.with_labels else [list(schema.columns), unlabelled, features]
    names = next((shape for shape in shapes if len(shape) == len(table.names)), None)
    if names is None:
        raise InputError(
            f"{table.name} has {len(table.names)} columns and is read with no header, so they must be the training "
            f"table's {len(schema.columns)}, in the same order{'' if request.with_labels else ', labels or not'}."
        )
    table.names = names
    return table


def _feature_columns(schema: Schema, table: Table, index: NameIndex) -> dict[str, int]:
    found = {each.name: index.get(each.name) for each in schema.encoders}
    missing = [name for name, column in found.items() if column is None]
    if BUNDLE in missing:
        raise InputError(f"the model was trained on an ARFF, LIBSVM or XMC file, and {table.name} lacks its features.")
    if missing:
        hint = suggestion(missing[0], [name[:40] for name in table.names if name not in schema.columns])
        raise InputError(
            f"{table.name} has no column {listing(missing)}, which the model was trained on."
            + (hint if hint.endswith("?") else f" Its columns are {listing(name[:40] for name in table.names)}.")
            + (" If it has no header, add --no-header." if len(missing) == len(found) else "")
        )
    return {name: column for name, column in found.items() if column is not None}
