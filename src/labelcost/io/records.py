"""Lines of delimited text to rows of cells.

The csv module is not used: its limit on a cell's size is process-wide, and it cannot say where a quote was opened.
"""

import re
from collections import deque
from collections.abc import Iterator

from labelcost import limits
from labelcost.errors import InputError
from labelcost.io.grid import EMPTY_CELL, Row
from labelcost.io.table import check_column_count

_UP_TO_QUOTE = re.compile(r'(?:[^"]++|"")*+')
_BACKSLASHED = re.compile(r'(?:[^"\\]++|\\.)*+')


class Records:
    def __init__(self, lines: Iterator[tuple[int, str]], separator: str, name: str) -> None:
        self._lines = lines
        self._put_back: deque[tuple[int, str]] = deque()
        self._separator = separator
        self._name = name
        padding = "" if separator == " " else " *+"
        self._opening = re.compile(f'{padding}"')
        self._closing = re.compile(rf'"{padding}(?={re.escape(separator)}|\Z)')

    def __iter__(self) -> Iterator[Row]:
        while pair := self._next_line():
            number, line = pair
            if len(line) > limits.MAX_COLUMNS and '"' not in line:
                check_column_count(line.count(self._separator) + 1, f"{self._name}, line {number}")
            cells = self._quoted_row(number, line) if '"' in line else line.split(self._separator)
            yield number, EMPTY_CELL if line == '""' else list(map(str.strip, cells))

    def _next_line(self) -> tuple[int, str] | None:
        return self._put_back.popleft() if self._put_back else next(self._lines, None)

    def _quoted_row(self, number: int, line: str) -> list[str]:
        cells: list[str] = []
        at = 0
        while at <= len(line):
            opening = self._opening.match(line, at)
            if opening and (quoted := self._quoted_cell(number, line, opening.end())):
                cell, line, end = quoted
            else:
                end = line.find(self._separator, at)
                end = len(line) if end < 0 else end
                cell = line[at:end]
            cells.append(cell)
            at = end + 1
            if len(cells) > limits.MAX_COLUMNS:
                check_column_count(len(cells), f"{self._name}, line {number}")
        return cells

    def _quoted_cell(self, number: int, line: str, at: int) -> tuple[str, str, int] | None:
        """The cell, the line on which it ends, and where. None if the quote is just text, as in `"No" he said`."""
        end = _end(_UP_TO_QUOTE, line, at)
        if closing := self._closing.match(line, end):
            return line[at:end].replace('""', '"'), line, closing.end()
        is_open = end == len(line)
        if is_open and (quoted := self._across_lines(line[at:])):
            return quoted
        escaped = _end(_BACKSLASHED, line, at)
        if closing := self._closing.match(line, escaped):
            return re.sub(r'\\(["\\])', r"\1", line[at:escaped]), line, closing.end()
        # Many programs write tab-separated text with no quoting at all.
        if is_open and self._separator != "\t":
            raise InputError(
                f'{self._name}, line {number}: a quote (") is opened and never closed. Close it, or write it twice '
                'inside a quoted cell: "a ""quoted"" word".'
            )
        return None

    def _across_lines(self, first: str) -> tuple[str, str, int] | None:
        taken: list[tuple[int, str]] = []
        size = len(first)
        # Each line that is held costs memory of its own, however short it is.
        while size <= limits.MAX_LINE_BYTES and len(taken) < limits.MAX_CELL_LINES and (pair := self._next_line()):
            taken.append(pair)
            line = pair[1]
            size += len(line)
            end = _end(_UP_TO_QUOTE, line, 0)
            if closing := self._closing.match(line, end):
                cell = "\n".join([first, *(text for _, text in taken[:-1]), line[:end]])
                return cell.replace('""', '"'), line, closing.end()
            if end < len(line):
                break
        self._put_back.extendleft(reversed(taken))
        return None


def _end(pattern: re.Pattern[str], line: str, at: int) -> int:
    match = pattern.match(line, at)
    return match.end() if match else at
