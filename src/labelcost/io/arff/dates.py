"""ARFF's dates, whose patterns are those of Java's SimpleDateFormat."""

import re
from datetime import UTC, datetime
from functools import lru_cache

# By letter, or by the whole run where its length matters.
_DIRECTIVES = {"y": "%Y", "yy": "%y", "Y": "%Y", "M": "%m", "MMM": "%b", "MMMM": "%B", "d": "%d", "D": "%j"}
_DIRECTIVES |= {"E": "%a", "EEEE": "%A", "H": "%H", "k": "%H", "h": "%I", "a": "%p", "m": "%M", "s": "%S", "S": "%f"}
_DIRECTIVES |= {"Z": "%z", "X": "%z", "z": "", "%": "%%", "''": "'"}
_ZONE_NAME = re.compile(r"\b(?:GMT|UTC|[A-Z]{1,3}[SDE]T)(?:[-+]\d\d:?\d\d)?\b")


def java_days(text: str, java_format: str) -> float:
    """Days since 1970. An offset is applied, but a zone's name is not: many stand for several zones."""
    pattern, names_zone = _translated(java_format)
    plain = _ZONE_NAME.sub("", text) if names_zone else text
    if pattern.endswith("%z"):
        plain = re.sub(r"(:\d\d(?:\.\d+)? ?[-+]\d\d)$", r"\g<1>00", plain)
    try:
        moment = datetime.strptime(" ".join(plain.split()), pattern)
    except (ValueError, re.error):
        raise ValueError(f'"{text[:40]}" is not a date of the form {java_format}') from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / 86400


@lru_cache(64)
def _translated(java_format: str) -> tuple[str, bool]:
    def directive(run: re.Match[str]) -> str:
        if run[1]:
            return run[1].replace("''", "'").replace("%", "%%")
        return _DIRECTIVES.get(run[0], _DIRECTIVES.get(run[0][0], run[0]))

    pattern = re.sub(r"''|'((?:[^']|'')+)'|([A-Za-z])\2*|%", directive, java_format)
    return " ".join(pattern.split()), "z" in re.sub("'[^']*'", "", java_format)
