"""The ways in which programs write a list of tags into one cell, each as a small grammar.

A grammar accounts for every character of a cell, or else does not match it. A cell that none matches is text, which
`tag_syntax` splits.
"""

import ast
import json
import re
import warnings
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

from labelcost.columns.misreading import cut_tag
from labelcost.io import fasttext
from labelcost.io.written_numbers import WrittenFloat

_BRACKETS = {"[": "]", "{": "}", "(": ")"}
_QUOTED = r"""u?'(?:[^'\\]|\\.)*+'|u?"(?:[^"\\]|\\.)*+"|“[^”]*+”|‘[^’]*+’"""
# Round brackets may hold a comma, as in `fees (card, bank)`. In Postgres a semicolon is a part of its item.
_ITEMS = {
    ends: re.compile(
        rf"""\s*+(?:({_QUOTED})\s*+[{ends}]?|(?!['"])((?:\(\w[^()]*+\)|[^{ends}\[\]{{}}])++)(?:[{ends}]|\Z))""",
        re.DOTALL,
    )
    for ends in (",", ",;")
}
_NULL_ITEMS = frozenset({"None", "NA", "NULL", "null", "nan", "NaN", "<NA>"})
_QUOTED_ITEMS = re.compile(rf"(?:{_QUOTED})(?:(?:\s*+[,;]\s*+|\s++)(?:{_QUOTED}))*+[,;]?", re.DOTALL)
_CSV_FIELDS = re.compile(r'"[^"]*+"(?:[,;]\s*+"[^"]*+")*+[,;]?')
_R_VECTOR = re.compile(
    r"(?:c|list)\((\s*+(?:[\"'\d].*)?)\)|(?:character|integer|numeric|logical|factor)\(0\)", re.DOTALL
)
_CALL = re.compile(
    r"(?:array|tensor|frozenset)\((.*[\]}])(?:,\s*+\w++=[^,\]})]*+)*\)|ARRAY\s?(\[.*\])|(?:frozen)?set\(\)", re.DOTALL
)
_NUMPY_ITEM = re.compile(rf"(?:np\.(?:str_|u?int\d+|float\d+)|\btensor)\(({_QUOTED}|[\d.]+)\)")
_NESTED_PYTHON = re.compile(r"[\[(]?\s*+\{'[^']*+':|[\[(]\s*+[\[(]\s*+['\"\]]")
_ANGLE_BRACKETS = re.compile(r"(?:<[^<>]++>[\s,;|]*+)++")
_SQUARE_BRACKETS = re.compile(r"""(?:\[[^\[\],'"]++\][\s,;|]*+){2,}+""")
_NAME_IN_BRACKETS = re.compile(r"""(?<![^\s|;,])[\[{<][^\[\]{}<>,'"\n]++[\]}>](?![^\s|;,])""")
_HASHTAGS = re.compile(r"#[\w-]++(?: ++#[\w-]++)++")
_URI_START = r"[a-z][a-z\d+.-]{0,30}+://"
_URI = re.compile(_URI_START + r"[^\s|]++")
_BETWEEN_URIS = re.compile(rf"(?<![\s,;|])[\s,;|]++(?={_URI_START}|\Z)")
_TERM_ID = re.compile(r"\|[\da-fA-F]{8}(?:-[\da-fA-F]{4}){3}-[\da-fA-F]{12}\Z")
_SCORE = r"(?:[01](?:\.\d++)?|\.\d++|(?:100|\d\d?)(?:\.\d++)?%|(?i:yes|no|true|false))"
_SCORED_TAG = re.compile(
    rf"""([^|;,\n\t:=()\[\]{{}}"]++)(?:[:=]\s?({_SCORE})|\(({_SCORE})\))(?:\s*+[|;,]\s*+|\s++|\Z)"""
)


class Grammar(NamedTuple):
    """`parse` gives a cell's value, or None if the cell is not written in this way. A broken one raises ValueError.

    The value is a list or an object, or else text that is yet to be split. Every cell that can match has a `clue`.
    """

    name: str
    clues: tuple[str, ...]
    parse: Callable[[str], Any]
    needs_every_cell: bool = False  # One cell that looks like this may be chance.
    writes_one_tag_bare: bool = False  # The column's other cells are then one tag each.


def _r_vector(cell: str) -> Any:
    vector = _R_VECTOR.fullmatch(cell)
    return vector and _items(vector[1] or "")


def _call(cell: str) -> Any:
    call = _CALL.fullmatch(cell)
    return call and _bracketed(call[1] or call[2] or "[]")


def _angle_brackets(cell: str) -> Any:
    return _ANGLE_BRACKETS.fullmatch(cell) and re.findall("<([^>]+)>", cell)


