"""The default method against every published figure, and against the careful baseline. One thread; resumable."""

import argparse
import time
import warnings
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import labelcost as lc
from benchmarks.baselines import careful_baseline
from benchmarks.public_data import CRITERIA, as_reported, best_published, halves
from benchmarks.runs import figure, geometric_mean, kept, print_table

SETS = "flags emotions birds cal500 medical yeast scene enron langlog slashdot arts tmc2007 imdb".split()  # noqa: SIM905
ONE_SPLIT = ("arts", "tmc2007", "imdb")
TOO_SLOW_FOR_BASELINE = ("imdb",)  # Its forest takes several minutes a fold.
AGAINST_BASELINE = ("f1", "jaccard", "rank", "hamming")
COSTS = [cost for cost, _ in CRITERIA.values()]


def run_default(name, seed):
    X, Y, X_test, Y_test = halves(name, seed)
    lc.AutoClassifier().fit(X[:50], Y[:50])  # So that compilation is not timed.
    start = time.process_time()
    model = lc.AutoClassifier(random_state=seed).fit(X, Y)
    seconds = time.process_time() - start
    return {"seconds": seconds} | {cost: lc.get_cost(cost).mean(Y_test, model.predict(X_test, cost)) for cost in COSTS}


def run_baseline(name, seed):
    X, Y, X_test, Y_test = halves(name, seed)
    labels, seconds = careful_baseline(X, Y, X_test, COSTS, seed)
    return {"seconds": seconds} | {cost: lc.get_cost(cost).mean(Y_test, labels[cost]) for cost in COSTS}


def means(run, name):
    seeds = range(1 if name in ONE_SPLIT else 5)
    runs = [
        kept(f"default/{run.__name__[4:]}-{name}-{seed}", partial(run, name, seed), peer=run is run_baseline)
        for seed in seeds
    ]
    return {key: np.mean([figures[key] for figures in runs]) for key in runs[0]}


def against_published(ours):
    best, rows, outcomes = best_published(), [], []
    for name, found in ours.items():
        cells = []
        for criterion, (cost, _) in CRITERIA.items():
            text = figure(as_reported(criterion, found[cost]))
            if (name, criterion) in best:
                outcomes.append(found[cost] <= as_reported(criterion, best[name, criterion]))
                text = f"{f'**{text}**' if outcomes[-1] else text} / {figure(best[name, criterion])}"
            cells.append(text)
        rows.append([name, *cells])
    print_table(["Ours / best published", *CRITERIA], rows)
    print(f"Met or beaten (in bold): {sum(outcomes)} of {len(outcomes)} cells.\n")


def against_baseline(ours, theirs):
    keys = [*AGAINST_BASELINE, "seconds"]
    ratios = {name: [ours[name][key] / theirs[name][key] for key in keys] for name in ours}
    ratios["geometric mean"] = [geometric_mean(column) for column in zip(*ratios.values(), strict=True)]
    rows = [[name, *(f"{ratio:.3f}" for ratio in row[:-1]), f"{row[-1]:.2f}"] for name, row in ratios.items()]
    print_table(["Our cost over the baseline's", *AGAINST_BASELINE, "training time"], rows)
    print(f"All four criteria: {geometric_mean(ratios['geometric mean'][:-1]):.3f}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--only", choices=["default", "baseline"], help="run one side, so that two can run at once")
    options = parser.parse_args()
    warnings.simplefilter("ignore", lc.LabelcostWarning)
    with threadpool_limits(1):
        if options.only != "baseline":
            against_published({name: means(run_default, name) for name in options.sets})
        if options.only != "default":
            theirs = {name: means(run_baseline, name) for name in options.sets if name not in TOO_SLOW_FOR_BASELINE}
        if not options.only:
            against_baseline({name: means(run_default, name) for name in theirs}, theirs)


if __name__ == "__main__":
    main()
