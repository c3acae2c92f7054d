"""A comparison's figures as tables."""

from collections.abc import Callable

from labelcost.evaluation.metrics import is_named_like_a_score
from labelcost.evaluation.statistics import Record, grouped
from labelcost.reporting.text_table import TextTable, figure


def as_reported(cost_name: str, cost: float) -> float:
    """A cost as the literature reports it, which for F-scores and Jaccard is the score."""
    return 1 - cost if is_named_like_a_score(cost_name) else cost


def criterion_title(cost_name: str) -> str:
    if is_named_like_a_score(cost_name):
        return f"{cost_name} score (higher is better)"
    return f"{cost_name} (lower is better)"


def all_tables(
    means: list[Record], t_tests: list[Record], ranks: list[Record], failures: list[Record], swept: str | None
) -> list[TextTable]:
    methods = list(dict.fromkeys(cell["method"] for cell in means))
    tables = [_cost_table(cells, ranks, methods, swept) for cells in grouped(means, "cost")]
    if t_tests:
        tables.append(_t_test_table(t_tests, methods))
    cases = grouped(means, "data", "setting")
    title = "Seconds to train / to predict the test rows"
    tables.append(TextTable(title, *_grid(cases, methods, swept, _times), text_columns=2 if swept else 1))
    if failures:
        tables.append(_failure_table(failures, swept))
    return tables


def _grid(
    cases: list[list[Record]], methods: list[str], swept: str | None, show: Callable[[list[Record]], str]
) -> tuple[list[str], list[list[str]]]:
    rows = [[*_case_name(case[0], swept), *map(show, grouped(case, "method"))] for case in cases]
    return ["data", *([swept] if swept else []), *methods], rows


def _case_name(record: Record, swept: str | None) -> list[str]:
    return [record["data"], str(record["setting"])] if swept else [record["data"]]


def _cost_table(cells: list[Record], ranks: list[Record], methods: list[str], swept: str | None) -> TextTable:
    cost = cells[0]["cost"]
    cases = grouped(cells, "data", "setting")
    n_text_columns = 2 if swept else 1
    header, rows = _grid(cases, methods, swept, _mean)
    best = set()
    for row, case in enumerate(cases):
        costs = {column: cell["test_cost"] for column, cell in enumerate(case, n_text_columns) if cell["splits"]}
        if len(costs) > 1:
            lowest = min(costs.values())
            best |= {(row, column) for column in costs if costs[column] <= lowest + 1e-12}
    mean_ranks = [f"{rank['mean_rank']:.2f}" for rank in ranks if rank["cost"] == cost]
    if len(mean_ranks) > 1:
        rows.append(["mean rank", *[""] * (n_text_columns - 1), *mean_ranks])
    return TextTable(criterion_title(cost), header, rows, n_text_columns, frozenset(best))


def _mean(cells: list[Record]) -> str:
    (cell,) = cells
    if not cell["splits"]:
        return "-"
    text = figure(as_reported(cell["cost"], cell["test_cost"]))
    if cell["standard_error"] is not None:
        text += f" ± {figure(cell['standard_error'], cell['test_cost'])}"
    if cell["missing"]:
        text += f" ({cell['splits']} of {cell['splits'] + cell['missing']})"
    return text


def _times(cells: list[Record]) -> str:
    done = [cell for cell in cells if cell["splits"]]
    if not done:
        return "-"
    fit = sum(cell["fit_seconds"] for cell in done) / len(done)
    predict = sum(cell["predict_seconds"] for cell in done) / len(done)
    return f"{fit:,.2f} / {predict:,.3f}"


def _t_test_table(t_tests: list[Record], methods: list[str]) -> TextTable:
    sections = [(tests[0]["cost"], tests) for tests in grouped(t_tests, "cost")]
    if len(sections) > 1:
        sections.append(("all costs", t_tests))
    rows = [
        [cost, method, *(_wins_ties_losses(tests, method, rival) for rival in methods)]
        for cost, tests in sections
        for method in methods
    ]
    title = "Wins/ties/losses of each row's method against each column's, by paired t-test at 95%"
    return TextTable(title, ["cost", "method", *methods], rows, text_columns=2)


def _wins_ties_losses(t_tests: list[Record], method: str, rival: str) -> str:
    tests = [test for test in t_tests if (test["method"], test["rival"]) == (method, rival)]
    if not tests:
        return "-"
    totals = [sum(test[outcome] for test in tests) for outcome in ("wins", "ties", "losses")]
    return "/".join(map(str, totals))


def _failure_table(failures: list[Record], swept: str | None) -> TextTable:
    header = ["data", *([swept] if swept else []), "method", "cost", "runs", "cause"]
    rows = []
    for runs in grouped(failures, "data", "setting", "method", "cost", "error"):
        run = runs[0]
        rows.append([*_case_name(run, swept), run["method"], run["cost"], str(len(runs)), run["error"]])
    return TextTable("Runs with no result", header, rows, text_columns=len(header))
