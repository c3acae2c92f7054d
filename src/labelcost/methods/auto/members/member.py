"""What every member offers: a `Recipe` fits it on a `Lesson`, and the fitted `Member` gives log odds for each label."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from labelcost.arrays import Array, Matrix
from labelcost.learners.points import Points
from labelcost.methods.base.task import Task
from labelcost.parts import Part

Widths = tuple[int, int]
_SUREST = 10  # In log odds. Beyond it, one member's confidence would drown the others.


@dataclass(frozen=True, eq=False)
class Views:
    """The same rows as `plain` scaled points and in the `viewed` form. Members keep in `found` what they need again."""

    plain: Points
    viewed: Points
    found: dict[Part, Matrix] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Member(Part):
    name: str

    def fits(self, plain: Widths, viewed: Widths, n_labels: int) -> bool:
        """Whether it takes rows of these widths, and gives this many outputs."""
        raise NotImplementedError

    def outputs(self, rows: Views) -> Array:
        raise NotImplementedError

    def log_odds(self, outputs: Array, prior: Array) -> Array:
        return np.clip(outputs, -_SUREST, _SUREST)


@dataclass(frozen=True, eq=False)
class Lesson:
    """The rows to learn from, in random order. The first `n_judged` weigh the members, and `n_priced` the whole."""

    task: Task
    rows: Views
    folds: list[tuple[Array, Array]]
    n_judged: int
    n_priced: int

    @property
    def capacity(self) -> int:
        """Many labels have more to learn, and share the price of a larger kernel and network."""
        return 2 if self.task.n_labels >= 100 else 1

    def gathered(self, by_fold: Sequence[Array]) -> Array:
        """The judged rows' outputs, from those for each fold's held-out rows."""
        outputs = np.zeros((self.n_judged, self.task.n_labels), dtype=np.float32)
        for (_, held), of_fold in zip(self.folds, by_fold, strict=True):
            outputs[held[held < self.n_judged]] = of_fold[held < self.n_judged]
        return outputs


class Fitted(NamedTuple):
    """`held_out` are outputs for the judged rows, each made without that row. A forest adds the priced rows' shares."""

    member: Member
    held_out: Array
    shares: Matrix = None


class Recipe:
    """Define `fit`, or else `jobs` that can run side by side and `joined` to make one member of their results."""

    def fit(self, lesson: Lesson) -> Fitted:
        raise NotImplementedError

    def jobs(self, lesson: Lesson) -> Sequence[Callable[[], Any]]:
        return [lambda: self.fit(lesson)]

    def joined(self, lesson: Lesson, results: list[Any]) -> Fitted:
        return results[0]
