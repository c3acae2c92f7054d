"""New rows, read as a schema says and turned into features one batch at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from labelcost.columns.notation import Notation
from labelcost.columns.segments import segments
from labelcost.columns.values import read_values
from labelcost.columns.weights import read_weights
from labelcost.core.errors import InputError, warn
from labelcost.core.keywords import keyword
from labelcost.costs import RowPrices
from labelcost.features.batches import Batch, no_labels
from labelcost.features.drift import FEWEST_ROWS, DriftMonitor, EncodedColumn
from labelcost.features.gross_changes import EVERY_COLUMN, FEWEST_NUMBERS, GrossChanges, refusal
from labelcost.features.plain_rows import plain_rows
from labelcost.features.pretrained import Pretrained
from labelcost.features.request import DEFAULT_OPTIONS, Request, find_features, find_ids, notation_of, open_request
from labelcost.features.schema import Schema, Values
from labelcost.features.table_info import TableInfo
from labelcost.io.cells import take
from labelcost.io.names import NameIndex
from labelcost.io.options import ReadOptions
from labelcost.io.pipe import Pipe
from labelcost.io.table import FRAME, CellError, Chunk, Column, Table, concatenate_chunks

_MOST_HELD_ROWS = 50_000
_WINDOW_ROWS = 1000


class _EncodedChunk(NamedTuple):
    """A chunk with its feature columns as they are written, as they are read, and as features, and its prices."""

    chunk: Chunk
    written: dict[str, Column]
    values: Values
    columns: list[EncodedColumn]
    prices: RowPrices | None


def read_batches(
    schema: Schema,
    request: Request,
    n_jobs: int | None = None,
    *,
    in_one_batch: bool = False,
    monitor: DriftMonitor | None = None,
    on_note: Callable[[str], None] = warn,
) -> Iterator[Batch]:
    """Every row, in order. A column that has changed grossly is refused before its rows are given out.

    Whatever is worth knowing about the rows goes to `on_note`, and so does drift. A caller that gives its own
    `monitor` gets the counts of odd cells there, and reports drift itself.
    """
    if not (request.with_labels or request.whole_rows) and request.options == DEFAULT_OPTIONS:
        batch = plain_rows(schema, request.source, request.price_columns)
        if batch is not None:
            return _with_features(batch, n_jobs, monitor, on_note)
    return table_batches(schema, request, n_jobs, in_one_batch=in_one_batch, monitor=monitor, on_note=on_note)


def table_batches(
    schema: Schema,
    request: Request,
    n_jobs: int | None = None,
    *,
    in_one_batch: bool = False,
    monitor: DriftMonitor | None = None,
    on_note: Callable[[str], None] = warn,
) -> Iterator[Batch]:
    """As `read_batches`, but without its fast path for a few dicts."""
    table, label_spec = open_request(schema, request)
    feature_columns = find_features(schema, table)
    id_columns = find_ids(schema, table, request.inline_images)
    read_labels = None
    if request.with_labels:
        read_labels = schema.labels.reader(table, label_spec, request.options, lambda: open_request(schema, request)[0])
    notation = notation_of(schema, table, request.options)
    if in_one_batch and (chunks := list(table.chunks)):
        table.chunks = iter([concatenate_chunks(chunks)])
    encoded_chunks = (
        _EncodedChunk(chunk, written, values, _encode(schema, values, n_jobs, on_note), prices)
        for chunk, written, values, prices in _read_chunks(schema, request, table, feature_columns, notation)
    )

    weight_column = NameIndex(table.names).get(schema.weight) if schema.weight and request.with_labels else None
    info = TableInfo(table.name, unit=table.unit, schema=schema)
    drift = monitor or schema.drift_monitor()
    n_rows = 0
    n_notes_given = 0
    for chunk, written, values, columns, prices in _unless_changed(encoded_chunks, schema, request, table.name):
        if isinstance(request.source, Pipe):  # A pipe may never end, so its notes cannot wait until then.
            for note in table.notes[n_notes_given:]:
                on_note(f"{table.name}: {note}")
            n_notes_given = len(table.notes)
        if drift:
            drift.add(columns)
        size = len(chunk.places)
        weights = chunk.weights
        if weight_column is not None:
            weights = read_weights(table.column(chunk, weight_column), notation, weights)
        X = schema.hstack(columns)
        yield Batch(
            info,
            values,
            ids={name: table.column(chunk, column).ids for name, column in id_columns.items()},
            row_numbers=n_rows + np.arange(1, size + 1) + table.n_empty_rows_before(chunk.places),
            labels=read_labels(chunk) if read_labels else no_labels(size),
            weights=weights,
            X=X,
            written=table.columns(chunk) if request.whole_rows else written,
            prices=prices,
            novelty=schema.novelty(values, columns, X),
        )
        n_rows += size

    if not n_rows and table.name != FRAME:
        raise InputError(f"{table.name} has no rows, only column names.")
    drift_notes = drift.warnings() if drift and monitor is None else []
    for note in table.notes[n_notes_given:] + notation.notes() + drift_notes:
        on_note(f"{table.name}: {note}")


def read_segments(schema: Schema, request: Request, column: str) -> list[str]:
    """Each row's segment by this column. The column is read ahead of the others, since quantiles need all rows."""
    table, _ = open_request(schema, request, column)
    index = NameIndex(table.names).find(str(column), table.name, f"for {keyword('by')}")
    chunks = (Chunk([chunk.cells[index]], chunk.places) for chunk in table.chunks)
    alone = replace(table, names=[table.names[index]], chunks=chunks)
    return segments(alone.column(alone.whole(), 0), notation_of(schema, alone, request.options))


