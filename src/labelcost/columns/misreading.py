"""Signs that labels were misread, and the refusal that shows each reading. Nothing here knows a format.

The check looks only at a result: the tags that each cell gave.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple, TypeAlias

from labelcost.core.errors import InputError
from labelcost.io.label_spec import NO, YES

# The tags of each distinct cell.
Splits: TypeAlias = Mapping[str, Sequence[str]]

EMOTICON = re.compile(r"(?<![^\s|;,])(?:[:;=]['^-]?[()\[\]{}\\/|DPp]++|[()]-?[:;])(?![^\s|;,])")
DASHES = frozenset({"-", "--", "–", "—", "."})
_PAIRS = (("(", ")"), ("[", "]"), ("{", "}"), ("“", "”"))
_MAY_BE_CUT = re.compile(r"""[()\[\]{}“”"'\\&]|^000""", re.MULTILINE)
# A quote after a digit stands for inches, and a backslash or half an HTML entity at the end has lost its separator.
_OPEN_END = re.compile(
    r"""["“][^"”]*+|[^"“]*[^"“\d]["”]|[\[{][^\]})]*+|[^\[{(]*[\]}]|.*(?:\\|&amp|&quot|&#\d+)""", re.DOTALL
)
_THOUSANDS = re.compile(r"000(?!\d)")
_NUMBER_WITH_THOUSANDS = re.compile(r"\d[,. ]000(?!\d)")  # After any other separator, 000 is a code.
_ONLY_SYNTAX = re.compile(r"""["'\\\[\](){},;|]++""")
_ONLY_PUNCTUATION = re.compile(r"^(?:[!-/:-@\[-`{-~]|[–—•·→›»])++$", re.MULTILINE)
_LOOSE_END = re.compile(r"^(?:[->&/•›»]++ \w.*|.*\w [->&/•›»]++)$", re.MULTILINE)
_NESTED_LIST = re.compile(r"""^[\w.]++[(\[{][^\n,='"]*+[,='"][^\n]*[)\]}]$""", re.MULTILINE)
_SCORE = re.compile(r"[:=(] ?(?:0?\.\d++|[01]\.0++|\d++(?:\.\d++)?%)\)?$", re.MULTILINE)
# A tag with a mark that changes its sense, such as `-billing`, `*Neoplasms` or `billing (no)`.
_MARKED = re.compile(
    r"^[-!~*^¬](?=[^\W\d])(.+)$|^(.+?)(?:\*| ?[:=(\[] ?(?:no|false|0|absent|negated|rejected)[)\]]?)$",
    re.MULTILINE | re.IGNORECASE,
)
# A tag with a value, such as `billing:0`, `billing - No`, `"billing"=>"1"` or `billing (3)`.
_WITH_VALUE = re.compile(r"""^(.*[^\W\d].*?)(?:[:=(]|=>| [-–>]++ )[ "']*+(-?\w++)[)"']?$""", re.MULTILINE)
_WITH_SIGN = re.compile(r"(?<!\S)[-+][^\W\d]\S*+")
_YES_WORDS = YES | {"accept", "accepted", "present", "checked", "selected"}
_NO_WORDS = NO | {"-1", "reject", "rejected", "absent", "unchecked"}
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_DATE = re.compile(rf"^(?:\d{{4}}-[01]\d-[0-3]\d|\d\d?-{_MONTH}|{_MONTH}-\d\d|\d\d?/\d\d?/\d{{4}})$", re.MULTILINE)
_PADDED_NUMBER = re.compile(r"^(?:0\d++(?:\.\d++)?|\d++\.\d*0)$", re.MULTILINE)
_JOINER = re.compile(r" and |(?<! ) *+(?:<br ?/?>|[^\w\s]++|_++) *+")
_WITHIN_WORDS = ("-", "_")
_MAX_JOINERS = 4
_MAX_JOINER_LENGTH = 8
_SAMPLE_SIZE = 200
_OFTEN = 3
_MOST = 0.75


