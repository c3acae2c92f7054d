"""Dates as people write them, as days since 1970. The time is the clock's as written: a zone is not applied."""

import re
from datetime import date

from labelcost.io.names import fold
from labelcost.io.options import DATE_ORDERS

_MONTH_NAMES = (
    "january januar janvier enero ene",
    "february februar février febrero",
    "march märz mrz mars marzo",
    "april avril abril",
    "may mai mayo",
    "june juni juin junio",
    "july juli juillet julio",
    "august août agosto",
    "september septembre septiembre",
    "october oktober octobre octubre",
    "november novembre noviembre",
    "december dezember décembre diciembre",
)
_MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in (3, 4, None)
    if name[:length] != "jui"
}
_CLOCK = re.compile(
    r"(?:t|,? (?:at )?)(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s?(?:([ap])\.?m\.?)?"
    r"\s?(?:z|utc|gmt|[a-z]{1,3}[sd]?t)?\s?(?:[-+]\d\d(?::?\d\d)?)?$",
    re.ASCII,
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_FIELD = r"(\d{1,4}|[^\W\d]{3,10})(?:st|nd|rd|th)?"
_FIELDS = re.compile(rf"{_FIELD}([-/., 年]{{1,2}}){_FIELD}[-/., 月]{{1,2}}{_FIELD}[.日]?")
_SERIAL_OF_EPOCH = 25_569
_EPOCH = date(1970, 1, 1).toordinal()


def readings(cell: str) -> dict[str, float]:
    """The cell's value under each order of day, month and year that makes it a date."""
    if len(cell) > 60:
        return {}
    text = _WEEKDAY.sub("", fold(cell))
    time = 0.0
    if clock := _CLOCK.search(text):
        hour, minute, second = int(clock[1]), int(clock[2]), float((clock[3] or "0").replace(",", "."))
        if hour > 24 or minute > 59 or second >= 61:
            return {}
        hour = hour % 12 + 12 * (clock[4] == "p") if clock[4] else hour
        time, text = (hour * 3600 + minute * 60 + second) / 86400, text[: clock.start()]
    if re.fullmatch(r"(19|20)\d{6}", text):
        text = f"{text[:4]}-{text[4:6]}-{text[6:]}"
    match = _FIELDS.fullmatch(text)
    if match is None:
        return {}
    first, mark, second_field, third = match.groups()
    orders = {
        "dmy": _day(third, second_field, first),
        "mdy": _day(third, first, second_field),
        "ymd": _day(first, second_field, third),
    }
    days = {order: day + time for order, day in orders.items() if day is not None}
    if len(first) == 4 or not (first + second_field).isdecimal():
        # A leading year or a month's name leaves no doubt, whatever order the column's other cells have.
        return dict.fromkeys(DATE_ORDERS, next(iter(days.values()))) if days else {}
    return {} if mark == " " else days


def serial_readings(cell: str) -> dict[str, float]:
    """A spreadsheet's count of days, which is what is left of a date that lost its format. 1968 to 2064 are taken."""
    if re.fullmatch(r"[0-9]{5}(?:[.,][0-9]+)?", cell) and 25_000 < (days := float(cell.replace(",", "."))) < 60_000:
        return dict.fromkeys(DATE_ORDERS, days - _SERIAL_OF_EPOCH)
    return {}


def is_date(cell: str) -> bool:
    return bool(readings(cell))


def _day(year: str, month: str, day: str) -> int | None:
    if len(year) not in (2, 4) or len(day) > 2 or not (year + day).isdecimal():
        return None
    full_year = int(year) + (0 if len(year) == 4 else 2000 if int(year) < 69 else 1900)
    try:
        return date(full_year, _MONTHS.get(month) or int(month), int(day)).toordinal() - _EPOCH
    except ValueError:
        return None
