"""The picked rows as a frame, or as a file for a person to fill in."""

import json
import os
import re
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from labelcost.columns.picked import CHOSEN, PICKED, RANDOM, ROW, SUGGESTED, has_labels
from labelcost.core.arrays import Array
from labelcost.core.errors import InputError, import_extra
from labelcost.io.cells import Ids, cell_text, id_text
from labelcost.io.files import csv_bytes, is_stream, replacing
from labelcost.io.input_files import InputFiles
from labelcost.io.names import column_key
from labelcost.io.options import ReadOptions
from labelcost.io.sources import open_table
from labelcost.picking.pool import Pool

if TYPE_CHECKING:
    import polars as pl

_SUFFIXES = ("", ".csv", ".tsv", ".xlsx")
# Excel's limits. It counts the characters of a cell in UTF-16, where an emoji takes two.
_LONGEST_CELL = 32_767
_MOST_ROWS = 2**20
_MOST_COLUMNS = 2**14
_WIDEST_COLUMN = 80
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_LIKE_AN_ESCAPE = re.compile("_(?=x[0-9A-Fa-f]{4}_)")  # Excel would read Due_x0020_Date as "Due Date".


@dataclass(frozen=True, eq=False)
class PickedRows:
    pool: Pool
    is_random: Array

    def frame(self) -> "pl.DataFrame":
        import polars as pl

        columns = {name: cells.series() for name, cells in self._own_columns(os.curdir).items()}
        columns |= {name: pl.Series([None] * len(self.pool), dtype=pl.String) for name in self.pool.label_columns}
        columns[SUGGESTED] = pl.Series(self._suggestions(), dtype=pl.List(pl.String))
        return pl.DataFrame(columns | {PICKED: self._how_picked()})

    def write(self, path: str | None, inputs: InputFiles) -> None:
        """To `path`, or else as CSV to stdout."""
        if path is None:
            sys.stdout.buffer.write(csv_bytes(self._lines(os.curdir), self._separator))
            sys.stdout.buffer.flush()
            return
        _refuse_to_lose_labels(path, self.pool.label_columns)
        lines = self._lines(os.path.dirname(path) or os.curdir)
        suffix = Path(path).suffix.lower()
        with replacing(path, inputs) as file:
            if suffix == ".xlsx":
                _write_workbook(lines, file)
            else:
                file.write(csv_bytes(lines, "\t" if suffix == ".tsv" else self._separator))

    @property
    def _separator(self) -> str:
        """Decimal commas are recognised beside semicolons, also by the spreadsheets of the countries that use them."""
        return ";" if self.pool.batch.schema.decimal == "," else ","

    def _own_columns(self, folder: str) -> dict[str, Ids]:
        """The table's columns, but for its labels. The paths of images count from the `folder`."""
        batch = self.pool.batch
        schema = batch.schema
        kept = {
            name: column
            for name, column in batch.written.items()
            if name not in self.pool.label_columns and column_key(name) not in (SUGGESTED, PICKED)
        }
        columns = {name: column.ids for name, column in kept.items()}
        images = {column_key(name): name for name, encoder in schema.inputs.items() if encoder.role == "image"}
        for name in (name for name in kept if column_key(name) in images):
            paths = batch.values[images[column_key(name)]]
            columns[name] = Ids([path and os.path.relpath(path, folder) for path in paths])
        if not set(map(column_key, kept)) & {ROW, *map(column_key, schema.ids)}:
            columns = {ROW: Ids(batch.row_numbers.tolist())} | columns
        return columns

    def _suggestions(self) -> list[list[str] | None]:
        suggested = self.pool.suggested
        if suggested is None:
            return [None] * len(self.pool)
        names = self.pool.batch.schema.labels.names
        return [[names[label] for label in sorted(row.indices)] for row in suggested]

    def _how_picked(self) -> list[str]:
        return [RANDOM if is_random else CHOSEN for is_random in self.is_random]

    def _lines(self, folder: str) -> list[list[str]]:
        """The header, and then the rows, with every cell as text."""
        ids = set(map(column_key, self.pool.batch.schema.ids))
        columns = {
            name: cells.texts() if column_key(name) in ids else list(map(_text, cells))
            for name, cells in self._own_columns(folder).items()
        }
        columns |= {name: [""] * len(self.pool) for name in self.pool.label_columns}
        columns |= {SUGGESTED: list(map(_tag_cell, self._suggestions())), PICKED: self._how_picked()}
        return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def check_suffix(path: str | None) -> None:
    suffix = Path(path or "").suffix.lower()
    if suffix not in _SUFFIXES:
        raise InputError(f"pick cannot write a {suffix} file. End the name in .csv, .tsv or .xlsx.")
    if suffix == ".xlsx":
        import_extra("openpyxl", "xlsx", "Writing a workbook")


