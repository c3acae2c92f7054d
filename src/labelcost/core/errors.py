"""The errors and the warning that labelcost gives."""

import difflib
import importlib
import inspect
import warnings
from collections.abc import Iterable
from types import ModuleType
from typing import Any


class InputError(ValueError):
    """The input is wrong. The message names the place and the cause, and says what to do if there is a remedy.

    Examples
    --------
    >>> import labelcost as lc
    >>> try:
    ...     lc.get_cost("haming")
    ... except lc.InputError as error:
    ...     print(error)
    cost "haming": unknown name "haming". Did you mean "hamming"?
    """


class CheckError(Exception):
    """A model has failed ``Tagger.evaluate(check=True)``. Its attribute `figures` holds the results of the evaluation.

    Examples
    --------
    >>> import labelcost as lc
    >>> rows = [{"size": size / 7, "tags": ["small" if size < 40 else "large"]} for size in range(80)]
    >>> old = lc.Tagger(estimator=lc.BinaryRelevance(C=1)).fit(rows[::2], "tags")
    >>> new = lc.Tagger(estimator=lc.BinaryRelevance(C=1e-9)).fit(rows[::2], "tags")
    >>> try:
    ...     new.evaluate(rows[1::2], against=old, check=True)
    ... except lc.CheckError as error:
    ...     print(error.figures["against"]["gain"] < 0)
    True
    """

    def __init__(self, message: str, figures: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.figures = figures


class LabelcostWarning(UserWarning):
    """A remark about the input. It does not stop the work.

    Examples
    --------
    >>> import labelcost as lc, warnings
    >>> with warnings.catch_warnings(action="ignore", category=lc.LabelcostWarning):
    ...     model = lc.BinaryRelevance(C=1).fit([[0], [1]], [[0, 0], [1, 0]])  # The second label never occurs.
    """


def warn(message: str) -> None:
    """The warning points at the caller's own line, however deep in this package it is given."""
    frame = inspect.currentframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "labelcost":
        frame = frame.f_back
        level += 1
    warnings.warn(message, LabelcostWarning, stacklevel=level)


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers the closest of `known` or else lists the first few."""
    names = list(known)
    by_folded = {name.casefold(): name for name in names}
    close = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    if close:
        return f' Did you mean "{by_folded[close[0]]}"?'
    return f" Choose from {listing(names, 20)}." if names else ""


def listing(names: Iterable[object], most: int = 8) -> str:
    quoted = [f'"{name}"' for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f'{purpose} needs the "{extra}" extra. In the labelcost folder, run: pip install ".[{extra}]"'
        ) from error
