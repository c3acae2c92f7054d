"""Answers written block by block as CSV, JSON Lines or Parquet. A file appears whole or not at all."""

import json
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from labelcost.errors import InputError
from labelcost.evaluation.spreadsheet import csv_bytes
from labelcost.files import replacing
from labelcost.tagger.answers import Answers

_PROBABILITY = "p_"


def write_answers(blocks: Iterable[Answers], path: str | None, as_json: bool = False) -> int:
    """Write to `path`, or else to stdout, and return the number of rows."""
    write, n_rows = _writer(path, as_json), 0

    def counted() -> Iterator[Answers]:
        nonlocal n_rows
        for block in blocks:
            n_rows += len(block.labels)
            yield block

    if path is None:
        write(counted(), sys.stdout.buffer)
        sys.stdout.buffer.flush()
    else:
        with replacing(path) as file:
            write(counted(), file)
    return n_rows


def _writer(path: str | None, as_json: bool) -> Callable[[Iterable[Answers], BinaryIO], None]:
    suffix = Path(path or "").suffix.lower()
    if not suffix:
        return _write_json_lines if as_json else _write_csv
    writers: dict[str, Any] = {
        ".csv": _write_csv,
        ".tsv": partial(_write_csv, separator="\t"),
        ".jsonl": _write_json_lines,
        ".ndjson": _write_json_lines,
        ".parquet": _write_parquet,
    }
    if suffix not in writers:
        raise InputError(f"cannot write a {suffix} file. End the name in .csv, .tsv, .jsonl or .parquet.")
    if as_json and writers[suffix] is not _write_json_lines:
        raise InputError(f"--json writes JSON Lines, but {path} is a {suffix} file. Leave out --json, or use .jsonl.")
    return writers[suffix]


def _columns(block: Answers, label_set: Callable[[list[str]], Any] = list, flat: bool = True) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {"labels": list(map(label_set, block.labels))}
    if block.expected_cost is not None:
        columns["expected_cost"] = block.expected_cost
    if block.runner_up is not None and block.runner_up_extra_cost is not None:
        columns["runner_up"] = [None if names is None else label_set(names) for names in block.runner_up]
        columns["runner_up_extra_cost"] = block.runner_up_extra_cost
    if block.probabilities is not None:
        rounded = block.probabilities.astype(float).round(6)
        if flat:
            columns |= {_PROBABILITY + name: p for name, p in zip(block.label_names, rounded.T.tolist(), strict=True)}
        else:
            columns["probabilities"] = [dict(zip(block.label_names, p, strict=True)) for p in rounded.tolist()]
    ids: dict[str, list[Any]] = {}
    for name, values in (block.ids or {"row": block.row_numbers.tolist()}).items():
        while name in columns or name in ids:
            name = "input_" + name
        ids[name] = values
    return ids | columns


def _write_csv(blocks: Iterable[Answers], file: BinaryIO, separator: str = ",") -> None:
    for number, block in enumerate(blocks):
        # A bar within a name would be read back as two labels.
        barred = any("|" in name for name in block.label_names)
        columns = _columns(block, partial(json.dumps, ensure_ascii=False) if barred else "|".join)
        if number == 0:
            file.write(csv_bytes([columns], separator))
        file.write(csv_bytes(zip(*columns.values(), strict=True), separator))


def _write_json_lines(blocks: Iterable[Answers], file: BinaryIO) -> None:
    encode = json.JSONEncoder(ensure_ascii=False, default=str).encode
    for block in blocks:
        columns = _columns(block, flat=False)
        lines = (encode(dict(zip(columns, row, strict=True))) + "\n" for row in zip(*columns.values(), strict=True))
        file.write("".join(lines).encode(errors="replace"))


def _write_parquet(blocks: Iterable[Answers], file: BinaryIO) -> None:
    import polars as pl

    # polars cannot append to a Parquet file, but it can stream many small ones into one.
    with tempfile.TemporaryDirectory(prefix="labelcost-") as folder:
        parts, whole = [], Path(folder, "whole")
        try:
            for number, block in enumerate(blocks):
                columns = _columns(block)
                types: dict[str, Any] = dict.fromkeys(columns, pl.Float64)
                types |= dict.fromkeys(list(columns)[: len(block.ids) or 1], pl.String if block.ids else pl.Int64)
                types |= {"labels": pl.List(pl.String)} | ({"runner_up": pl.List(pl.String)} if block.runner_up else {})
                parts.append(Path(folder, str(number)))
                pl.DataFrame(columns, schema=types).write_parquet(parts[-1], compression="lz4")
            pl.scan_parquet(parts, glob=False).sink_parquet(whole)
        except pl.exceptions.PolarsError as error:  # This is how polars reports a full disk.
            raise OSError(None, f"cannot put the Parquet file together in {folder}: {error}") from error
        with whole.open("rb") as source:
            shutil.copyfileobj(source, file)