class Sign(NamedTuple):
    """What is wrong with a reading, and a cell or a tag that shows it. A `joiner` may be the true separator."""

    example: str
    problem: str
    joiner: str | None = None


class Choice(NamedTuple):
    """One reading of a doubtful cell, as the `condition` under which it is right and the `option` that asks for it."""

    condition: str
    option: str


def refusal(where: str, sign: str, choices: Iterable[Choice], remedy: str = "") -> InputError:
    """A `remedy` is a sentence on what to change in the table, where no option gives the reading.

    >>> print(refusal("line 2", '"a b" has two readings', [Choice("it is one tag", "`x`")]))
    line 2: "a b" has two readings. If it is one tag, give `x`.
    """
    advice = "".join(f" If {condition}, give {option}." for condition, option in choices)
    return InputError(f"{where}: {sign}.{advice} {remedy}".rstrip())


def sign_in_split(splits: Splits, is_guess: bool = False) -> Sign | None:
    """A sign that the cells were cut in the wrong places.

    Where the separator `is_guess`, a tag that is in every cell is a sign too. Otherwise it may well be a true label.
    """
    tags = set(chain.from_iterable(splits.values()))
    lines = "\n".join(tags)
    sign = _cut_name(splits) if _MAY_BE_CUT.search(lines) else None
    marks = tags.intersection(_ONLY_PUNCTUATION.findall(lines))
    sign = sign or _punctuation(splits, marks, min_joined_cells=2 if is_guess else max(_OFTEN, len(splits) // 2))
    if sign or not is_guess:
        return sign
    if loose := _LOOSE_END.search(lines):
        return Sign(loose[0], "begins or ends with punctuation that may join it to another tag")
    return _tag_in_every_cell(splits)


def sign_of_no_split(cells: Collection[str]) -> Sign | None:
    """A sign that cells which were taken as one tag each hold several: they are made of each other."""
    joiners = Counter(_JOINER.findall("\n".join(cells)))
    for written, count in joiners.most_common(_MAX_JOINERS):
        joiner = written if written.strip() in ("-", "and") else written.strip()
        # A dot is in numbers and versions, and `>` in paths.
        if count < _OFTEN or (re.search(r"""[.>'"()\[\]]""", joiner) and "<br" not in joiner):
            continue
        compounds = {cell: parts for cell in cells if len(parts := list(map(str.strip, cell.split(joiner)))) > 1}
        compounds = {cell: parts for cell, parts in compounds.items() if all(parts)}
        are_codes = joiner in "-_:/" and all(part.isdecimal() for parts in compounds.values() for part in parts)
        if are_codes:
            continue
        n_made = len(made_of(compounds, cells))
        is_made = n_made >= max(_OFTEN, _MOST * len(compounds))
        if is_made or (joiner not in _WITHIN_WORDS and parts_recombine(compounds.values())):
            return Sign(next(iter(compounds)), f'may be one tag, or several tags separated by "{joiner}"', joiner)
    return _cells_end_to_end(cells)


def sign_in_labels(tags: Collection[str], rows: Sequence[Sequence[str]], alone: Collection[str]) -> Sign | None:
    """A sign in the names themselves. `rows` are the distinct rows' tags, and `alone` is text that fills its cell."""
    lines = "\n".join(tags)
    if len(found := _NESTED_LIST.findall(lines)) >= max(2, len(tags) / 2):
        return Sign(found[0], "looks like a list in an unknown format, and not like one tag")
    if len(_SCORE.findall(lines)) >= max(_OFTEN, len(tags) / 2):
        return Sign(next(filter(_SCORE.search, tags)), "looks like a tag with its score, and not like a name")
    marked = [match for match in _MARKED.finditer(lines) if (match[1] or match[2]) in tags and match[0] in tags]
    if len(marked) > 1:
        first = marked[0]
        return Sign(first[0], f'looks like the tag "{first[1] or first[2]}" with a mark that may change its meaning')
    are_single_items = not alone and all(len(row) < 2 for row in rows)
    if are_single_items and (sign := sign_of_no_split(tags)) and sign.joiner in ("|", ";", ","):
        return sign
    return _tags_with_values(tags, lines, rows) or _changed_by_spreadsheet(tags, lines, rows, alone)


def cut_tag(cell: str, tags: Sequence[str]) -> str | None:
    """The first of a cell's tags that ends a number, has half of a pair of quotes or brackets, or ends in an escape."""
    if not _MAY_BE_CUT.search("\n".join(tags)):
        return None
    tags = [tag for tag in tags if not EMOTICON.fullmatch(tag)]
    has_thousands = _NUMBER_WITH_THOUSANDS.search(cell)
    for position, tag in enumerate(tags):
        ends_a_number = position and _THOUSANDS.match(tag) and tags[position - 1][-1:].isdigit()
        if (has_thousands and ends_a_number) or _OPEN_END.fullmatch(tag):
            return tag
    # Half of a pair within a name may be a typo, unless the other half is in another tag of the cell.
    for opening, closing in _PAIRS:
        opened = [tag for tag in tags if tag.count(opening) > tag.count(closing)]
        if opened and any(tag.count(opening) < tag.count(closing) for tag in tags):
            return opened[0]
    for quote in "\"'":
        halves = [tag for tag in tags if tag.count(quote) % 2]
        opened = [tag for tag in halves if re.search(rf"(?<![^\s(=:]){quote}[^\s\d]", tag)]
        if opened and any(tag.endswith(quote) for tag in halves):
            return opened[0]
    return None


def made_of(compounds: Splits, tags: Collection[str]) -> list[str]:
    """The compounds whose parts are all tags of their own."""
    return [compound for compound, parts in compounds.items() if all(part in tags for part in parts)]


def parts_recombine(compounds: Collection[Sequence[str]]) -> bool:
    """Whether the parts come in many sets and in any place, as tags do. The parts of names keep their places."""
    first_parts = {parts[0] for parts in compounds}
    later_parts = {part for parts in compounds for part in parts[1:]}
    n_parts = len(first_parts | later_parts)
    return len(compounds) > n_parts and len(first_parts & later_parts) >= max(2, n_parts / 3)


def _cut_name(splits: Splits) -> Sign | None:
    for cell, tags in splits.items():
        if (tag := cut_tag(cell, tags)) is not None:
            return Sign(cell, f"would give the tag «{tag[:40]}», which looks like a piece of a longer name")
    return None


def _punctuation(splits: Splits, marks: set[str], min_joined_cells: int) -> Sign | None:
    """Tags such as `:)` and `++` may be true. A mark that is only ever between two tags joins them."""
    if not marks:
        return None
    at_an_end = {tag for tags in splits.values() if tags for tag in (tags[0], tags[-1])}
    cells_by_mark: dict[str, list[str]] = {}
    for cell, tags in splits.items():
        for mark in marks.intersection(tags):
            cells_by_mark.setdefault(mark, []).append(cell)
    for mark, cells in sorted(cells_by_mark.items()):
        joins = mark not in at_an_end and len(cells) >= min_joined_cells
        if (joins or _ONLY_SYNTAX.fullmatch(mark)) and not EMOTICON.fullmatch(mark):
            return Sign(cells[0], f"would give the tag «{mark[:40]}», which is nothing but punctuation")
    return None


def _tag_in_every_cell(splits: Splits) -> Sign | None:
    """Such a tag is a prefix, such as the start of a URI, or a word that joins the others."""
    compounds = {cell: tags for cell, tags in splits.items() if len(tags) > 1}
    if len(compounds) < 2:
        return None
    alone = {tags[0] for tags in splits.values() if len(tags) == 1}
    everywhere = set.intersection(*map(set, compounds.values())) - alone
    at_an_end = {tag for tags in compounds.values() for tag in (tags[0], tags[-1])}
    suspects = everywhere - at_an_end if alone else everywhere
    if not suspects:
        return None
    return Sign(
        next(iter(compounds)),
        f"would give the tag «{min(suspects)[:40]}», which occurs in every cell that has several tags",
    )


def _cells_end_to_end(cells: Collection[str]) -> Sign | None:
    """Many cells begin with one cell and end with another, with the same text or nothing between the two."""
    sample = list(islice(cells, _SAMPLE_SIZE))
    cells_by_joiner: dict[str, list[str]] = {}
    for cell in sample:
        for joiner in _joiners_in(cell, cells):
            cells_by_joiner.setdefault(joiner, []).append(cell)
    for joiner, compounds in sorted(cells_by_joiner.items()):
        if len(compounds) >= max(_OFTEN, len(sample) / 3):
            return Sign(
                compounds[0], "may be one tag or several, because its parts also occur as whole cells", joiner or None
            )
    return None


def _joiners_in(cell: str, cells: Collection[str]) -> set[str]:
    """What stands between another cell at the start of this one, and another at its end."""
    joiners = set()
    for end in range(1, min(len(cell), _SAMPLE_SIZE)):
        if cell[:end] not in cells:
            continue
        for start in range(end, end + _MAX_JOINER_LENGTH):
            is_within_a_word = cell[end - 1 : start + 1].isalnum()
            if cell[start:] in cells and not is_within_a_word:
                joiners.add(cell[end:start])
    # Versions, codes and paths are made of each other too.
    return {joiner for joiner in joiners if joiner.strip() not in tuple(".>-_:/")}


def _tags_with_values(tags: Collection[str], lines: str, rows: Sequence[Sequence[str]]) -> Sign | None:
    """The same few names come again and again, with a yes and a no, or with many numbers."""
    signed = set(_WITH_SIGN.findall(lines)) if "+" in lines else set()
    noes_and_yeses = sorted(tag for tag in signed if tag.startswith("-") and f"+{tag[1:]}" in signed)
    if len(noes_and_yeses) > 1:
        return Sign(noes_and_yeses[0], "may mean that a tag does not apply")
    sample = list(islice(tags, _SAMPLE_SIZE))
    matches = [match for tag in sample if len(tag) < _SAMPLE_SIZE and (match := _WITH_VALUE.fullmatch(tag))]
    if len(matches) < _MOST * len(sample):
        return None
    names = {match[0]: match[1] for match in matches}
    noes = [match for match in matches if match[2].casefold() in _NO_WORDS]
    yeses = [match for match in matches if match[2].casefold() in _YES_WORDS]
    if len(noes) + len(yeses) >= _MOST * len(matches) and len({match[1] for match in noes}) > 1:
        return Sign(noes[0][0], "may mean that a tag does not apply")
    # Codes such as `icd:250` have a few prefixes too, but one row may have several codes of a prefix.
    n_names = len(set(names.values()))
    are_numbers = all(match[2].isdecimal() for match in matches) and _OFTEN <= n_names <= len(matches) / 8
    names_by_row = ([names[tag] for tag in row if tag in names] for row in rows)
    if are_numbers and all(len(set(row)) == len(row) for row in names_by_row):
        return Sign(matches[0][0], "looks like a tag with its score, and not like a name")
    return None


def _changed_by_spreadsheet(
    tags: Collection[str], lines: str, rows: Iterable[Sequence[str]], alone: Collection[str]
) -> Sign | None:
    """A spreadsheet turns a code that fills its cell into a number or a date, and leaves the same code in a list."""
    dates = [tag for tag in _DATE.findall(lines) if tag in alone]
    padded = [tag for tag in _PADDED_NUMBER.findall(lines) if tag not in alone]
    if not (dates or padded):
        return None
    in_lists = {tag for row in rows if len(row) > 1 for tag in row}
    for date in dates:
        if date not in in_lists and not any(map(_DATE.fullmatch, in_lists)):
            return Sign(date, "is a date. A spreadsheet may have turned a code such as 3-1 into this date")
    for code in padded:
        number = re.sub(r"^0+(?=\d)", "", code.rstrip("0").rstrip(".") if "." in code else code)
        if number in alone and number in tags and number not in in_lists:
            return Sign(number, f'may be the code "{code}", which a spreadsheet has turned into a number')
    return None
