"""Finding the table in a grid of cells: under any title, and without blank rows, repeated headers and totals."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, islice, pairwise
from typing import TypeAlias

from labelcost.errors import InputError, listing
from labelcost.io.margins import FIGURE, count_subheaders, count_totals, may_be_total
from labelcost.io.names import loose
from labelcost.io.options import ReadOptions
from labelcost.io.table import Chunk, Table, check_column_count, checked_names, numbered, row_chunks

Row: TypeAlias = tuple[int, list[str]]

SAMPLE_ROWS = 200
# A line that is just "" is how a table of one column writes an empty cell. It is a row; a blank line is not.
EMPTY_CELL = [""]
MOST_TITLE_ROWS = 30
_MOST_TOTAL_ROWS = 3


@dataclass(frozen=True)
class Layout:
    start: int  # Which row of the sample is the header, or else the first of the data.
    width: int
    hits: int  # How many of the expected names the header holds.


def find_layout(sample: Sequence[Row], options: ReadOptions, expected: Sequence[str]) -> Layout:
    """`sample` is the first rows that are not blank, and `expected` the names of any columns known to exist."""
    if not options.header:
        lengths = [len(cells) for _, cells in sample]
        return Layout(0, max(max(set(lengths), key=lengths.count), _usual_extent(sample)), 0)
    top = sample[: MOST_TITLE_ROWS if options.skip_rows is None else 1]
    wanted = set(map(loose, expected))
    hits = [len(wanted.intersection(map(loose, set(cells)))) if wanted else 0 for _, cells in top]
    width = _usual_extent(sample)
    candidates = [index for index, count in enumerate(hits) if count == max(hits)]
    start = next((index for index in candidates if not _is_title(sample, index, width)), candidates[0])
    header = sample[start][1]
    return Layout(start, max(_extent(header), min(len(header), width)), max(hits))


def grid_table(
    rows: Iterator[Row],
    name: str,
    unit: str,
    options: ReadOptions,
    expected: Sequence[str],
    notes: list[str],
    n_sampled: int = SAMPLE_ROWS,
    chunks: Callable[[Iterator[Row], int], Iterator[Chunk]] = row_chunks,
) -> Table:
    """It reads `n_sampled` rows to find the layout, and after those no further ahead than it must."""
    rows = filled_rows(rows, options)
    sample = list(islice(rows, n_sampled))
    if not sample:
        raise InputError(f"{name} has no rows{' after --skip-rows' if options.skip_rows else ': it is empty'}.")
    layout = find_layout(sample, options, expected)
    place, header = sample[layout.start]
    check_column_count(layout.width, name)
    table = Table(
        name, numbered(layout.width), iter(()), unit, notes=notes, starts_unnamed=options.header and not header[0]
    )
    if layout.start:
        notes.append(f"The header is taken from {unit} {place}; what stands above it is skipped (--skip-rows).")
    body, header = sample[layout.start + options.header :], header[: layout.width]
    if options.header and (count := count_subheaders([cells for _, cells in body], options.skip_rows is None)):
        places = " and ".join(f"{unit} {number}" for number, _ in body[:count])
        notes.append(
            f"What stands in {places} describes the columns, and is skipped (--skip-rows {place - 1} keeps it)."
        )
        body = body[count:]
    rows = _data_rows(chain(body, rows), table, layout.width, header if options.header else None)
    if options.header:
        runs = _runs(header, body, expected)
        table.names = checked_names([header[run.start] for run in runs], f"{name}, {unit} {place}")
        if repeated := [header[run.start] for run in runs if run.stop - run.start > 1]:
            notes.append(f"Columns with the same name are read as one: {listing(repeated)}.")
            rows = ((number, ["\n".join(filter(None, cells[run])) for run in runs]) for number, cells in rows)
    table.chunks = chunks(rows, len(table.names))
    return table


def filled_rows(rows: Iterator[Row], options: ReadOptions) -> Iterator[Row]:
    skipped = options.skip_rows or 0
    return (row for row in rows if row[0] > skipped and (any(row[1]) or row[1] is EMPTY_CELL))


def _runs(header: list[str], body: list[Row], expected: Sequence[str]) -> list[slice]:
    """The columns. Jira writes a list as neighbouring columns of one name, filled from the left."""
    runs: list[slice] = []
    for name, group in groupby(range(len(header)), header.__getitem__):
        places = list(group)
        run = slice(places[0], places[-1] + 1)
        if name and 1 < len(places) < len(header):
            filled = [list(map(bool, cells[run])) for _, cells in body]
            from_left = all(a >= b for row in filled for a, b in pairwise(row))
            are_figures = all(FIGURE.fullmatch(cell) for _, cells in body for cell in cells[run])
            if (from_left and not are_figures) or loose(name) in map(loose, expected):
                runs.append(run)
                continue
        runs += [slice(place, place + 1) for place in places]
    return runs


def _data_rows(rows: Iterator[Row], table: Table, width: int, header: list[str] | None) -> Iterator[Row]:
    held: deque[Row] = deque()
    for place, cells in rows:
        if cells is EMPTY_CELL and width > 1:
            continue
        if len(cells) != width:
            cells = _fitted(place, cells, table, width)
        if width > 1 and cells == header:
            continue
        held.append((place, cells))
        most_held = _MOST_TOTAL_ROWS if width > 1 and may_be_total(cells) else 0
        while len(held) > most_held:
            yield held.popleft()
    for _ in range(count_totals([cells for _, cells in held]) if width > 1 else 0):
        table.notes.append(f"The totals in {table.unit} {held.pop()[0]} are skipped.")
    yield from held


def _fitted(place: int, cells: list[str], table: Table, width: int) -> list[str]:
    # Some programs leave out a row's empty last cell. A row that lacks more is damaged, or is no row of the table.
    if _extent(cells) > width or (table.unit == "line" and len(cells) < max(width - 1, min(width, 2))):
        advice = "Put quotes round text that holds the separator, remove lines that are not rows, or give --separator"
        raise InputError(
            f"{table.name}, {table.unit} {place}: the table has {width} columns, but this row has "
            f"{_extent(cells) if len(cells) > width else len(cells)}. "
            f"{advice if table.unit == 'line' else 'Name every column'}. "
            "If the header was not found, give --skip-rows N or --no-header."
        )
    note = "Some rows lack their last cell, which is read as empty."
    if len(cells) < width and table.unit == "line" and not any(each.startswith(note) for each in table.notes):
        table.notes.append(f"{note} The first is line {place}.")
    return cells[:width] + [""] * (width - len(cells))


def _is_title(sample: Sequence[Row], index: int, width: int) -> bool:
    place, cells = sample[index]
    filled = sum(map(bool, cells))
    stands_apart = index + 1 < len(sample) and sample[index + 1][0] > place + 1
    return filled < width / 2 or (_extent(cells) < width and (filled <= width / 2 or stands_apart))


def _usual_extent(sample: Sequence[Row]) -> int:
    return sorted(_extent(cells) for _, cells in sample)[len(sample) * 3 // 4]


def _extent(cells: list[str]) -> int:
    """The length without the empty cells at the end."""
    return next((len(cells) - index for index, cell in enumerate(reversed(cells)) if cell), 0)
