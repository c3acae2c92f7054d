"""pandas and polars frames, and Parquet files, which polars reads."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import compress
from typing import Any

import numpy as np

from labelcost import limits
from labelcost.errors import InputError
from labelcost.io.cells import Cells
from labelcost.io.files import PathLike
from labelcost.io.streams import byte_chunks
from labelcost.io.table import FRAME, Chunk, Table, checked_names, chunk_rows

_CHUNKS_PER_READ = 8


def open_pandas(frame: Any) -> Table:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)

    def chunks() -> Iterator[Chunk]:
        size = chunk_rows(frame.shape[1])
        for start in range(0, len(frame), size):
            part = frame.iloc[start : start + size]
            yield Chunk([_pandas_cells(series) for _, series in part.items()], np.arange(len(part)) + start + 1)

    categorical = [dtype.name == "category" for dtype in frame.dtypes]
    return _table(FRAME, [str(name) for name in frame.columns], categorical, chunks())


def open_polars(frame: Any) -> Table:
    frame = frame.collect() if hasattr(frame, "collect") else frame
    return _polars_table(FRAME, frame.schema, _polars_chunks(frame, 0))


def open_parquet(path: PathLike) -> Table:
    import polars

    with open(path, "rb") as file:
        is_packed = file.read(4) != b"PAR1"
    source = b"".join(byte_chunks(path)) if is_packed else None

    def scan() -> Any:
        # An open file, because polars takes some names for patterns or addresses.
        with io.BytesIO(source) if source else open(path, "rb") as file:
            return polars.scan_parquet(file)

    def chunks() -> Iterator[Chunk]:
        size = chunk_rows(len(schema)) * _CHUNKS_PER_READ
        for start in range(0, n_rows, size):
            with _parquet_errors(path):
                part = lazy.slice(start, size).collect()
            yield from _polars_chunks(part, start)

    with _parquet_errors(path):
        lazy = scan()
        schema = lazy.collect_schema()
        n_rows = lazy.select(polars.len()).collect().item()
    if n_rows > limits.MAX_DECLARED_ROWS:
        raise InputError(f"{path} declares {n_rows:,} rows; the limit is {limits.MAX_DECLARED_ROWS:,}.")
    return _polars_table(str(path), schema, chunks())


def _polars_table(name: str, schema: Any, chunks: Iterator[Chunk]) -> Table:
    categorical = [dtype.base_type().__name__ in ("Categorical", "Enum") for dtype in schema.values()]
    return _table(name, list(schema), categorical, chunks)


def _table(name: str, names: list[str], categorical: list[bool], chunks: Iterator[Chunk]) -> Table:
    names = checked_names(names, name)
    return Table(name, names, chunks, categoricals=frozenset(compress(names, categorical)))


@contextmanager
def _parquet_errors(path: PathLike) -> Iterator[None]:
    from polars.exceptions import PanicException, PolarsError

    try:
        yield
    except (PolarsError, PanicException, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"cannot read {path}: the Parquet file is damaged or cut short ({reason}).") from None


def _polars_chunks(frame: Any, rows_before: int) -> Iterator[Chunk]:
    size = chunk_rows(frame.width)
    for start in range(0, frame.height, size):
        part = frame.slice(start, size)
        yield Chunk([_polars_cells(each) for each in part], np.arange(part.height) + rows_before + start + 1)


def _polars_cells(series: Any) -> Cells:
    if (series.dtype.is_float() or series.dtype.is_integer()) and not series.null_count():
        return series.to_numpy()
    inner = getattr(series.dtype, "inner", None)
    return list(series.to_numpy()) if inner is not None and inner.is_float() else series.to_list()


def _pandas_cells(series: Any) -> Cells:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf":
        return series.to_numpy()
    # NA and NaT become NaN, but a null stays one: among tags they mean different things.
    pairs = zip(series.tolist(), series.isna().tolist(), strict=True)
    return [np.nan if gone and value is not None else value for value, gone in pairs]
