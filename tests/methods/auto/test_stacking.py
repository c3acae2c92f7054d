import numpy as np
from scipy.special import expit

from labelcost.methods.auto.stacking import Evidence, fit_stacker


def stacked(log_odds, Y):
    prior, trust = Y.mean(axis=0), np.full(len(log_odds), 1 / len(log_odds))
    evidence = Evidence(log_odds.astype(np.float32), Y, np.ones(Y.shape), np.tile(prior, (len(Y), 1)))
    return fit_stacker(evidence, prior, trust, None).probabilities(log_odds, prior)


def test_each_label_trusts_the_member_that_knows_it():
    rng = np.random.default_rng(0)
    log_odds = 2 * rng.standard_normal((2, 6000, 2))
    truth = expit(np.column_stack([log_odds[0, :, 0], log_odds[1, :, 1]]))
    assert np.abs(stacked(log_odds, rng.random(truth.shape) < truth) - truth).mean() < 0.03


def test_a_strong_rival_lowers_a_label_that_it_excludes():
    rng = np.random.default_rng(1)
    Y = np.eye(4)[rng.integers(0, 4, 4000)]
    evidence = 2 * (2 * Y + rng.standard_normal(Y.shape)) - 2  # The log likelihood ratio of each label alone.
    truth = np.exp(evidence) / np.exp(evidence).sum(axis=1, keepdims=True)
    assert np.abs(stacked(evidence[None] - np.log(3), Y) - truth).mean() < 0.025
