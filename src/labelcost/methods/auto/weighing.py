"""From the members' held-out outputs to a stacker, and to probabilities that flatter neither."""

from itertools import chain

import numpy as np
from scipy import sparse

from labelcost.arrays import Array
from labelcost.methods.auto.members.member import Fitted, Lesson
from labelcost.methods.auto.stacker import Stacker
from labelcost.methods.auto.stacking import Evidence, fit_stacker, team_shares
from labelcost.threads import row_chunks, run_jobs

_LEAST_SHARE = 0.1  # A team that earns less adds more noise than it adds knowledge.


def weigh(lesson: Lesson, teams: list[list[Fitted]], n_parts: int) -> tuple[list[list[Fitted]], Stacker, Array]:
    """The teams, with those of no use but the first emptied; their stacker; and the judged rows' probabilities.

    A stacker flatters itself, so each of `n_parts` of those rows gets its probabilities from one that did not see it.
    """
    task, judged = lesson.task, slice(lesson.n_judged)
    units = np.arange(task.n_rows) if task.units is None else task.units
    weights = task.weights[:, None].astype(np.float32) * (np.ones(1, bool) if task.known is None else task.known)
    prior, own = _priors(task.Y, weights, units, judged)
    log_odds = np.array([one.member.log_odds(one.held_out, own) for one in chain(*teams)], dtype=np.float32)
    evidence = Evidence(log_odds, task.Y[judged], np.broadcast_to(weights[judged], own.shape), own)

    kept, trust = _trust(evidence, teams)
    if not kept.all():
        evidence = evidence._replace(log_odds=log_odds[np.repeat(kept, [len(team) for team in teams])])
    stacker = fit_stacker(evidence, prior, trust, task.n_jobs)
    probabilities, parts = np.zeros(own.shape, np.float32), np.unique(units[judged], return_inverse=True)[1] % n_parts

    def fill(part: int) -> None:
        other = fit_stacker(evidence.of(parts != part), prior, trust, task.n_jobs) if parts.any() else stacker
        rows = np.flatnonzero(parts == part)
        for chunk in row_chunks(len(rows), 2**17 // task.n_labels):
            probabilities[rows[chunk]] = other.probabilities(evidence.log_odds[:, rows[chunk]], own[rows[chunk]])

    list(run_jobs(fill, np.unique(parts), task.n_jobs))
    return [team if keep else [] for team, keep in zip(teams, kept, strict=True)], stacker, probabilities


def _trust(evidence: Evidence, teams: list[list[Fitted]]) -> tuple[Array, Array]:
    """Which teams to keep, and for each of their members an equal part of what its team earns."""
    sizes, is_hint = np.array([len(team) for team in teams]), np.array([team[0].is_hint for team in teams])
    shares, sample = np.eye(len(teams))[0], evidence.sample
    if (~is_hint).sum() > 1:
        means = np.array([team.mean(axis=0) for team in np.split(sample.log_odds, np.cumsum(sizes)[:-1])])
        shares[~is_hint] = team_shares(sample._replace(log_odds=means[~is_hint]))
    kept = (shares >= _LEAST_SHARE) | is_hint | (np.arange(len(teams)) == 0)
    return kept, np.repeat(shares[kept] / shares[kept].sum() / sizes[kept], sizes[kept])


def _priors(Y: Array, weights: Array, units: Array, judged: slice) -> tuple[Array, Array]:
    """Each label's share of all rows, and for each judged row its share of those outside that row's unit."""
    present, which = np.unique(units[judged], return_inverse=True)
    mates, hits = sparse.csr_matrix((np.ones(len(Y), np.float32), (units, np.arange(len(Y)))))[present], weights * Y
    positives, total = hits.sum(axis=0, dtype=np.float64), weights.sum(axis=0, dtype=np.float64)
    own = (np.maximum(positives - mates @ hits, 0) + 0.5) / (np.maximum(total - mates @ weights, 0) + 1)
    return (positives + 0.5) / (total + 1), np.clip(own, 1e-7, 1 - 1e-6).astype(np.float32)[which]
