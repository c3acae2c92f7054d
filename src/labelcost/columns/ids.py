"""Columns that identify a row, a person or a thing, however often their values repeat."""

import re
from collections.abc import Collection

from labelcost.columns.dates import is_date
from labelcost.columns.missing_values import MANY_VALUES
from labelcost.columns.numbers import is_numeral
from labelcost.io.cells import MISSING
from labelcost.io.table import Column

FRACTION = re.compile(r"-?\d+[.,]\d*[1-9]\d*")  # A number that is not whole is no id, whatever its column is called.

# Names are matched as `name_words` writes them: `customerId` is "customer id".
_PERSON = "patient|pat|participant|person|customer|cust|client|user|member|employee|emp|student|subscriber|applicant"
_RECORD = "ticket|case|issue|incident|order|invoice"
_ENTITY = (
    f"{_PERSON}|{_RECORD}|subject|account|acct|acc|policy|claim|card|contract|loan|device|serial|record|household|"
    "passport|session|transaction|vendor|supplier|product|item|movie|author|doc|document|encounter|admission|booking|"
    "hospital|chart|tracking|reference|registration|membership|license|licence|security|insurance|nhs|phone|mobile"
)
_ID_NAME = re.compile(
    r"(?!(?:has|is|with|valid) )(?:.* )?(?:id|uuid|guid|uid|identifier|mrn|ssn|iban|imei|npi|user ?name)"
    r"|isbn(?: ?1[03])?"
    r"|id (?!type$|kind$|status$).+|(?:input|task) hash"
    rf"|(?:.* )?(?:{_ENTITY}) ?(?:id|no|nr|nbr|number|ref|reference|key|hash|#)"
    rf"|(?:.* )?(?:{_PERSON}) ?(?:code|name|num)|(?:account|acct|subject|ticket|invoice|serial) ?num"
)
# What pandas, R and LIBSVM call a row's place or query, however often it repeats.
_ROW_NAME = re.compile(r"q?id|unnamed: 0(?:\.\d+)?|__index_level_\d+__|level_0|\.\.\.1", re.IGNORECASE)
# These name a row's place too, but also a musical key or a row of seats.
_AMBIGUOUS_ROW_NAMES = ("index", "key", "row", "#")
# These name whom a row is about, and are ids if their values look it.
_OWNER_NAME = re.compile(rf"{_PERSON}|subject|account|household|pid|phone|mobile")
_PERSON_NAME = re.compile(_PERSON)
_RECORD_NAME = re.compile(_RECORD)
_SERIAL_NAME = re.compile(r"(?:.* )?(?:no|nr|number|num|ref|reference|key|#)")
# Codes from a fixed list say what kind of row this is, and new rows will have the same ones.
_KIND_NAME = re.compile(
    r"\b(?:zip|post|postal|pin|icd|cpt|drg|atc|dx|diag|diagnosis|procedure|error|err|fault|status|reason|type|kind|"
    r"class|category|version|build|model|region|country|county|area|sector|industry|naics|tariff|colou?r|zone|"
    r"year|quarter|month|week|period|date|time|timestamp)(?:code)?\d*\b"
)
_MEASURE_NAME = re.compile(
    r"\b(?:size|amount|price|cost|total|sum|count|age|length|height|width|weight|mass|volume|area|distance|duration|"
    r"score|value|income|salary|revenue|sales|balance|population|quantity|qty|level|rate|speed|temperature|pressure|"
    r"bytes|seconds|minutes|hours|days|years|year)s?\b"
)
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.\w+")
_NUMBERED_OWNER = re.compile(rf"(?:{_PERSON}|subject|account|acct)[-_ #]?\d+", re.IGNORECASE)
_CODE = re.compile(r"[A-Za-z0-9][-\w#:/=+]{2,127}", re.ASCII)
_YEAR_FIRST = re.compile(r"(?:FY|CY)?(?:19|20)\d\d[-/_]?[A-Za-z]?\d{0,2}|1\d{9}(?:\d{3})?|[QH]\d[-/_]?\d{4}")
_SAMPLE_SIZE = 400
_NEARLY_ALL = 0.9


def is_id_name(name: str) -> bool:
    words = name_words(name)
    return bool(_ID_NAME.fullmatch(words) or _ROW_NAME.fullmatch(name)) or words in _AMBIGUOUS_ROW_NAMES


