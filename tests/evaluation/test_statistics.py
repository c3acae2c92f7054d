import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

from labelcost.experiments.folder import failure
from labelcost.experiments.result import Comparison


def comparison(costs, cost="hamming"):
    """From {data: {method: the cost on each split, or None for a failure}}."""
    runs = []
    for data, methods in costs.items():
        for method, values in methods.items():
            for split, value in enumerate(values):
                figures = {"test_cost": value, "train_cost": 0, "fit_seconds": 1, "predict_seconds": 1, "error": None}
                place = {"data": data, "method": method, "cost": cost, "setting": None, "split": split}
                runs.append(place | (failure("it broke") if value is None else figures))
    return Comparison(runs, "50/50", len(values), None)


@given(st.integers(0, 10**6), st.integers(2, 12))
def test_verdicts_are_those_of_scipys_paired_test(seed, n_splits):
    rng = np.random.default_rng(seed)
    shared = 10 * rng.normal(size=(8, n_splits))  # So large that an unpaired test would see only ties.
    a, b = shared + rng.normal(size=shared.shape), shared + rng.normal(size=(8, 1))
    result = comparison({str(i): {"a": a[i], "b": b[i]} for i in range(8)})
    test = stats.ttest_rel(a, b, axis=1)
    wins, losses = (int(((test.pvalue < 0.05) & (sign * test.statistic < 0)).sum()) for sign in (1, -1))
    assert [(t["method"], t["wins"], t["ties"], t["losses"]) for t in result.t_tests] == [
        ("a", wins, 8 - wins - losses, losses),
        ("b", losses, 8 - wins - losses, wins),
    ]
    assert result.means[0]["test_cost"] == approx(a[0].mean())
    assert result.means[0]["standard_error"] == approx(a[0].std(ddof=1) / np.sqrt(n_splits))


def test_equal_methods_tie_and_share_their_rank():
    result = comparison({"x": {"a": [1, 2], "b": [1, 2], "c": [2, 3]}, "y": {"a": [1, 1], "b": [3, 3], "c": [2, 2]}})
    assert [rank["mean_rank"] for rank in result.ranks] == [1.25, 2.25, 2.5]
    assert [result.t_tests[0][word] for word in ("rival", "wins", "ties", "losses")] == ["b", 1, 1, 0]


def test_failed_runs_are_left_out_of_pairs_and_said_so():
    result = comparison({"x": {"a": [None, 1, 5], "b": [0, 2, 6]}, "y": {"a": [None] * 3, "b": [1, 1, 1]}})
    assert result.t_tests[0]["wins"] == 1
    assert [rank["mean_rank"] for rank in result.ranks] == [2, 1]
    assert "(2 of 3)" in str(result) and "it broke" in str(result)


def test_f1_is_shown_as_a_score_with_the_highest_marked():
    table = comparison({"my_data & co|1": {"a": [0.2, 0.4], "b": [0.5, 0.5]}}, cost="f1").tables()[0]
    assert "*0.7000 ± 0.1000" in table.plain()
    assert r"| my_data & co\|1 | **0.7000 ± 0.1000** | 0.5000 ± 0.0000 |" in " ".join(table.markdown().split())
    assert r"my\_data \& co\textbar{}1 & \textbf{0.7000 $\pm$ 0.1000} & 0.5000 $\pm$ 0.0000 \\" in " ".join(
        table.latex().split()
    )
