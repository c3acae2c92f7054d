"""The cost file: prices, a formula and rules in TOML."""

import tomllib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from labelcost.costs.averaged import AveragedF1
from labelcost.costs.cost import Cost
from labelcost.costs.formula import AVERAGED, mentions
from labelcost.costs.formula_cost import FormulaCost
from labelcost.costs.prices import SIDES, Prices
from labelcost.costs.rules import Rules
from labelcost.errors import InputError, suggestion
from labelcost.io.encodings import decode_text
from labelcost.io.files import PathLike
from labelcost.limits import MAX_COST_FILE_BYTES

FORMAT_VERSION = 1
_KEYS = ("version", "cost", *SIDES, "labels", "rules")
_RULES = ("at_least", "at_most", "never", "alone", "never_together", "implies")


def read_cost_file(path: PathLike) -> Cost:
    try:
        with open(path, "rb") as file:
            raw = file.read(MAX_COST_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the cost file {path}: {error.strerror}.") from None
    if len(raw) > MAX_COST_FILE_BYTES:
        raise InputError(f"{path} is larger than {MAX_COST_FILE_BYTES // 2**20} MB, the limit for a cost file.")
    text = decode_text(raw, str(path))
    try:
        cost = _cost(_entries(text))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return replace(cost, source=Path(path).name) if isinstance(cost, FormulaCost) else cost


def _entries(text: str) -> dict[str, Any]:
    try:
        entries = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"not valid TOML: {error}. Write numbers as 2.5, with no currency sign, and names in straight quotes."
        ) from None
    if not entries:
        raise InputError("it states no prices, cost or rules.")
    return entries


def _cost(given: dict[str, Any]) -> Cost:
    version = given.get("version", FORMAT_VERSION)
    if version != FORMAT_VERSION:
        raise InputError(f"it has format version {version!r}, and this labelcost reads {FORMAT_VERSION}. Upgrade it.")
    entries = _known(given, _KEYS, "")
    rules = Rules(**_known(entries["rules"], _RULES, " in [rules]")) if "rules" in entries else None
    formula = entries.get("cost", "prices")
    if not isinstance(formula, str):
        raise InputError(f'cost must be a formula in quotes, such as "f1 + 0.1*prices", not {formula!r}.')
    priced = {key: entries[key] for key in (*SIDES, "labels") if key in entries}
    for side in SIDES:
        if isinstance(priced.get(side), list | dict):
            raise InputError(f"{side} must be one number. Give a label's own price under [labels.NAME].")
    if isinstance(priced.get("labels"), dict):
        priced["labels"] = {label: _spelt_alike(entry) for label, entry in priced["labels"].items()}
    if formula.strip().lower() in AVERAGED and not priced:
        return AveragedF1(formula.strip().lower(), rules=rules)
    return FormulaCost(formula, Prices(**priced) if priced or mentions(formula, "prices") else None, rules=rules)


def _spelt_alike(table: Any) -> Any:
    """Keys in lower case, with underscores for hyphens and spaces."""
    if not isinstance(table, dict):
        return table
    spelt: dict[str, Any] = {}
    for key, value in table.items():
        plain = key.strip().lower().replace("-", "_").replace(" ", "_")
        if plain in spelt:
            raise InputError(f'"{plain}" is given twice.')
        spelt[plain] = value
    return spelt


def _known(table: Any, keys: Sequence[str], place: str) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise InputError(f"rules must be a section that starts with [rules], not {table!r}.")
    entries: dict[str, Any] = _spelt_alike(table)
    for key in entries:
        if key not in keys:
            moved = " It belongs under [rules]." if key in _RULES else " It belongs above the first [section]."
            raise InputError(f'unknown key "{key}"{place}.{moved if key in _KEYS + _RULES else suggestion(key, keys)}')
    return entries
