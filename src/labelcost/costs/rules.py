"""Which label sets may be predicted."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np

from labelcost.arrays import Array
from labelcost.costs.labels import Label, LabelIndex, LabelNames, as_label, label_matrix
from labelcost.costs.legal_sets import LegalSets
from labelcost.costs.satisfiable import any_exists
from labelcost.costs.value import Value
from labelcost.errors import InputError

_MOST_SHOWN = 12
_SECONDS_TO_FIND_A_SET = 0.6  # For up to 1,000 labels. Whether one exists is as hard as finding an independent set.
_FIELDS = {"at_most": "most", "never": "never", "alone": "alone", "never_together": "exclusive", "implies": "implies"}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Rules(Value, kind="costs.rules"):
    """What every prediction obeys. Labels are names or column numbers.

    Parameters
    ----------
    at_least, at_most : int, optional
        Bounds on the number of labels. Set both for an exact number.
    never : list of labels
        These are not predicted.
    alone : list of labels
        These are predicted only with no other.
    never_together : list of lists of labels
        Of each list, at most one is predicted.
    implies : mapping, optional
        From a label to those that must come with it.
    banned : array-like of shape (n, K), optional
        True for the labels that a row may not get. Give it at prediction.

    Examples
    --------
    >>> import labelcost as lc
    >>> lc.decide([[0.3, 0.4, 0.1]], "hamming", lc.Rules(at_least=1, implies={1: [2]})).labels
    array([[1, 0, 0]], dtype=int8)
    """

    at_least: int = 0
    at_most: int | None = None
    never: Any = ()
    alone: Any = ()
    never_together: Any = ()
    implies: Any = None
    banned: Any = None

    def __post_init__(self) -> None:
        self._set("at_least", _count(0 if self.at_least is None else self.at_least, "at_least"))
        self._set("at_most", None if self.at_most is None else _count(self.at_most, "at_most"))
        if self.at_most is not None and self.at_least > self.at_most:
            raise InputError(f"no label set satisfies at_least = {self.at_least} and at_most = {self.at_most}.")
        self._set("never", _labels(self.never, "never"))
        self._set("alone", _labels(self.alone, "alone"))
        self._set("never_together", _groups(self.never_together))
        if not isinstance(self.implies, Mapping | None):
            raise InputError('implies must map a label to those it needs, as in { chargeback = ["billing"] }.')
        implies = {as_label(a, "implies"): _labels(b, f"implies.{a}") for a, b in (self.implies or {}).items()}
        self._set("implies", implies or None)
        if self.banned is not None:
            self._set("banned", label_matrix(self.banned, "banned").astype(bool))

    def bind(self, label_names: Sequence[str]) -> LegalSets:
        """The sets of these labels that the rules allow. Rules that allow none are refused."""
        names = tuple(label_names)
        bound = self.__dict__.get("_bound")
        if bound is None or bound[0] != names:
            bound = self.__dict__["_bound"] = names, self._satisfiable(names)
        return bound[1]

    def joined(self, other: "Rules") -> "Rules":
        """Both sets of rules at once."""
        mine, theirs = self.implies or {}, other.implies or {}
        masks = [mask for mask in (self.banned, other.banned) if mask is not None]
        return Rules(
            at_least=max(self.at_least, other.at_least),
            at_most=min((most for most in (self.at_most, other.at_most) if most is not None), default=None),
            never=self.never + other.never,
            alone=self.alone + other.alone,
            never_together=self.never_together + other.never_together,
            implies={label: mine.get(label, ()) + theirs.get(label, ()) for label in mine | theirs},
            banned=np.logical_or.reduce(masks) if masks else None,
        )

    def __repr__(self) -> str:
        return _shown(self._given())

    def _given(self) -> dict[str, Any]:
        given = {name: value for name, value in self.__getstate__().items() if value is not None}
        unset = [name for name in ("at_least", "never", "alone", "never_together") if not given[name]]
        return {name: value for name, value in given.items() if name not in unset}

    def _satisfiable(self, names: LabelNames) -> LegalSets:
        legal, seconds = self._legal_sets(names), _SECONDS_TO_FIND_A_SET * max(1, len(names) / 1000)
        if exists := any_exists(legal, seconds):
            return legal
        if exists is None:
            raise InputError(
                f"a search of {seconds:.1f} s found no set of the {len(names)} labels that satisfies {self!r}. "
                "There may be none, and every row would need such a search. Lower at_least, or loosen another rule."
            )
        free, needed = Rules()._legal_sets(names), self._given()
        needed.pop("banned", None)
        for rule in [rule for rule in _FIELDS if rule in needed]:  # Name only those that take part in the conflict.
            without = replace(legal, **{_FIELDS[rule]: getattr(free, _FIELDS[rule])})
            if any_exists(without, seconds / 4) is False:
                legal = without
                del needed[rule]
        raise InputError(f"no set of the {len(names)} labels satisfies {_shown(needed)}. Loosen one of these rules.")

    def _legal_sets(self, names: LabelNames) -> LegalSets:
        index = LabelIndex(names)

        def columns(labels: Iterable[Label], place: str) -> Array:
            return np.array([index.find(label, place) for label in labels], dtype=np.intp)

        def mask(labels: tuple[Label, ...], place: str) -> Array:
            return np.bincount(columns(labels, place), minlength=len(names)) > 0

        if self.banned is not None and self.banned.shape[1] != len(names):
            raise InputError(f"banned has {self.banned.shape[1]} columns, but there are {len(names)} labels.")
        pairs = (label for a, needs in (self.implies or {}).items() for b in needs for label in (a, b))
        return LegalSets(
            fewest=self.at_least,
            most=len(names) if self.at_most is None else min(self.at_most, len(names)),
            never=mask(self.never, "never"),
            alone=mask(self.alone, "alone"),
            exclusive=tuple(np.unique(columns(group, "never_together")) for group in self.never_together),
            implies=columns(pairs, "implies").reshape(-1, 2),
            banned=self.banned,
        )


def _shown(rules: Mapping[str, Any]) -> str:
    return f"Rules({', '.join(f'{name}={_abridged(value)}' for name, value in rules.items())})"


def _abridged(value: Any) -> str:
    if not isinstance(value, dict | tuple):
        return repr(value)
    items = [
        f"{item!r}: {_abridged(value[item])}" if isinstance(value, dict) else _abridged(item)
        for item in islice(value, _MOST_SHOWN)
    ]
    inside = ", ".join(items) + (f", ... and {len(value) - len(items):,} more" if len(value) > len(items) else "")
    return f"{{{inside}}}" if isinstance(value, dict) else f"({inside}{',' * (len(value) == 1)})"


def _count(given: Any, place: str) -> int:
    if isinstance(given, float) and given.is_integer():
        given = int(given)
    if not isinstance(given, Integral) or isinstance(given, bool) or int(given) < 0:
        raise InputError(f"{place} must be a whole number, 0 or more, not {given!r}.")
    return int(given)


def _is_list(given: Any) -> bool:
    return isinstance(given, list | tuple | set | frozenset | range | np.ndarray)


def _labels(given: Any, place: str) -> tuple[Label, ...]:
    labels = given if _is_list(given) else () if given is None else [given]
    return tuple(as_label(label, place) for label in labels)


def _groups(given: Any) -> tuple[tuple[Label, ...], ...]:
    groups = () if given is None else given
    if not _is_list(groups) or not all(_is_list(group) and len(group) >= 2 for group in groups):
        raise InputError(
            f'never_together must be lists of two or more labels, as in [["refund", "upsell"]], not {given!r:.80}.'
        )
    return tuple(_labels(group, "never_together") for group in groups)
