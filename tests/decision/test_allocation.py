import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

import labelcost as lc
from labelcost.costs import RowPrices
from labelcost.costs.cost_file import overlay_of_entries
from labelcost.costs.settings import cost_of
from labelcost.decision import Decider, Marginals, Shortlist, WeightedSets, column_generation
from labelcost.decision.allocation import allocate
from labelcost.decision.capacity_report import capacity_notes
from labelcost.decision.policy import Policy
from tests.definitions import COSTS, every_set, independent_weights, is_legal

NAMES = ("a", "b", "c", "d")
SETS = every_set(len(NAMES))
RULES = [
    {},
    {"at_most": 1},
    {"at_least": 1},
    {"implies": {0: [1]}},
    {"never_together": [[0, 1], [1, 2], [0, 2]]},
    {"at_least": 1, "alone": [3], "implies": {2: [0]}},
]


def settings(entries, columns=None, per=None, names=NAMES):
    cost = cost_of(overlay_of_entries(entries)).bind(names)
    if columns is None:
        return cost
    return cost.with_prices(RowPrices(len(next(iter(columns.values()))), columns, per))


def allocated(cost, distribution, runner_up=False):
    return allocate(Decider(cost, cost.rules, runner_up, policy=Policy.without_held_out(cost)), distribution).decision


