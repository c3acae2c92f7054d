"""CSV, TSV and their like, with the separator found by trying each."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

from labelcost.errors import InputError
from labelcost.io.files import PathLike
from labelcost.io.grid import SAMPLE_ROWS, Row, filled_rows, find_layout, grid_table
from labelcost.io.options import ReadOptions
from labelcost.io.records import records
from labelcost.io.streams import numbered_lines, unpacked_name
from labelcost.io.table import Table, check_column_count

_SAMPLE_CHARACTERS = 2**18


def open_delimited(path: PathLike, options: ReadOptions, expected: Sequence[str]) -> Table:
    name, notes = str(path), list[str]()
    lines = (pair for pair in numbered_lines(path, options.encoding, notes) if pair[0] > (options.skip_rows or 0))
    head = _head(lines)
    separator = options.separator
    if head and (hint := re.fullmatch(r'"?sep=(.)"?\W*', head[0][1], re.IGNORECASE)):  # Excel's own first line.
        separator, head = separator or hint[1], head[1:]
    if separator is None:
        # The first wins a tie. Commas come late because decimals and lists of tags hold them too.
        candidates = "\t;,|"
        if not options.header and unpacked_name(path).suffix.lower() != ".csv" and _is_prose(head):
            candidates = "\t|"
        separator = max(candidates, key=lambda each: _fitness(head, each, options, expected))
    table = grid_table(records(chain(head, lines), separator, name, notes), name, "line", options, expected, notes)
    table.separator = separator
    if len(table.names) == 1:  # A header too wide to be split looks like one column.
        check_column_count(max(map(table.names[0].count, "\t;,|")), name)
    return table


def _head(lines: Iterator[tuple[int, str]]) -> list[tuple[int, str]]:
    head: list[tuple[int, str]] = []
    size = 0
    for pair in lines:
        if head or pair[1].strip():
            head.append(pair)
            size += len(pair[1]) + 1
        if size > _SAMPLE_CHARACTERS * (1 if len(head) > 20 else 16) or len(head) > 5 * SAMPLE_ROWS:
            break
    return head


def _is_prose(head: list[tuple[int, str]]) -> bool:
    """Lines of plain text, in which a comma is punctuation."""
    text = "\n".join(line for _, line in head)
    return (
        text.count(",") + text.count(";") <= 2 * len(re.findall(r"[,;]\s", text))
        and re.search(r"[^\W\d] [^\W\d]", text) is not None
    )


def _fitness(
    head: list[tuple[int, str]], separator: str, options: ReadOptions, expected: Sequence[str]
) -> tuple[int, bool, float]:
    """Best is a header with the expected names, then several columns, then rows that all have the same length."""
    sample: list[Row] = []
    with suppress(InputError):  # The head may end inside a quoted cell.
        sample.extend(islice(filled_rows(records(iter(head), separator, "", []), options), SAMPLE_ROWS))
    if not sample:
        return -1, False, 0.0
    layout = find_layout(sample, options, expected)
    body = [cells for _, cells in sample[layout.start :]]
    share = sum(len(cells) >= layout.width and not any(cells[layout.width :]) for cells in body) / len(body)
    several = layout.width > 1 and (share > 0.8 or (options.header and not layout.start))
    return layout.hits, several, share * len(body) / len(sample)
