"""Rows at the top and foot of a table that are no data: units, a survey's questions, totals."""

import re
from collections.abc import Sequence

from labelcost.io.cells import MISSING

TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|(?P<mean>mean|average)):?", re.IGNORECASE)
FIGURE = re.compile(r"[-+(−]?[$€£]?\s?[.,]?\d[-+\d.,:/'\s%$€£)eETZ]*")
_UNIT = re.compile(
    r"[\[(]\D.*[\])]|[%$€£]|°.?|(?:[kmcdnµμugM]?(?:[mglswvjb]|hz|pa|wh|mol|bar)|min|sec|h|(?:hour|day|year|yr|lb)s?|"
    r"eur|usd|gbp|ft|in|oz|rpm|ppm|mph|mmhg|nm|k|deg ?[cf]?|percent|pcs|count|[dmy]{2,4}(?:[-./][dmy]{2,4}){2})"
    r"\^?[²³23]?(?:/\S{1,5})?",
    re.IGNORECASE,
)
_NO_UNIT = {"", "-", "–"}  # How a row of units says that there is none.
_QUALTRICS = '{"ImportId"'


def count_subheaders(body: Sequence[list[str]], by_looks: bool) -> int:
    """How many of the first rows under the header describe the columns."""
    for index, cells in enumerate(body[:2]):
        if cells[0].startswith(_QUALTRICS):
            return index + 1
    if not by_looks or len(body) < 2 or len(body[0]) < 2:
        return 0
    if may_be_units(body[0]):
        return 1
    above = [cell for index, cell in enumerate(body[0]) if _holds_figures(body[1:], index)]
    words = [cell for cell in above if cell.casefold() not in MISSING]
    if not words or any(map(FIGURE.fullmatch, words)):
        return 0
    are_questions = all(body[0]) and words == above and (len(set(words)) > 1 or len(words[0].split()) > 3)
    return int(are_questions or all(map(_UNIT.fullmatch, words)))


def may_be_units(cells: list[str]) -> bool:
    return len(cells) > 1 and set(cells) <= _NO_UNIT


def may_be_total(cells: list[str]) -> bool:
    return _total_word(cells) is not None


def count_totals(last_rows: Sequence[list[str]]) -> int:
    """How many of them are totals: such a word, figures and gaps. "Average" alone may be a grade."""
    words = []
    for cells in reversed(last_rows):
        word = _total_word(cells)
        if not word or any(any(map(str.isalpha, cell)) for cell in cells if cell != word[0]):
            break
        words.append(word)
    return 0 if all(word["mean"] for word in words) else len(words)


def _total_word(cells: list[str]) -> re.Match[str] | None:
    """The first filled cell of a row with a gap, if it is such as "Total"."""
    return TOTAL.fullmatch(next(filter(None, cells), "")) if "" in cells else None


def _holds_figures(rows: Sequence[list[str]], index: int) -> bool:
    cells = [row[index] for row in rows[:30] if index < len(row) and row[index].casefold() not in MISSING]
    return len(cells) > 2 and all(map(FIGURE.fullmatch, cells))
