"""Means, paired t-tests and mean ranks of a comparison's runs."""

from collections import Counter
from collections.abc import Iterable
from itertools import permutations
from typing import Any

import numpy as np
from scipy import stats

Record = dict[str, Any]


def grouped(records: Iterable[Record], *fields: str) -> list[list[Record]]:
    """Groups of records that agree in `fields`, in order of first appearance."""
    groups: dict[str, list[Record]] = {}
    for record in records:
        groups.setdefault(repr([record[field] for field in fields]), []).append(record)
    return list(groups.values())


def means(runs: list[Record]) -> list[Record]:
    cells = []
    for group in grouped(runs, "cost", "data", "setting", "method"):
        done = [run for run in group if run["error"] is None]
        costs = [run["test_cost"] for run in done]
        cell = {field: group[0][field] for field in ("data", "method", "cost", "setting")}
        cell |= {"splits": len(done), "missing": len(group) - len(done)}
        for field in ("test_cost", "train_cost", "fit_seconds", "predict_seconds"):
            cell[field] = float(np.mean([run[field] for run in done])) if done else None
        cells.append(cell | {"standard_error": float(stats.sem(costs)) if len(costs) > 1 else None})
    return cells


def t_tests(runs: list[Record]) -> list[Record]:
    """For each cost and ordered pair of methods: the data sets on which the first wins, ties and loses at 95%."""
    tally: dict[tuple[str, str, str], Counter[str]] = {}
    for case in grouped((run for run in runs if run["error"] is None), "cost", "data", "setting"):
        costs = {own[0]["method"]: {run["split"]: run["test_cost"] for run in own} for own in grouped(case, "method")}
        for method, rival in permutations(costs, 2):
            gaps = [cost - costs[rival][split] for split, cost in costs[method].items() if split in costs[rival]]
            if len(gaps) > 1:
                tally.setdefault((case[0]["cost"], method, rival), Counter())[_verdict(gaps)] += 1
    return [
        {"cost": cost, "method": method, "rival": rival} | {word: counts[word] for word in ("wins", "ties", "losses")}
        for (cost, method, rival), counts in tally.items()
    ]


def mean_ranks(cells: list[Record]) -> list[Record]:
    """Rank 1 is the cheapest. Only data sets on which every method has a figure count, so that ranks compare."""
    ranks = []
    for of_cost in grouped(cells, "cost"):
        cases = [case for case in grouped(of_cost, "data", "setting") if all(cell["splits"] for cell in case)]
        if cases:
            costs = np.round([[cell["test_cost"] for cell in case] for case in cases], 12)
            for cell, rank in zip(cases[0], stats.rankdata(costs, axis=1).mean(axis=0), strict=True):
                ranks.append({"cost": cell["cost"], "method": cell["method"], "mean_rank": float(rank)})
    return ranks


def _verdict(gaps: list[float]) -> str:
    margin = stats.t.ppf(0.975, len(gaps) - 1) * np.std(gaps, ddof=1) / np.sqrt(len(gaps))
    # The small constant keeps rounding noise between equal methods from counting as a sure difference.
    if abs(np.mean(gaps)) <= margin + 1e-12:
        return "ties"
    return "wins" if np.mean(gaps) < 0 else "losses"
