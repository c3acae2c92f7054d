"""fastText's lines of text, in which a word that starts with `__label__` is a label."""

import re

from labelcost.io.files import PathLike
from labelcost.io.options import ReadOptions
from labelcost.io.streams import numbered_lines
from labelcost.io.table import Table, row_chunks

COLUMNS = ("text", "labels")
LABEL = re.compile(r"(?<!\S)__label__(\S+?),?(?:\s+,)?(?:\s+|$)")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")  # What grep leaves round the words that it found.


def open_fasttext(path: PathLike, options: ReadOptions) -> Table:
    notes: list[str] = []
    lines = ((number, _COLOUR.sub("", line)) for number, line in numbered_lines(path, options.encoding, notes))
    rows = (
        (number, [LABEL.sub("", line), LABEL.findall(line)])
        for number, line in lines
        if line.strip() and number > (options.skip_rows or 0)
    )
    return Table(str(path), list(COLUMNS), row_chunks(rows, 2), "line", notes=notes, labels=COLUMNS[1:])
