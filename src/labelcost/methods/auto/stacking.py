"""Fitting the stacker to the members' out-of-fold log odds."""

from typing import NamedTuple

import numpy as np

from labelcost.arrays import Array
from labelcost.learners.regressions import logistic_regressions
from labelcost.methods.auto.stacker import N_CUES, Stacker, with_cues
from labelcost.threads import row_chunks, run_jobs

# How hard the members' weights are drawn to their trust, the cues' to 0, and a label's own to the shared ones.
_PULL_OF_MEMBERS, _PULL_OF_CUES, _PULL_OF_LABELS = 20.0, 6.0, 30.0
_PULL_OF_TEAMS = 3.0
_CELLS_FOR_SHARED = 1_000_000


class Evidence(NamedTuple):
    """Held-out `log_odds` (members, n, K) of labels `Y`, each cell's `weights`, and `priors` that leave its row out."""

    log_odds: Array
    Y: Array
    weights: Array
    priors: Array

    def of(self, rows: Array | slice) -> "Evidence":
        return Evidence(self.log_odds[:, rows], self.Y[rows], self.weights[rows], self.priors[rows])

    @property
    def sample(self) -> "Evidence":
        """Enough rows for weights that all labels share."""
        return self.of(slice(max(1, _CELLS_FOR_SHARED // self.Y.shape[1])))

    def shared_weights(self, inputs: Array, centre: Array, pull: Array, start: Array) -> Array:
        cells = inputs.reshape(1, len(inputs), -1), self.Y.reshape(1, -1), self.weights.reshape(1, -1)
        return logistic_regressions(*cells, centre, pull, start)[0]


def team_shares(means: Evidence) -> Array:
    """What each team earns, from its mean log odds. A weight for each team is sure where one for each member is not."""
    inputs = np.array([*means.log_odds, np.ones_like(means.priors), np.log(means.priors / (1 - means.priors))])
    first = np.eye(len(inputs))[0]
    weights = means.shared_weights(inputs, first, np.full(len(inputs), _PULL_OF_TEAMS), first)
    weights = np.maximum(weights, 1e-6 * first)[:-2]
    return weights / weights.sum()


def fit_stacker(evidence: Evidence, prior: Array, trust: Array, n_jobs: int | None) -> Stacker:
    """`trust` is each member's weight before any evidence."""
    (log_odds, Y, weights, priors), sample, mean_size = evidence, evidence.sample, float(prior.sum())
    centre = np.append(trust, np.zeros(N_CUES))
    pull = np.append(np.full(len(trust), _PULL_OF_MEMBERS), np.full(N_CUES, _PULL_OF_CUES))
    inputs = with_cues(log_odds, log_odds.mean(axis=0), priors, mean_size)
    first = sample.shared_weights(inputs[:, : len(sample.Y)], centre, pull, centre)
    inputs = with_cues(log_odds, np.tensordot(first.astype(np.float32), inputs, 1), priors, mean_size)
    common = sample.shared_weights(inputs[:, : len(sample.Y)], centre, pull, first)

    def own(labels: slice) -> Array:
        batch = np.ascontiguousarray(inputs[:, :, labels].transpose(2, 0, 1)), Y[:, labels].T, weights[:, labels].T
        return logistic_regressions(*batch, common, np.full(len(common), _PULL_OF_LABELS), common)

    second = np.vstack(list(run_jobs(own, row_chunks(len(prior), max(8, 2**16 // len(Y))), n_jobs)))
    return Stacker(prior, first, np.ascontiguousarray(second.T))
