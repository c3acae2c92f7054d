"""A cell of tags, however it is written: `a|b`, `a, b`, `a;b`, `['a', 'b']` or `["a"]`."""

import json
import re
from collections.abc import Callable, Iterable

from labelcost.io.cells import cell_text

# From the least to the most likely to be part of a name.
SEPARATORS = "|\n\t;,"
_BRACKETS = {"[": "]", "{": "}", "(": ")"}
_QUOTED = r"""u?'(?:[^'\\]|\\.)*+'|u?"(?:[^"\\]|\\.)*+"|“[^”]*+”|‘[^’]*+’"""
_ITEM = re.compile(rf"""\s*+(?:({_QUOTED})\s*+[,;]?|([^,;'"\[\]{{}}][^,;\[\]{{}}]*+)(?:[,;]|\Z))""", re.DOTALL)
_QUOTED_LIST = re.compile(rf"(?:\s*+(?:{_QUOTED})\s*+[,;|]?)++", re.DOTALL)


def listed_tags(cell: str) -> list[str] | None:
    """The items of a cell that is written as a list, or else None. Raises ValueError for a broken list."""
    if cell == "set()":
        return []
    closing = _BRACKETS.get(cell[:1])
    if closing is None:
        return _items(cell) if cell[:1] in "'\"" and _QUOTED_LIST.fullmatch(cell) and "|" not in cell else None
    inner = cell[1:-1].strip()
    looks_quoted = inner[:1] in ("'", '"')
    if not cell.endswith(closing) or (closing in inner and not looks_quoted and inner[:1] not in "[{"):
        if looks_quoted or closing not in cell:
            raise ValueError("is a list that is never closed")
        return None  # Such as `[urgent] billing`.
    if closing == ")" and inner and not looks_quoted and "," not in inner:
        return None  # Such as `(none)`.
    try:
        values = json.loads(cell)
    except (ValueError, RecursionError):
        return _items(inner)
    if any(isinstance(value, list | dict) for value in values) or (values and isinstance(values, dict)):
        raise ValueError("is not a plain list of tags")
    return [tag for value in values if (tag := cell_text(value))]


def split_tags(cell: str, separators: Iterable[str], is_whole: Callable[[str], bool] = lambda _: False) -> list[str]:
    """The tags of a cell. Text for which `is_whole` holds is one tag, whatever it contains."""
    listed = listed_tags(cell)
    if listed is not None:
        return listed
    tags = [cell]
    for separator in separators:
        tags = [part.strip() for tag in tags for part in ([tag] if is_whole(tag) else _split(tag, separator))]
    return [tag for tag in tags if tag]


def find_separators(cells: Iterable[str], key: Callable[[str], str]) -> str:
    """The first separator that occurs, and any later one that is seen to join tags which also stand alone."""
    tags, found = set(cells), ""
    for separator in SEPARATORS:
        joined = [parts for tag in tags if len(parts := _split(tag, separator)) > 1]
        alone = {key(tag) for tag in tags if separator not in tag}
        if joined and (not found or any(all(key(part) in alone for part in parts) for parts in joined)):
            found += separator
            tags = {part.strip() for tag in tags for part in _split(tag, separator)}
    return found


def _split(text: str, separator: str) -> list[str]:
    if separator == " ":
        return text.split()
    if separator == "," and "(" in text:  # `fees (card, bank)` is one tag.
        return re.split(r",(?![^(),]*+(?:,[^(),]*+){0,8}\))", text)
    return text.split(separator)


def _items(text: str) -> list[str]:
    items, at, text = [], 0, text.rstrip()
    while at < len(text):
        match = _ITEM.match(text, at)
        if match is None:
            raise ValueError("is not a well-formed list of tags")
        quoted, bare = match.groups()
        items.append(re.sub(r"\\(.)", r"\1", quoted.removeprefix("u")[1:-1]) if quoted else bare)
        at = match.end()
    if len(items) == 1 and re.fullmatch(r"[\d\s]+", text):  # numpy prints `[1 4 7]`.
        return text.split()
    return [tag for item in items if (tag := item.strip())]
