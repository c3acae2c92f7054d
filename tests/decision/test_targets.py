import re

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binomtest

import labelcost as lc
from labelcost.decision import Decider, Marginals
from labelcost.decision.rates import Rate, clustered
from labelcost.decision.targets import Trial, certify

NAMES = ["a", "b", "c"]
TARGETS = "[labels.a]\nmin_precision = 0.9\n[labels.b]\nmin_recall = 0.9\n[labels.c]\nmax_share = 0.2\n"


@pytest.fixture
def cost_of(write):
    return lambda text: lc.get_cost(write(text, "costs.toml")).bind(NAMES)


def drawn(seed, n_rows):
    """Probabilities that are too sure of themselves, the true ones, and labels."""
    rng = np.random.default_rng(seed)
    margins = 3 * rng.standard_normal((n_rows, 3)) - 1
    return expit(1.4 * margins), expit(margins), (rng.random(margins.shape) < expit(margins)).astype(np.int8)


def certified(cost, seed=0, n_rows=1500, units=None):
    stated, _, Y = drawn(seed, n_rows)
    policy = certify(cost, cost.rules, {}, Trial([Marginals(stated)], Y, None, np.ones(n_rows), units))
    return Decider(cost, cost.rules, policy=policy)


def rates(labels, truth):
    hits = (labels * truth).sum(axis=0)
    return hits[0] / labels[:, 0].sum(), hits[1] / truth[:, 1].sum(), labels[:, 2].mean()


def test_the_bound_is_that_of_clopper_and_pearson():
    for successes, trials in (45, 50), (50, 50), (1, 9):
        exact = binomtest(successes, trials, alternative="greater").proportion_ci(0.95).low
        assert Rate(successes / trials, trials).floor(0.05) == pytest.approx(exact)


def test_copies_within_a_unit_are_no_further_trials():
    won, ones = np.arange(40) % 4 > 0, np.ones(200)
    assert clustered(won, ones[:40], ones[:40], None) == pytest.approx((0.75, 40))
    assert clustered(np.repeat(won, 5), ones, ones, np.repeat(np.arange(40), 5)) == pytest.approx((0.75, 40))


def test_targets_hold_together_as_often_as_promised_and_are_not_far_overshot(cost_of):
    cost, (stated, truth, _) = cost_of(TARGETS), drawn(1000, 8000)
    reached = np.array([rates(certified(cost, seed).decide(Marginals(stated)).labels, truth) for seed in range(20)])
    assert ((reached[:, :2] >= 0.9).all(axis=1) & (reached[:, 2] <= 0.2)).mean() >= 0.85
    assert reached.mean(axis=0) == pytest.approx([0.93, 0.93, 0.18], abs=0.015)


@pytest.mark.parametrize("formula", ["f1", "f1 + 0.1*prices", "jaccard", "prices"])
def test_targets_are_met_under_rules_and_expected_costs_stay_in_the_users_prices(cost_of, formula):
    rest = f'cost = "{formula}"\n[rules]\nat_most = 2\n'
    decider = certified(cost_of(rest + "[labels.a]\nmin_precision = 0.86\n[labels.b]\nmin_recall = 0.9"), n_rows=800)
    stated, truth, _ = drawn(7, 3000)
    decision = decider.decide(Marginals(stated))
    assert decision.labels.sum(axis=1).max() == 2
    assert np.greater(rates(decision.labels, truth)[:2], [0.86, 0.9]).all()
    assert decider.policy.surcharges.any()
    sets = np.arange(8)[:, None] >> np.arange(3) & 1
    chances = np.where(sets[:, None], stated, 1 - stated).prod(axis=2)
    assert decision.expected_cost == pytest.approx((chances * cost_of(rest).pairwise(sets, decision.labels)).sum(0))


def test_a_target_that_is_met_already_changes_nothing(cost_of):
    policy = certified(cost_of("min_precision = 0.5")).policy
    assert not policy.surcharges.any()
    assert policy.findings["targets"][0]["added_cost"] == 0


def test_the_reported_price_gives_the_same_decisions(cost_of):
    decider, stated = certified(cost_of("miss = 4\n[labels.a]\nmin_precision = 0.9")), drawn(3, 500)[0]
    (finding,) = decider.policy.findings["targets"]
    assert (finding["priced"], finding["usual_price"]) == ("false_alarm", 1)
    prices = lc.Prices(4, [finding["price"], 1, 1])
    assert (lc.decide(stated, prices).labels == decider.decide(Marginals(stated)).labels).all()


def test_a_conflict_is_refused_with_a_level_that_can_be_had(cost_of):
    recall = "[labels.a]\nmin_recall = 0.95\nmin_precision = "
    with pytest.raises(lc.InputError, match=r"conflicts with min_recall = 0\.95 for a") as refusal:
        certified(cost_of(f"{recall}0.9"))
    best = float(re.search(r"can be had is min_precision = (0\.\d+)", str(refusal.value))[1])
    assert certified(cost_of(f"{recall}{best}")).policy.surcharges.any()
    with pytest.raises(lc.InputError):
        certified(cost_of(f"{recall}{best + 0.05}"))


def test_what_the_rows_or_the_rules_cannot_certify_is_refused(cost_of):
    with pytest.raises(lc.InputError, match=r"cannot be certified on 100 held-out rows.*would take about"):
        certified(cost_of("[labels.a]\nmin_precision = 0.97"), n_rows=100)
    with pytest.raises(lc.InputError, match="under the rules"):
        certified(cost_of('[labels.a]\nmin_recall = 0.5\n[rules]\nnever = ["a"]'))


def test_review_is_chows_rule_and_a_cap_is_a_higher_price(cost_of):
    stated = drawn(5, 4000)[0]
    free = lc.decide(stated, cost_of("miss = 3\n[review]\nprice = 0.4"))
    assert (free.review == (free.expected_cost > 0.4)).all()
    assert free.review.mean() > 0.3
    decider = certified(cost_of("miss = 3\n[review]\nprice = 0.4\nmax_share = 0.1"), n_rows=4000)
    capped = decider.decide(Marginals(stated))
    assert capped.review.mean() == pytest.approx(0.1, abs=0.015)
    assert capped.expected_cost[capped.review].min() > capped.expected_cost[~capped.review].max()
    assert decider.decide(Marginals(stated[:7])).review.tolist() == capped.review[:7].tolist()


@pytest.mark.parametrize("text", ["min_recall = 0.9", "[review]\nprice = 1\nmax_share = 0.1"])
def test_bare_probabilities_are_pointed_to_calibrate(cost_of, text):
    with pytest.raises(lc.InputError, match="--method calibrate"):
        lc.decide([[0.1, 0.2, 0.3]], cost_of(text))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("min_precision = 90", "Write 0.9"),
        ("[labels.a]\nmin_recall = 1", r"min_recall in \[labels.a\].*always so"),
        ("[labels.a]\nmin_precison = 0.9", "min_precision"),
        ("[labels.aa]\nmin_precision = 0.9", '"aa"'),
        ("confidence = 0.9", "there are none"),
        ("[review]\nmax_share = 0.1", "needs a price"),
        ("[review]\nprice = -1", r"price in \[review\]"),
        ("review = 3", r"section that starts with \[review\]"),
        ('cost = "macro_f1"\n[review]\nprice = 1', "one row"),
    ],
)
def test_faults_in_goals_are_named(cost_of, text, message):
    with pytest.raises(lc.InputError, match=message):
        cost_of(text)
