"""The default's members, and which of them each `effort` fits.

A new member is a module here with its stored `Member` and its `Recipe`, and an entry in the plans below. Prediction
imports them all, so none may import scikit-learn.
"""

from typing import NamedTuple

from labelcost.methods.auto.members.forest import Trees
from labelcost.methods.auto.members.kernel import Kernel
from labelcost.methods.auto.members.linear import Linear
from labelcost.methods.auto.members.member import Recipe
from labelcost.methods.auto.members.network import Networks


class Plan(NamedTuple):
    """The last recipe is for the forest, which the label sets come from."""

    n_folds: int
    recipes: tuple[Recipe, ...]


class Effort(NamedTuple):
    few_rows: Plan
    many_rows: Plan


_LINEAR, _FOCUSED, _PLAIN = Linear(on_view=True), Linear(focused=True), Linear()
_BEST = _LINEAR, _FOCUSED, _PLAIN, Networks(repeats=2)

EFFORTS = {
    "fast": Effort(
        few_rows=Plan(n_folds=3, recipes=(Kernel(sharpness=2, n_landmarks=600), _FOCUSED, Trees(n_trees=60))),
        many_rows=Plan(n_folds=3, recipes=(Kernel(sharpness=1.5, n_landmarks=600), _FOCUSED, Trees(n_trees=20))),
    ),
    "normal": Effort(
        few_rows=Plan(
            n_folds=5,
            recipes=(Kernel(sharpness=1), Kernel(sharpness=3), _LINEAR, _FOCUSED, Networks(), Trees(n_trees=300)),
        ),
        many_rows=Plan(n_folds=3, recipes=(Kernel(sharpness=1.5), _LINEAR, _FOCUSED, Networks(), Trees(n_trees=100))),
    ),
    "best": Effort(
        few_rows=Plan(
            n_folds=10,
            recipes=(*(Kernel(sharpness=s, n_landmarks=3500) for s in (0.5, 2, 6)), *_BEST, Trees(n_trees=1000)),
        ),
        many_rows=Plan(
            n_folds=5, recipes=(*(Kernel(sharpness=s, n_landmarks=3500) for s in (1, 3)), *_BEST, Trees(n_trees=300))
        ),
    ),
}