def _square_brackets(cell: str) -> Any:
    return _SQUARE_BRACKETS.fullmatch(cell) and re.findall(r"\[([^\]]+)\]", cell)


def _fasttext_labels(cell: str) -> Any:
    is_all_labels = cell.startswith("__label__") and not fasttext.LABEL.sub("", cell) and "|" not in cell
    return fasttext.LABEL.findall(cell) if is_all_labels else None


def _hashtags(cell: str) -> Any:
    return _HASHTAGS.fullmatch(cell) and cell.split()


def _uris(cell: str) -> Any:
    if not _URI.match(cell):
        return None
    uris = list(filter(None, _BETWEEN_URIS.split(cell)))
    return uris if all(map(_URI.fullmatch, uris)) else None


def _sharepoint_lookups(cell: str) -> Any:
    """Each name has its number before or after it: `4;#billing;#7;#login`."""
    pieces = cell.split(";#")
    if len(pieces) % 2:
        return None
    for numbers, names in (pieces[::2], pieces[1::2]), (pieces[1::2], pieces[::2]):
        if all(number.removeprefix("-").isdecimal() for number in numbers) and not all(map(str.isdecimal, names)):
            return [_TERM_ID.sub("", name) for name in names]
    return None


def _sharepoint_choices(cell: str) -> Any:
    are_hashtags = cell.startswith("#")
    return cell.split(";#") if ";#" in cell and not are_hashtags else None


def _quoted_items(cell: str) -> Any:
    """A Python list without its brackets. The quotes of CSV are for `tag_syntax`, since they escape in another way."""
    is_list = _QUOTED_ITEMS.fullmatch(cell) and not _CSV_FIELDS.fullmatch(cell)
    return _items(cell) if is_list else None


def _json_string(cell: str) -> Any:
    """A list that was turned into JSON twice."""
    if not (cell.startswith(('"[', '"{')) and cell.endswith((']"', '}"'))):
        return None
    try:
        return _JSON.decode(json.loads(cell))
    except (ValueError, RecursionError):
        return None


def _bracketed(cell: str) -> Any:
    closing = _BRACKETS.get(cell[:1])
    if closing is None:
        return None
    if "np." in cell or "tensor(" in cell:
        cell = _NUMPY_ITEM.sub(r"\1", cell)
    inner = cell[1:-1].strip()
    starts_quoted = inner.startswith(("'", '"'))
    closes_early = closing in inner and not starts_quoted and not inner.startswith(("[", "{", "("))
    if closing == "}" and '"' in inner:  # Postgres quotes only the items that need it.
        closes_early = False
    if closes_early or not cell.endswith(closing):
        is_emoticon = closing == ")" and cell[1:2] in ":;-" and not starts_quoted
        if starts_quoted or not (closing in cell or is_emoticon):
            raise ValueError("is a list that is never closed")
        return None  # Such as `[urgent] billing`.
    if closing == ")" and inner and not starts_quoted and "," not in inner:
        return None  # Such as `(none)`.
    try:
        return _JSON.decode(cell)
    except (ValueError, RecursionError):
        pass
    if _NESTED_PYTHON.match(cell):
        return _python_value(cell)
    items = _items(inner, is_postgres=closing == "}" and not inner.startswith("'"))
    # One bare item may be several tags that something else than a comma joins.
    return inner if items == [inner] and re.search(r"[\s|]", inner) and closing != "}" else items


def _scored_tags(cell: str) -> Any:
    """Pairs of a tag and its score, from `a:0.9|b:0.1`, `a (90%), b (10%)` or `{a=yes, b=no}`."""
    text = cell[1:-1] if cell[:1] + cell[-1:] in ("[]", "{}") else cell
    pairs = []
    position = 0
    while match := _SCORED_TAG.match(text, position):
        score = match[2] or match[3]
        pairs.append([match[1].strip(), _score_value(score)])
        position = match.end()
    return pairs if position == len(text) else None


_JSON = json.JSONDecoder(parse_float=WrittenFloat)

R_VECTORS = Grammar("r", ("c(", "list(", "(0)"), _r_vector, writes_one_tag_bare=True)
# A tag may be named `vip:yes`, so this grammar is used only on request.
SCORED_TAGS = Grammar("scores", (":", "=", "("), _scored_tags, needs_every_cell=True)
# The first that matches a cell is taken.
GRAMMARS = (
    R_VECTORS,
    Grammar("call", ("array(", "tensor(", "set(", "ARRAY"), _call),
    Grammar("angle_brackets", ("<",), _angle_brackets),
    Grammar("square_brackets", ("[",), _square_brackets),
    Grammar("fasttext", ("__label__",), _fasttext_labels),
    Grammar("hashtags", (" #",), _hashtags),
    Grammar("uris", ("://",), _uris, needs_every_cell=True),
    Grammar("sharepoint_lookups", (";#",), _sharepoint_lookups, needs_every_cell=True),
    Grammar("sharepoint_choices", (";#",), _sharepoint_choices, writes_one_tag_bare=True),
    Grammar("brackets", ("[", "{", "("), _bracketed),
    Grammar("json_string", ('"[', '"{'), _json_string),
    Grammar("quoted_items", ("'", '"'), _quoted_items),
)


