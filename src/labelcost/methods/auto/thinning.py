"""Dropping large members that add nothing to what the others know."""

from dataclasses import replace

import numpy as np

from labelcost.arrays import Array
from labelcost.methods.auto.members.member import FEW_NUMBERS, Fitted, Lesson
from labelcost.methods.auto.weighing import weigh

_MOST_CELLS, _FEWEST_ROWS = 2**19, 200
_MOST_RISE = 0.001  # Of the held-out log loss, for all that are dropped together, with its standard error added.


def thinned(lesson: Lesson, teams: list[list[Fitted]], n_parts: int) -> list[list[Fitted]]:
    """The largest are tried first. Each team's last member stays: the first team's gives the label sets."""
    large = [one for team in teams for one in team[:-1] if one.member.n_numbers > FEW_NUMBERS]
    task, n_rows = lesson.task, min(lesson.n_judged, _MOST_CELLS // lesson.task.n_labels)
    if not large or n_rows < _FEWEST_ROWS:
        return teams
    rows, lesson = slice(n_rows), replace(lesson, n_judged=n_rows)
    units = np.arange(n_rows) if task.units is None else np.unique(task.units[rows], return_inverse=True)[1]

    def losses(teams: list[list[Fitted]]) -> Array:
        """Of each unit."""
        sampled = [[one._replace(held_out=one.held_out[rows]) for one in team] for team in teams]
        probabilities = weigh(lesson, sampled, n_parts)[2]
        cells = -np.log(np.where(task.Y[rows], probabilities, 1 - probabilities) + 1e-6)
        of_rows = task.weights[rows] * (cells if task.known is None else cells * task.known[rows]).sum(axis=1)
        return np.bincount(units, of_rows)

    with_all = losses(teams)
    for dropped in sorted(large, key=lambda one: -one.member.n_numbers):
        fewer = [[one for one in team if one is not dropped] for team in teams]
        rises = losses(fewer) - with_all
        if rises.mean() + rises.std() / len(rises) ** 0.5 < _MOST_RISE * with_all.mean():
            teams = fewer
    return teams
