"""Tags that are joined into one text: `a|b`, `a, b`, `a;b` or `a#b`."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from itertools import pairwise

# From the least to the most likely to be part of a name.
SEPARATORS = "|\n\t;,#"
_MOST_PIECES = 8  # Of one name that holds its separator.
_OFTEN = 3


def split_tags(cell: str, separators: Iterable[str], is_whole: Callable[[str], bool] = lambda _: False) -> list[str]:
    """The tags of a cell. Text for which `is_whole` holds is one tag, whatever it contains."""
    tags = [cell.strip()]
    for separator in separators:
        if separator in cell or separator == " ":
            tags = [part for tag in tags for part in _rejoined(tag, separator, is_whole)]
    return [tag for tag in tags if tag]


def find_separators(cells: Iterable[str], key: Callable[[str], str]) -> str:
    """The first separator that occurs, and any later one that is seen to join tags which also stand alone.

    `#` is in names such as `C#` and `bug#12`, so it must be seen to join tags, or to make many cells of few parts.
    """
    tags, found = set(cells), ""
    for separator in SEPARATORS:
        split = [_split(tag, separator) for tag in tags]
        joined, alone = [each for each in split if len(each) > 1], {key(each[0]) for each in split if len(each) == 1}
        recur = len({key(part) for parts in joined for part in parts}) <= len(joined)
        is_first = not found and (separator != "#" or recur)
        if joined and (is_first or any(all(key(part) in alone for part in parts) for parts in joined)):
            found += separator
            tags = {part.strip() for parts in split for part in parts}
    return found


def inseparable(cells: Mapping[str, int]) -> list[str]:
    """Runs such as `Mould, rust or rot`, whose pieces come often and never apart. `cells` has each cell's count."""
    alone: Counter[str] = Counter()
    pairs: Counter[tuple[str, str]] = Counter()
    for cell, count in cells.items():
        pieces = cell.split(", ")
        alone.update(dict.fromkeys(pieces, count))
        pairs.update(dict.fromkeys(pairwise(pieces), count))
    following = {a: b for (a, b), count in pairs.items() if alone[a] == count == alone[b] >= _OFTEN and a != b}
    runs = [[first] for first in sorted(following.keys() - following.values())]
    for run in runs:
        while run[-1] in following and len(run) < _MOST_PIECES:
            run.append(following[run[-1]])
    # A capital begins a name of its own, where the names have capitals.
    return [name for run in runs for name in re.split(r", (?=[A-Z])", ", ".join(run)) if ", " in name]


def _rejoined(text: str, separator: str, is_whole: Callable[[str], bool]) -> list[str]:
    pieces, tags, at = _split(text, separator), [], 0
    if len(pieces) == 1 or is_whole(text):
        return [text.strip()]
    while at < len(pieces):
        ends = range(min(at + _MOST_PIECES, len(pieces)), at + 1, -1) if separator in ",; " else ()
        end = next((end for end in ends if is_whole(separator.join(pieces[at:end]).strip())), at + 1)
        tags.append(separator.join(pieces[at:end]).strip())
        at = end
    return tags


def _split(text: str, separator: str) -> list[str]:
    if separator == " ":
        return text.split() or [""]
    if separator == "#":  # `C##java` is `C#` and `java`.
        return re.split(r"(?<=\S)#(?=[^#\s])", text)
    if separator == "," and "(" in text:  # `fees (card, bank)` is one tag.
        return re.split(r",(?![^(),]*+(?:,[^(),]*+){0,8}\))", text)
    return text.split(separator)