class BrokenCell(ValueError):
    def __init__(self, cell: str, problem: str) -> None:
        super().__init__(problem)
        self.cell = cell


def parse_cells(
    cells: Collection[str], grammars: Iterable[Grammar], is_strict: bool = True
) -> dict[Grammar, dict[str, Any]]:
    """For each grammar that matches some cells, their values. A broken cell raises `BrokenCell` if it `is_strict`."""
    all_text = "\n".join(cells)
    values_by_grammar = {}
    for grammar in grammars:
        if not any(clue in all_text for clue in grammar.clues):
            continue
        if values := _parse_with(grammar, cells, is_strict):
            values_by_grammar[grammar] = values
            cells = [cell for cell in cells if cell not in values]
    if not values_by_grammar:
        return {}
    # `[old]` is a name and not a list, if it also stands beside other tags in text.
    for name in set(_NAME_IN_BRACKETS.findall("\n".join(cells))):
        for values in values_by_grammar.values():
            values.pop(name, None)
    return {grammar: values for grammar, values in values_by_grammar.items() if values}


def r_word(cell: str) -> str | tuple[str, ...] | None:
    """R writes a run of numbers as `1:3`, no tags as NULL, and unknown tags as NA. Other text stays as it is."""
    if run := re.fullmatch(r"([0-9]{1,4}):([0-9]{1,4})", cell):
        first, last = map(int, run.groups())
        return tuple(map(str, range(first, last + 1)))
    if cell == "NULL":
        return ()
    return None if cell == "NA" else cell


def _parse_with(grammar: Grammar, cells: Iterable[str], is_strict: bool) -> dict[str, Any]:
    values = {}
    for cell in cells:
        try:
            value = grammar.parse(cell)
        except ValueError as error:
            if is_strict:
                raise BrokenCell(cell, str(error)) from None
            value = None
        if value is not None:
            values[cell] = value
        elif grammar.needs_every_cell:
            return {}
    return values


def _python_value(code: str) -> Any:
    """pandas writes a cell that held dicts or lists of lists as Python code."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(code)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise ValueError("is not a well-formed list of tags") from None


def _items(text: str, is_postgres: bool = False) -> list[str]:
    """The items between a list's brackets, each quoted or bare."""
    text = text.strip()
    if re.fullmatch(r"[\d.\s]+", text) and "..." not in text:  # numpy prints `[1 4 7]`.
        return text.split()
    pattern = _ITEMS["," if is_postgres else ",;"]
    matches = []
    position = 0
    while position < len(text):
        match = pattern.match(text, position)
        if match is None:
            raise ValueError("is not a well-formed list of tags")
        matches.append(match)
        position = match.end()

    bare_items = [match[2].strip() for match in matches if match[2]]
    if any(item.startswith("...") or " ... " in item for item in bare_items):
        raise ValueError("is a list that was cut short when it was printed")
    is_cut = cut_tag(text, bare_items) is not None
    if is_cut or any(item.startswith(("=>", ":")) for item in bare_items if '"' in item):
        raise ValueError("is not a well-formed list of tags")
    # Where the tags are quoted, a bare word such as None is no tag.
    quotes_its_tags = len(bare_items) < len(matches) and not is_postgres
    nulls = _NULL_ITEMS if quotes_its_tags else {"NULL", "nan"}
    return [_unquote(match[1]) if match[1] else match[2] for match in matches if (match[2] or "").strip() not in nulls]


def _unquote(item: str) -> str:
    text = item.removeprefix("u")[1:-1]
    return re.sub(r"\\(x[\da-f]{2}|u(?!d[89a-f])[\da-f]{4}|.)", _unescape, text, flags=re.DOTALL)


def _unescape(escape: re.Match[str]) -> str:
    code = escape[1]
    if len(code) > 1:
        return chr(int(code[1:], 16))
    return " " if code in "nt" else code


def _score_value(score: str) -> float | bool:
    if score.isalpha():
        return score.lower() in ("yes", "true")
    return float(score[:-1]) / 100 if score.endswith("%") else float(score)
