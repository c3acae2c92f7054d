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
from labelcost.costs.goals import TARGETS, Goals, Review, Target
from labelcost.costs.prices import SIDES, Prices
from labelcost.costs.rules import Rules
from labelcost.errors import InputError, suggestion
from labelcost.io.encodings import decode_text
from labelcost.io.files import PathLike
from labelcost.limits import MAX_COST_FILE_BYTES

FORMAT_VERSION = 1
_KEYS = ("version", "cost", *SIDES, *TARGETS, "confidence", "labels", "rules", "review")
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
        cost = cost_of_entries(_entries(text))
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


def cost_of_entries(given: dict[str, Any]) -> Cost:
    """The cost that a cost file of this content states. It opens no file."""
    version = given.get("version", FORMAT_VERSION)
    if version != FORMAT_VERSION:
        raise InputError(f"it has format version {version!r}, and this labelcost reads {FORMAT_VERSION}. Upgrade it.")
    entries = _known(given, _KEYS, "")
    rules = Rules(**_known(entries["rules"], _RULES, "rules")) if "rules" in entries else None
    formula = entries.get("cost", "prices")
    if not isinstance(formula, str):
        raise InputError(f'cost must be a formula in quotes, such as "f1 + 0.1*prices", not {formula!r}.')
    priced = {key: entries[key] for key in (*SIDES, "labels") if key in entries}
    for side in SIDES:
        if isinstance(priced.get(side), list | dict):
            raise InputError(f"{side} must be one number. Give a label's own price under [labels.NAME].")
    if isinstance(priced.get("labels"), dict):
        priced["labels"] = {label: _spelt_alike(entry) for label, entry in priced["labels"].items()}
    goals = _goals(entries, priced)
    if formula.strip().lower() in AVERAGED and not priced:
        if goals and goals.review:
            raise InputError(f"[review] weighs a price against the cost of one row, and {formula} has none. Use f1.")
        return AveragedF1(formula.strip().lower(), rules=rules, goals=goals)
    return FormulaCost(
        formula, Prices(**priced) if priced or mentions(formula, "prices") else None, rules=rules, goals=goals
    )


def _goals(entries: dict[str, Any], priced: dict[str, Any]) -> Goals | None:
    """Each label's targets are taken out of `priced`, which is left with prices alone."""
    targets = [Target(key, entries[key]) for key in TARGETS if key in entries]
    if isinstance(priced.get("labels"), dict):
        for label, entry in priced["labels"].items():
            if isinstance(entry, dict):
                targets += [Target(key, entry.pop(key), label) for key in TARGETS if key in entry]
        if targets and not any(priced["labels"].values()):
            del priced["labels"]
    review = _known(entries["review"], ("price", "max_share"), "review") if "review" in entries else None
    if review is not None and "price" not in review:
        raise InputError("[review] needs a price: what it costs to have a person decide one row. It may be 0.")
    if not targets and review is None:
        if "confidence" in entries:
            raise InputError("confidence is that of targets, and there are none. Add one, such as min_precision = 0.9.")
        return None
    return Goals(
        tuple(targets), entries.get("confidence", Goals.confidence), None if review is None else Review(**review)
    )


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


def _known(table: Any, keys: Sequence[str], section: str) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise InputError(f"{section} must be a section that starts with [{section}], not {table!r}.")
    place = f" in [{section}]" if section else ""
    entries: dict[str, Any] = _spelt_alike(table)
    for key in entries:
        if key not in keys:
            moved = " It belongs under [rules]." if key in _RULES else " It belongs above the first [section]."
            raise InputError(f'unknown key "{key}"{place}.{moved if key in _KEYS + _RULES else suggestion(key, keys)}')
    return entries