def _text(cell: Any) -> str:
    if isinstance(cell, dict):
        return json.dumps(cell, ensure_ascii=False, default=id_text)
    return cell_text(cell) if isinstance(cell, float) else id_text(cell)


def _tag_cell(tags: list[str] | None) -> str:
    """It can be copied into the column of tags. So no tags are `[]`, since a blank there has not been labelled."""
    if tags is None:
        return ""
    return "|".join(tags) if tags and not any("|" in tag for tag in tags) else json.dumps(tags, ensure_ascii=False)


def _refuse_to_lose_labels(path: str, label_columns: tuple[str, ...]) -> None:
    """The second batch is easily given the name of the first, into which somebody has put hours of work."""
    n_labelled = 0
    if os.path.isfile(path) and not is_stream(Path(path)):
        with suppress(InputError):
            table = open_table(path, ReadOptions())
            chunk = table.whole()
            keys = set(map(column_key, label_columns))
            columns = [column for name, column in table.columns(chunk).items() if column_key(name) in keys]
            n_labelled = int(has_labels(columns, len(chunk.places)).sum())
    if n_labelled:
        raise InputError(
            f"{path} has labels in {n_labelled:,} of its rows, so it will not be overwritten. Name another file."
        )


def _write_workbook(lines: list[list[str]], file: BinaryIO) -> None:
    """Every cell is text, so that a spreadsheet neither runs it nor turns what is typed there into a number."""
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font

    if len(lines) > _MOST_ROWS or len(lines[0]) > _MOST_COLUMNS:
        raise InputError(
            f"the table has {len(lines):,} rows and {len(lines[0]):,} columns, and a workbook holds at most "
            f"{_MOST_ROWS:,} rows and {_MOST_COLUMNS:,} columns. Write a .csv file."
        )
    book = Workbook()
    sheet = book.active
    sheet.freeze_panes = "A2"
    wrapped = Alignment(wrap_text=True, vertical="top")
    for column, cells in enumerate(zip(*lines, strict=True), 1):
        texts = [_LIKE_AN_ESCAPE.sub("_x005F_", _CONTROL_CHARACTERS.sub(" ", text)) for text in cells]
        longest = max(len(text.encode("utf-16-le")) // 2 for text in texts)
        if longest > _LONGEST_CELL:
            raise InputError(
                f'a cell of "{cells[0]}" has {longest:,} characters, and a workbook holds at most {_LONGEST_CELL:,}. '
                "Write a .csv file."
            )
        for row, text in enumerate(texts, 1):
            cell = sheet.cell(row, column)
            if text:
                cell.value = text
                cell.data_type = "s"
            cell.number_format = "@"
            cell.alignment = wrapped
        header = sheet.cell(1, column)
        header.font = Font(bold=True)
        width = longest + 2 if any(texts[1:]) else _WIDEST_COLUMN // 3
        sheet.column_dimensions[header.column_letter].width = min(width, _WIDEST_COLUMN)
    book.save(file)