def _with_features(
    batch: Batch, n_jobs: int | None, monitor: DriftMonitor | None, on_note: Callable[[str], None]
) -> Iterator[Batch]:
    """The one batch of a few plain dicts. Checks that could find nothing in so few rows are skipped."""
    schema = batch.schema
    columns = _encode(schema, batch.values, n_jobs, on_note)
    if len(batch) >= FEWEST_NUMBERS and schema.profile:
        _refuse_gross_changes(GrossChanges(schema.profile, ()), [columns], FRAME)
    drift = monitor
    if monitor is None and len(batch) >= FEWEST_ROWS:
        drift = schema.drift_monitor()
    if drift:
        drift.add(columns)
    X = schema.hstack(columns)
    yield replace(batch, X=X, novelty=schema.novelty(batch.values, columns, X))
    if drift and monitor is None:
        for note in drift.warnings():
            on_note(f"{FRAME}: {note}")


def _encode(schema: Schema, values: Values, n_jobs: int | None, on_note: Callable[[str], None]) -> list[EncodedColumn]:
    for note in schema.notes_on(values):
        on_note(note)
    return schema.encode_columns(values, n_jobs)


def _read_chunks(
    schema: Schema, request: Request, table: Table, feature_columns: dict[str, int], notation: Notation
) -> Iterator[tuple[Chunk, dict[str, Column], Values, RowPrices | None]]:
    """Each chunk, with its feature columns as they are written and as they are read, and with its prices."""
    roles = [schema.inputs[name].role for name in feature_columns]
    widths = [schema.inputs[name].width for name in feature_columns]
    price_columns = request.price_columns
    found = price_columns.find(table.names, table.name) if price_columns else {}

    def read_prices(chunk: Chunk, written: dict[str, Column], values: list[Any]) -> RowPrices | None:
        if price_columns is None:
            return None
        columns = {name: table.column(chunk, table.names.index(name)) for name in found.values()}
        features = zip(written.values(), roles, values, strict=True)
        parsed = {column.name: numbers for column, role, numbers in features if role == "number"}
        return price_columns.read(found, columns, notation, parsed)

    def read(chunk: Chunk) -> Iterator[tuple[Chunk, dict[str, Column], Values, RowPrices | None]]:
        written = {name: table.column(chunk, column) for name, column in feature_columns.items()}
        try:
            values = read_values(list(written.values()), roles, notation, widths, request.inline_images)
            prices = read_prices(chunk, written, values)
        except CellError as error:
            # A pipe's rows before a bad cell are answered, so that the output does not depend on how they arrived.
            before = np.flatnonzero(chunk.places < error.place)
            if isinstance(request.source, Pipe) and 0 < len(before) < len(chunk.places):
                yield from read(Chunk([take(cells, before) for cells in chunk.cells], chunk.places[before]))
            raise
        yield chunk, written, dict(zip(written, values, strict=True)), prices

    for chunk in table.chunks:
        yield from read(chunk)


# Refusing a table in which a column has changed grossly.


def _unless_changed(
    chunks: Iterator[_EncodedChunk], schema: Schema, request: Request, table_name: str
) -> Iterator[_EncodedChunk]:
    profile = schema.profile
    allowed = _allowed_columns(schema, request.options)
    if profile is None or EVERY_COLUMN in allowed:
        yield from chunks
        return
    if isinstance(request.source, Pipe):
        yield from _unless_changed_so_far(chunks, GrossChanges(profile, allowed), request.source)
        return

    recent = GrossChanges(profile, allowed)
    for chunk in chunks:
        if recent.n_rows >= _WINDOW_ROWS:
            recent = GrossChanges(profile, allowed)
        recent.add(chunk.columns)
        if recent.found:
            # One part of a sorted table may look changed, so the table is judged as a whole, once.
            _refuse_gross_changes(GrossChanges(profile, allowed), _read_again(schema, request), table_name)
            yield chunk
            yield from chunks
            return
        yield chunk


def _unless_changed_so_far(
    chunks: Iterator[_EncodedChunk], changes: GrossChanges, pipe: Pipe
) -> Iterator[_EncodedChunk]:
    """A pipe cannot be read again. While its rows look changed they are held back, for as long as more keep coming."""
    held: list[_EncodedChunk] = []
    for chunk in chunks:
        changes.add(chunk.columns)
        held.append(chunk)
        if not changes.found:
            yield from held
            held.clear()
        elif sum(len(each.chunk.places) for each in held) > _MOST_HELD_ROWS or not pipe.has_more():
            break
    if held:
        raise refusal(str(pipe), changes.found)


def _refuse_gross_changes(changes: GrossChanges, chunks: Iterable[list[EncodedColumn]], table_name: str) -> None:
    for columns in chunks:
        changes.add(columns)
    if changes.found:
        raise refusal(table_name, changes.found)


def _read_again(schema: Schema, request: Request) -> Iterator[list[EncodedColumn]]:
    """The whole table, but with no features from pretrained encoders, which are slow and are not judged."""
    table, _ = open_request(schema, request)
    notation = notation_of(schema, table, request.options)
    for _, _, values, _ in _read_chunks(schema, request, table, find_features(schema, table), notation):
        columns = []
        for encoder in schema.encoders:
            cells = values[encoder.name]
            features = None if isinstance(encoder, Pretrained) else encoder.encode(cells)
            columns.append(EncodedColumn(encoder, cells, features))
        yield columns


def _allowed_columns(schema: Schema, options: ReadOptions) -> set[str]:
    if not options.allow_change:
        return set()
    profiled = schema.profile.columns if schema.profile else ()
    names = [EVERY_COLUMN, *dict.fromkeys([*schema.columns, *profiled])]
    index = NameIndex(names)
    purpose = f"for {keyword('allow_change')}"
    return {names[index.find(name, "the model", purpose)] for name in options.allow_change}