def is_measure_name(name: str) -> bool:
    return bool(_MEASURE_NAME.search(name_words(name)))


def holds_ids(column: Column) -> bool:
    """Whether the column's name, or the way its values are written, shows that they are ids."""
    distinct = {cell: count for cell, count in column.counts.items() if cell.casefold() not in MISSING}
    if not distinct:
        return False
    # The sample is sorted, so that the order of the rows does not count.
    sample = sorted(distinct)[:: 1 + len(distinct) // _SAMPLE_SIZE]
    if _nearly_all(FRACTION, sample):
        return False
    words = name_words(column.name)
    distinct_share = len(distinct) / sum(distinct.values())
    if is_id_name(column.name) and (words not in _AMBIGUOUS_ROW_NAMES or distinct_share > 0.5):
        return True
    if _nearly_all(_NUMBERED_OWNER, sample):
        return True
    are_many = len(distinct) > MANY_VALUES
    if _nearly_all(_EMAIL, sample):
        return are_many
    if are_many and _PERSON_NAME.fullmatch(words) and _nearly_all(r"\S+(?: \S+){0,3}", sample):
        return True
    if _OWNER_NAME.fullmatch(words) and _nearly_all(r"[A-Za-z]*[-_ #+(]?\d[-\d ()]*", sample):
        return are_many or not all(map(is_numeral, sample))
    if _KIND_NAME.search(words) or _nearly_all(_YEAR_FIRST, sample):
        return False
    sample = [cell.removesuffix(".0") for cell in sample]  # As pandas writes whole numbers in a column with gaps.
    if _nearly_all(r"\d+", sample):
        return are_many and not is_measure_name(column.name) and _are_id_numbers(words, sample, distinct_share)
    return _are_generated_codes(sample, are_many)


def name_words(name: str) -> str:
    """The words of a column's name, in lower case and joined by single spaces."""
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+|#", spaced)).lower()


def _are_id_numbers(words: str, sample: list[str], distinct_share: float) -> bool:
    lengths = set(map(len, sample))
    if _RECORD_NAME.fullmatch(words) and distinct_share > _NEARLY_ALL:
        return True
    if (_SERIAL_NAME.fullmatch(words) or _RECORD_NAME.fullmatch(words)) and min(lengths) >= 4:
        return True
    # Measurements differ in length, and repeat only if they are round.
    are_round = sum(cell.endswith("0") for cell in sample) > len(sample) / 2
    are_dates = all(len(cell) == 8 and is_date(cell) for cell in sample)
    return len(lengths) == 1 and min(lengths) >= 6 and distinct_share <= 0.5 and not (are_round or are_dates)


def _are_generated_codes(sample: list[str], are_many: bool) -> bool:
    """Such as `P-0412` or `9f86d081`. A few short codes, such as `E404` and `E500`, are likelier categories."""
    codes = [cell for cell in sample if _CODE.fullmatch(cell) and not is_numeral(cell) and not is_date(cell)]
    if len(codes) < _NEARLY_ALL * len(sample):
        return False
    # A number before a unit, such as `250mg`, is a measurement.
    counter = r".*\d{3}(?:[-_]?[A-Z]|-\d+)?" if are_many else r".*\d{5}(?:[-_]?[A-Z]|-\d+)?"
    if len(set(map(_shape, codes))) <= 3 and _nearly_all(counter, codes):
        return True
    # In a random code, letters and digits take turns.
    n_turns = sum(len(re.findall(r"\d[A-Za-z]|[A-Za-z]\d", cell)) for cell in codes)
    lengths = set(map(len, codes))
    min_length = 6 if are_many else 8
    return len(lengths) == 1 and min(lengths) >= min_length and n_turns >= 1.5 * len(codes)


def _shape(code: str) -> str:
    """`AB-0412` has the shape `a-0`."""
    without_digits = re.sub(r"\d+", "0", code)
    return re.sub(r"[A-Za-z]{1,3}(?![A-Za-z])", "a", without_digits)


def _nearly_all(pattern: str | re.Pattern[str], cells: Collection[str]) -> bool:
    return sum(bool(re.fullmatch(pattern, cell)) for cell in cells) >= _NEARLY_ALL * len(cells)
