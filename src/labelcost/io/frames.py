"""pandas and polars frames, and Parquet files, which polars reads."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from labelcost import limits
from labelcost.errors import InputError
from labelcost.io.cells import NAN, NULL, Cells, cell_text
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

    return Table(FRAME, checked_names([str(name) for name in frame.columns], FRAME), chunks())


def open_polars(frame: Any) -> Table:
    frame = frame.collect() if hasattr(frame, "collect") else frame
    return Table(FRAME, checked_names(frame.columns, FRAME), _polars_chunks(frame, 0))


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
        size = chunk_rows(len(names)) * _CHUNKS_PER_READ
        for start in range(0, n_rows, size):
            with _parquet_errors(path):
                part = lazy.slice(start, size).collect()
            yield from _polars_chunks(part, start)

    with _parquet_errors(path):
        lazy = scan()
        names = lazy.collect_schema().names()
        n_rows = lazy.select(polars.len()).collect().item()
    if n_rows > limits.MAX_DECLARED_ROWS:
        raise InputError(f"{path} declares {n_rows:,} rows; the limit is {limits.MAX_DECLARED_ROWS:,}.")
    return Table(str(path), checked_names(names, str(path)), chunks())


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
    if series.dtype.is_float() and series.null_count() < len(series):
        return series.to_numpy().astype(np.float64)
    if series.dtype.is_integer() and not series.null_count():
        return list(map(str, series.to_list()))
    inner = getattr(series.dtype, "inner", None)
    if inner is not None and inner.is_float() and not series.null_count():
        return _stacked(list(series.to_numpy()))
    return [cell_text(value) for value in series.to_list()]


def _pandas_cells(series: Any) -> Cells:
    if series.dtype.kind == "f":
        return series.to_numpy(dtype=np.float64, na_value=np.nan)
    values, absent = series.tolist(), series.isna().tolist()
    if series.dtype.kind in "iu" and not any(absent):
        return list(map(str, values))
    first = values[0]
    if isinstance(first, list | np.ndarray) and len(first) and isinstance(first[0], float | np.floating):
        with suppress(TypeError):
            return _stacked(values) if not any(absent) else [cell_text(value) for value in values]
    return [
        (NULL if value is None else NAN) if gone else cell_text(value)
        for value, gone in zip(values, absent, strict=True)
    ]


def _stacked(lists: list[Any]) -> Cells:
    with suppress(ValueError):
        if (stacked := np.array(lists, dtype=np.float64)).ndim == 2 and stacked.shape[1]:
            return stacked
    return [cell_text(each) for each in lists]
