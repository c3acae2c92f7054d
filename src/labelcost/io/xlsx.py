"""Excel workbooks, which openpyxl reads. calamine is quicker, but gives an error cell as an empty one."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple

from labelcost.core import limits
from labelcost.core.errors import InputError, import_extra, listing, suggestion
from labelcost.core.keywords import keyword
from labelcost.io.cells import UNCALCULATED, cell_text
from labelcost.io.files import PathLike
from labelcost.io.names import NameIndex
from labelcost.io.options import ReadOptions
from labelcost.io.streams import CHUNK_BYTES, byte_chunks, check_uncompressed_size
from labelcost.io.table import Table
from labelcost.io.table_detection import SAMPLE_ROWS, Row, detect_table, find_header, sample_rows
from labelcost.io.written_numbers import SheetNumber
from labelcost.io.xlsx_formulas import UncalculatedFormulas, asks_to_recalculate

_EXCEL_ROWS = 2**20
_LONGEST_FORMULA = 2**15
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]{1,3}\d{1,7}:[A-Z]{1,3}\d{1,7})"')
# How Excel writes a control character, such as a carriage return, and an underscore that would start such a code.
_ESCAPED = re.compile("_x00([01][0-9A-Fa-f]|5F)_")


class _Range(NamedTuple):
    """Columns and rows count from 1, and the last ones are included."""

    first_column: int
    first_row: int
    last_column: int
    last_row: int


class _SheetScore(NamedTuple):
    """How likely a sheet is to be the one that is meant. Scores are compared field by field."""

    n_expected_names: int
    is_visible: bool
    holds_table: bool


def open_xlsx(path: PathLike, options: ReadOptions, expected: Sequence[str], keep_empty_rows: bool) -> Table:
    raw = io.BytesIO(b"".join(byte_chunks(path)))
    _check_archive(raw, path)
    openpyxl = import_extra("openpyxl", "xlsx", f"Reading {path}")
    with _workbook_errors(path):
        sheets = openpyxl.load_workbook(raw, read_only=True, data_only=True, keep_links=False).worksheets
    if not sheets:  # openpyxl finds none in the strict variant of the format.
        raise InputError(f'{path} has no sheet that can be read. If it is "Strict Open XML", save it as a plain .xlsx.')
    if options.sheet is None:
        sheet = _likeliest_sheet(sheets, path, options, expected)
    else:
        sheet = _named_sheet(sheets, path, str(options.sheet))
    merged, uncalculated = _find_ranges(sheet, raw, path)
    rows = _mark_uncalculated(_read_rows(sheet, path), uncalculated)
    rows = _unmerge(rows, merged)
    notes: list[str] = []
    table = detect_table(rows, str(path), options, expected, notes, keep_empty_rows=keep_empty_rows)
    if len(sheets) > 1 and options.sheet is None:
        notes.append(f'The sheet "{sheet.title}" is read. To read another sheet, give {keyword("sheet")}.')
    if uncalculated:
        notes.append(
            f"Formulas that were never calculated are read as the error {UNCALCULATED}, which is an unknown value. "
            "To calculate them, open the workbook in Excel and save it again."
        )
    return table


def _check_archive(raw: io.BytesIO, path: PathLike) -> None:
    with _workbook_errors(path), zipfile.ZipFile(raw) as archive:
        size = sum(member.file_size for member in archive.infolist())
        members = archive.namelist()
    check_uncompressed_size(size, len(raw.getvalue()), path, "Save it as CSV.")
    if size > limits.MAX_WORKBOOK_BYTES:
        raise InputError(
            f"{path} unpacks to more than {limits.MAX_WORKBOOK_BYTES:,} bytes, which is the limit. Save it as CSV."
        )
    if "manifest.json" in members:
        raise InputError(f"{path} is a model file, not data. The model comes first: labelcost predict MODEL DATA.")
    if "xl/workbook.bin" in members:
        raise InputError(f"{path} is a binary workbook (.xlsb). Save it as .xlsx or as CSV.")
    if not any(member.startswith("xl/") for member in members):
        raise InputError(f"{path} is a zip archive, but not an Excel workbook. Unpack it, or save it as .xlsx or CSV.")


def _named_sheet(sheets: list[Any], path: PathLike, name: str) -> Any:
    """The sheet with this title, or else with this number."""
    titles = [sheet.title for sheet in sheets]
    index = NameIndex(titles).get(name)
    if index is not None:
        return sheets[index]
    if name.isdecimal() and 1 <= int(name) <= len(sheets):
        return sheets[int(name) - 1]
    raise InputError(f'{path} has no sheet "{name}".{suggestion(name, titles)}')


def _likeliest_sheet(sheets: list[Any], path: PathLike, options: ReadOptions, expected: Sequence[str]) -> Any:
    scores = {}
    for index, sheet in enumerate(sheets):
        if sample := sample_rows(_read_rows(sheet, path), options):
            header = find_header(sample, options, expected)
            holds_table = header.width > 1 and len(sample) > 1
            scores[index] = _SheetScore(header.n_expected, sheet.sheet_state == "visible", holds_table)
    if not scores:
        raise InputError(f"{path} has no rows: it is empty.")
    best_score = max(scores.values())
    best = [sheets[index] for index, score in scores.items() if score == best_score]
    if len(best) > 1:
        titles = listing(sheet.title for sheet in best)
        raise InputError(f"{path} has tables on the sheets {titles}. Give {keyword('sheet', 'NAME')}.")
    return best[0]


def _read_rows(sheet: Any, path: PathLike) -> Iterator[Row]:
    sheet.reset_dimensions()  # Some programs declare a wrong size, which would cut the table short.
    rows = enumerate(sheet.iter_rows(values_only=True), 1)
    while True:
        with _workbook_errors(path):
            block = list(islice(rows, SAMPLE_ROWS))
        if not block:
            return
        last_number, _ = block[-1]
        if last_number > _EXCEL_ROWS:
            raise InputError(
                f"{path} is damaged: a sheet has more than {_EXCEL_ROWS:,} rows, which Excel does not allow."
            )
        for number, values in block:
            cells = list(map(_text_of, values))
            yield number, cells if any(cells) else []


def _text_of(value: Any) -> str:
    text = cell_text(value)
    if type(value) is float and not value.is_integer():
        return SheetNumber(text)
    return _unescape(text) if "_x00" in text else text


def _unescape(cell: str) -> str:
    text = _ESCAPED.sub(lambda code: chr(int(code[1], 16)), cell)
    return re.sub(r"\r\n?", "\n", text).strip()


def _find_ranges(sheet: Any, workbook: io.BytesIO, path: PathLike) -> tuple[list[_Range], list[_Range]]:
    """The merged cells, and the formulas that were never calculated. openpyxl tells of neither when it streams."""
    from openpyxl.utils import range_boundaries

    def ranges(references: set[bytes]) -> list[_Range]:
        return [_Range(*range_boundaries(reference.decode())) for reference in references]

    merged: set[bytes] = set()
    overlap = b""  # An element may begin in one piece and end in the next.
    with _workbook_errors(path), sheet._get_source() as xml:
        uncalculated = UncalculatedFormulas(zero_may_stand_in=asks_to_recalculate(workbook))
        while piece := xml.read(CHUNK_BYTES):
            text = overlap + piece
            if b"mergeCell" in text:
                merged.update(_MERGED.findall(text))
            uncalculated.scan(text)
            overlap = piece[-_LONGEST_FORMULA:]
        return ranges(merged), ranges(uncalculated.references())


def _mark_uncalculated(rows: Iterator[Row], uncalculated: list[_Range]) -> Iterator[Row]:
    """An empty label cell may mean no, and a formula with no value must not pass for one."""
    waiting = sorted(uncalculated, key=lambda area: -area.first_row)
    active: list[_Range] = []
    for number, cells in rows:
        while waiting and waiting[-1].first_row <= number:
            active.append(waiting.pop())
        active = [area for area in active if area.last_row >= number]
        if cells:
            for area in active:
                _fill(cells, area.first_column, area.last_column, UNCALCULATED)
        yield number, cells


def _unmerge(rows: Iterator[Row], merged: list[_Range]) -> Iterator[Row]:
    """Put a merged cell's value in every cell that it covers. Titles, headers and footnotes do not spread sideways."""
    waiting = sorted(merged, key=lambda area: -area.first_row)
    active: list[tuple[_Range, str]] = []
    is_below_header = False
    for number, cells in rows:
        is_in_table = sum(map(bool, cells)) > 1
        while waiting and waiting[-1].first_row <= number:
            area = waiting.pop()
            if not (is_in_table and is_below_header):
                area = area._replace(last_column=area.first_column)
            if 0 < area.first_column <= len(cells):
                active.append((area, cells[area.first_column - 1]))
        active = [(area, value) for area, value in active if area.last_row >= number]
        if cells:
            for area, value in active:
                _fill(cells, area.first_column, area.last_column, value)
        is_below_header |= is_in_table
        yield number, cells


def _fill(cells: list[str], first_column: int, last_column: int, value: str) -> None:
    cells += [""] * (last_column - len(cells))
    cells[first_column - 1 : last_column] = [value] * (last_column - first_column + 1)


@contextmanager
def _workbook_errors(path: PathLike) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # About styles and extensions, never about cells.
            yield
    except MemoryError:
        raise
    except Exception as error:  # openpyxl has no error of its own for a damaged file.
        raise InputError(f"cannot read {path}: the workbook is damaged or cut short ({error}).") from None