def random_case(seed):
    """A cost file with caps, the rows' distribution, and each row's cost and spending for every set, by loops."""
    rng = np.random.default_rng(seed)
    n_rows = int(rng.integers(2, 14))
    value, minutes, fee = rng.lognormal(1, 1, n_rows), rng.uniform(0, 3, n_rows), rng.uniform(0, 2, n_rows)
    if rng.random() < 0.5:
        P = rng.choice([0.3, 0.6, 0.9], (n_rows, 4)) if rng.random() < 0.3 else rng.random((n_rows, 4))
        distribution, weights = Marginals(P), np.array([independent_weights(p, SETS) for p in P])
    else:
        weights = rng.dirichlet(np.full(len(SETS), 0.3), n_rows)
        distribution = WeightedSets(sparse.csr_matrix(SETS), sparse.csr_matrix(weights))

    entries = {"rules": RULES[rng.integers(len(RULES))], "labels": {name: {} for name in NAMES}}
    formula = rng.choice(["prices", "prices", "f1", "jaccard", "5*fn + fp"])
    if_right = np.zeros(n_rows)
    if formula == "prices":
        entries |= {"miss": "value", "hit": 0.25}
        misses, alarms, hits = SETS @ (1 - SETS).T, (1 - SETS) @ SETS.T, SETS @ SETS.T
        costs = value[:, None] * (weights @ misses) + weights @ (alarms + 0.25 * hits)
        if_right = 0.25 * weights @ SETS.sum(axis=1)
    else:
        entries["cost"] = str(formula)
        costs = weights @ np.array([[COSTS[formula](y, p) for p in SETS] for y in SETS])

    for name in rng.permutation(NAMES)[: rng.integers(1, 5)]:
        entries["labels"][str(name)]["max_rows"] = int(rng.integers(0, n_rows // 2 + 2))
    spend = np.zeros((n_rows, 4))
    if rng.random() < 0.6:
        entries |= {"budget": float(rng.uniform(0, 1.5 * n_rows)), "spend": 1}
        entries["labels"]["a"]["spend"] = "minutes"
        entries["labels"]["d"]["spend"] = 0.3
        spend[:] = [0, 1, 1, 0.3]
        spend[:, 0] = minutes
    review_costs = None
    if rng.random() < 0.4:
        entries["review"] = {"price": "fee"} | ({"max_rows": int(rng.integers(0, 4))} if rng.random() < 0.7 else {})
        review_costs = fee + if_right
    cost = settings(entries, {"value": value, "minutes": minutes, "fee": fee})
    return entries, cost, distribution, costs, spend, review_costs


def least_total(entries, costs, spend, review_costs):
    """One integer programme with a variable for every row, set and choice of review. None if it has no solution."""
    n_rows = len(costs)
    rules = lc.Rules(**entries["rules"])
    legal = [number for number, labels in enumerate(SETS) if is_legal(labels, rules)]
    modes = [0] if review_costs is None else [0, 1]
    rows, sets, reviewed = np.array([(row, each, mode) for row in range(n_rows) for each in legal for mode in modes]).T
    objective = costs[rows, sets] if review_costs is None else np.where(reviewed, review_costs[rows], costs[rows, sets])
    constraints = [LinearConstraint(rows == np.arange(n_rows)[:, None], 1, 1)]
    for column, name in enumerate(NAMES):
        constraints.append(LinearConstraint(SETS[sets, column], ub=entries["labels"][name].get("max_rows", np.inf)))
    constraints.append(LinearConstraint((spend[rows] * SETS[sets]).sum(axis=1), ub=entries.get("budget", np.inf)))
    constraints.append(LinearConstraint(reviewed, ub=entries.get("review", {}).get("max_rows", np.inf)))
    result = milp(
        1e3 * objective, integrality=1, bounds=Bounds(0, 1), constraints=constraints, options={"mip_rel_gap": 0}
    )
    return result.fun / 1e3 if result.success else None


def check_against_an_integer_programme(seed):
    entries, cost, distribution, costs, spend, review_costs = random_case(seed)
    least = least_total(entries, costs, spend, review_costs)
    if least is None:
        with pytest.raises(lc.InputError, match="keep within the caps"):
            allocated(cost, distribution)
        return
    decision = allocated(cost, distribution)
    labels = decision.labels
    assert all(is_legal(row, lc.Rules(**entries["rules"])) for row in labels)
    assert all(labels[:, j].sum() <= entries["labels"][name].get("max_rows", np.inf) for j, name in enumerate(NAMES))
    assert (spend * labels).sum() <= entries.get("budget", np.inf)
    own_costs = costs[np.arange(len(costs)), labels @ [8, 4, 2, 1]]
    assert decision.expected_cost == pytest.approx(own_costs, abs=1e-5)
    if review_costs is not None:
        assert decision.review.sum() <= entries["review"].get("max_rows", np.inf)
        own_costs = np.where(decision.review, review_costs, own_costs)
    # A reviewed row's own labels have a tiny weight, which may tip a near tie.
    assert own_costs.sum() == pytest.approx(least, abs=1e-6 if review_costs is None else 1e-3)
    assert decision.capacity["expected_cost"] == pytest.approx(own_costs.sum(), abs=1e-5)
    assert decision.capacity["bound"] == decision.capacity["expected_cost"]


@pytest.mark.parametrize("seed", range(60))
def test_the_answers_are_those_of_an_integer_programme(seed, capfd):
    check_against_an_integer_programme(seed)
    assert capfd.readouterr().out == ""  # Answers may be on their way to standard output.


def test_one_cap_takes_the_rows_that_save_most_and_one_more_is_worth_the_next():
    rng = np.random.default_rng(0)
    p, value = rng.random(9000), rng.lognormal(2, 1, 9000)
    entries = {"miss": "value", "hit": 1, "labels": {"call": {"max_rows": 500}}}
    decision = allocated(settings(entries, {"value": value}, names=("call",)), Marginals(p[:, None]))
    savings = p * value - 1
    best_first = np.argsort(-savings)
    assert set(np.flatnonzero(decision.labels)) == set(best_first[:500])
    (cap,) = decision.capacity["caps"]
    assert cap["worth"] == pytest.approx(savings[best_first[500]])
    assert (cap["label"], cap["used"], cap["wanted"]) == ("call", 500, (savings > 0).sum())
    assert decision.capacity["cost_without_caps"] == pytest.approx(np.minimum(p * value, 1).sum())


@pytest.mark.parametrize("seed", range(4))
def test_the_bound_holds_where_a_sample_starts_the_search_and_no_proof_ends_it(seed, monkeypatch):
    monkeypatch.setattr(column_generation, "_FEW_ROWS", 30)
    monkeypatch.setattr(column_generation, "_FIRST_LINEAR_OPTIONS", 10)
    monkeypatch.setattr(column_generation, "_FIRST_INTEGER_OPTIONS", 2)
    monkeypatch.setattr(column_generation, "_MOST_OPTIONS_FOR_A_PROOF", -1000)
    rng = np.random.default_rng(seed)
    P, minutes = rng.random((150, 4)), rng.uniform(0, 3, 150)
    labels = {"a": {"max_rows": 20}, "b": {"max_rows": 35}, "c": {}, "d": {}}
    entries = {"cost": "f1", "rules": RULES[seed], "budget": 260.0, "spend": "minutes", "labels": labels}
    decision = allocated(settings(entries, {"minutes": minutes}), Marginals(P))
    table = np.array([[COSTS["f1"](y, p) for p in SETS] for y in SETS])
    costs = np.array([independent_weights(p, SETS) for p in P]) @ table
    least = least_total(entries, costs, np.tile(minutes[:, None], 4), None)
    report = decision.capacity
    assert minutes @ decision.labels.sum(axis=1) <= 260
    assert report["bound"] - 1e-6 <= least <= report["expected_cost"] + 1e-6 <= 1.01 * report["bound"]


def test_each_value_of_per_is_a_batch_of_its_own():
    rng = np.random.default_rng(1)
    P, value = rng.random((40, 4)), rng.lognormal(1, 1, 40)
    days = rng.choice(np.array(["Mon", "mon", "Tue", "Wed"], object), 40)
    entries = {"miss": "value", "budget": 9, "spend": 1, "labels": {"a": {"max_rows": 2}}}
    together = allocated(settings(entries | {"per": "day"}, {"value": value}, days), Marginals(P), runner_up=True)
    for spellings in ["Mon", "mon"], ["Tue"], ["Wed"]:
        rows = np.isin(days, spellings)
        alone = allocated(settings(entries, {"value": value[rows]}), Marginals(P[rows]), runner_up=True)
        assert (together.labels[rows] == alone.labels).all()
        assert together.runner_up_extra_cost[rows] == pytest.approx(alone.runner_up_extra_cost)
    assert (together.runner_up != together.labels).any(axis=1).all()
    assert together.capacity["batches"] == 3


def test_only_the_caps_that_bind_are_reported_and_a_column_of_times_shows_itself():
    entries = {"miss": 9, "budget": 2, "labels": {"a": {"max_rows": 1, "spend": 1}}}
    P = np.random.default_rng(5).uniform(0.5, 1, (6, 4))
    assert [cap["cap"] for cap in allocated(settings(entries), Marginals(P)).capacity["caps"]] == ["max_rows"]
    cost = settings(entries | {"per": "at"}, {"": np.zeros(6)}, np.array([f"09:0{n}" for n in range(6)], object))
    notes = capacity_notes(allocated(cost, Marginals(P)).capacity, cost)
    assert notes == ['No cap is reached for any of the 6 values of "at".']


def test_equal_rows_share_a_cap_exactly():
    entries = {"cost": "5*fn + fp", "budget": 0.3, "labels": {"a": {"max_rows": 7}, "b": {"spend": 0.1}}}
    decision = allocated(settings(entries), Marginals(np.full((5000, 4), 0.5)))
    assert decision.labels.sum(axis=0).tolist() == [7, 3, 5000, 5000]


def test_a_shortlist_is_allocated_like_its_dense_probabilities():
    rng = np.random.default_rng(2)
    P, value = rng.random((30, 4)), rng.lognormal(1, 1, 30)
    entries = {"miss": "value", "budget": 60, "spend": "value", "rules": RULES[3], "labels": {"b": {"max_rows": 9}}}
    cost = settings(entries, {"value": value})
    order = np.argsort(-P, axis=1)
    listed = allocated(cost, Shortlist(order, np.take_along_axis(P, order, axis=1), np.zeros(30), 4))
    dense = allocated(cost, Marginals(P))
    assert (listed.labels.toarray() == dense.labels).all()
    assert listed.expected_cost == pytest.approx(dense.expected_cost)


@pytest.mark.parametrize("formula", ["jaccard", "f1"])
def test_many_labels_and_a_search_keep_the_caps_too(formula):
    names = tuple("abcdefghijkl")
    P = np.random.default_rng(3).random((12, len(names)))
    cost = settings({"cost": formula, "labels": {"a": {"max_rows": 1}, "b": {"max_rows": 0}}}, names=names)
    decision = allocated(cost, Marginals(P))
    assert decision.labels[:, :2].sum(axis=0).tolist() == [1, 0]
    assert (decision.capacity["bound"] is None) == (formula == "jaccard")


def test_pools_are_joined_with_each_set_once():
    rng = np.random.default_rng(4)
    parts = []
    for _ in range(3):
        pool = sparse.csr_matrix(SETS[rng.permutation(16)[:9]].astype(np.int8))
        parts.append(WeightedSets(pool, sparse.csr_matrix(rng.dirichlet(np.ones(9), 5))))
    whole = WeightedSets.concatenate(parts)
    assert whole.pool.shape[0] <= 16
    assert whole.over_all_sets() == pytest.approx(np.vstack([part.over_all_sets() for part in parts]))


def calls_within(budget, value, minutes, p):
    entries = {"miss": "value", "false_alarm": 0, "budget": budget, "spend": "minutes"}
    cost = settings(entries, {"value": value, "minutes": minutes}, names=("call",))
    return allocated(cost, Marginals(p[:, None]))


@pytest.mark.parametrize("outlier", [999_999_999, 1e13, 1e30])
@pytest.mark.parametrize("budget", [0, 40])
def test_a_row_that_the_budget_cannot_pay_for_does_not_change_the_others(outlier, budget):
    rng = np.random.default_rng(0)
    p, value, minutes = rng.random(60), rng.lognormal(2, 1, 60), rng.uniform(1, 9, 60)
    minutes[0] = outlier
    without = calls_within(budget, value[1:], minutes[1:], p[1:])
    decision = calls_within(budget, value, minutes, p)
    assert decision.labels[:, 0].tolist() == [0, *without.labels[:, 0]]
    (cap,) = decision.capacity["caps"]
    assert cap["wanted"] == pytest.approx(minutes.sum())
    assert cap["worth"] == pytest.approx(without.capacity["caps"][0]["worth"])


@pytest.mark.parametrize(("money", "time"), [(1e-12, 1), (1e12, 1), (1, 1e-15), (1, 1e15)])
def test_the_units_of_the_prices_and_of_the_budget_do_not_matter(money, time):
    rng = np.random.default_rng(0)
    p, value, minutes = rng.random(300), rng.lognormal(2, 1, 300), rng.uniform(1, 9, 300)
    usual = calls_within(400, value, minutes, p)
    scaled = calls_within(400 * time, value * money, minutes * time, p)
    assert (scaled.labels == usual.labels).all()
    assert scaled.capacity["caps"][0]["worth"] * time / money == pytest.approx(usual.capacity["caps"][0]["worth"])
