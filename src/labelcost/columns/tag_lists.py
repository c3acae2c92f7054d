"""A list of tags, as JSON, Python, numpy, R and labelling tools write one."""

import ast
import json
import re
import warnings
from collections.abc import Mapping
from typing import Any

from labelcost.io.cells import LISTS, cell_text
from labelcost.io.fasttext import LABEL

_BRACKETS = {"[": "]", "{": "}", "(": ")"}
_QUOTED = r"""u?'(?:[^'\\]|\\.)*+'|u?"(?:[^"\\]|\\.)*+"|“[^”]*+”|‘[^’]*+’"""
_ITEM = re.compile(rf"""\s*+(?:({_QUOTED})\s*+[,;]?|([^,;'"\[\]{{}}][^,;\[\]{{}}]*+)(?:[,;]|\Z))""", re.DOTALL)
_QUOTED_LIST = re.compile(rf"(?:\s*+(?:{_QUOTED})\s*+[,;|]?)++", re.DOTALL)
_EMPTY = re.compile(r"(?:frozen)?set\(\)|(?:character|integer|numeric|logical|factor)\(0\)|(?:c|list)\(\)")
_CALL = re.compile(r"(?:c|list)\((\s*[\"'\d].*)\)|(?:array|frozenset)\((.*[\]}])(?:,\s*dtype=[^,]*)?\)", re.DOTALL)
_NUMPY_ITEM = re.compile(rf"np\.(?:str_|u?int\d+)\(({_QUOTED}|\d+)\)")
_ANGLED = re.compile(r"(?:<[^<>]++> ?)++")
_HASHTAGS = re.compile(r"#[\w-]++(?: ++#[\w-]++)++")
# Where GitHub, Jira, Label Studio and their like keep the tags within an object, likeliest first.
_KEYS = ("name", "choices", "taxonomy", "labels", "label", "tags", "tag", "result", "nodes", "value", "title")
_DEEPEST = 8


def listed_tags(cell: str) -> list[str] | None:
    """The items of a cell that is written as a list, or else None. Raises ValueError for a broken list."""
    if cell.endswith(")"):
        if _EMPTY.fullmatch(cell):
            return []
        if call := _CALL.fullmatch(cell):
            cell = call[2] or f"[{call[1]}]"
    if _ANGLED.fullmatch(cell):
        return [tag for each in re.findall("<(.+?)>", cell) if (tag := each.strip())]
    if cell.startswith("__label__") and not LABEL.sub("", cell) and "|" not in cell:
        return LABEL.findall(cell)
    if _HASHTAGS.fullmatch(cell):
        return cell.split()
    closing = _BRACKETS.get(cell[:1])
    if closing is None:
        return _items(cell) if cell[:1] in "'\"" and _QUOTED_LIST.fullmatch(cell) and "|" not in cell else None
    cell = _NUMPY_ITEM.sub(r"\1", cell) if "np." in cell else cell
    inner = cell[1:-1].strip()
    looks_quoted = inner[:1] in ("'", '"')
    if not cell.endswith(closing) or (closing in inner and not looks_quoted and inner[:1] not in "[{"):
        if looks_quoted or closing not in cell:
            raise ValueError("is a list that is never closed")
        return None  # Such as `[urgent] billing`.
    if closing == ")" and inner and not looks_quoted and "," not in inner:
        return None  # Such as `(none)`.
    try:
        value = json.loads(cell)
    except (ValueError, RecursionError):
        if not re.match(r"\[?\s*\{'[^']*':", cell):
            return _items(inner)
        value = _python_value(cell)
    return tags_of(value)


def tags_of(value: Any, depth: int = 0) -> list[str]:
    """The tags in a list or an object. Raises ValueError if it cannot be told which values they are."""
    if isinstance(value, Mapping) and depth < _DEEPEST:
        if all(
            isinstance(each, bool | None) or (isinstance(each, int | float) and each in (0, 1))
            for each in value.values()
        ):
            return [cell_text(name) for name, is_given in value.items() if is_given]
        if key := next((key for key in _KEYS if value.get(key) is not None), None):
            inner = value[key]
            if key == "taxonomy" and isinstance(inner, list):  # Each tag is a path from the root.
                inner = ["/".join(tags_of(path, depth + 1)) for path in inner]
            return tags_of(inner, depth + 1)
    elif isinstance(value, LISTS) and depth < _DEEPEST and not any(isinstance(each, LISTS) for each in value):
        return [tag for each in value for tag in tags_of(each, depth + 1)]
    elif not isinstance(value, (Mapping, *LISTS)):
        return [tag] if (tag := cell_text(value)) else []
    raise ValueError("is not a plain list of tags")


def _python_value(cell: str) -> Any:
    """What pandas writes for a cell that held dicts."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(cell)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise ValueError("is not a well-formed list of tags") from None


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
