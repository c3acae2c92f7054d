"""Whether targets hold on new rows, what they cost, and what review saves. Resumable."""

import argparse
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import expit
from threadpoolctl import threadpool_limits

import labelcost as lc
from benchmarks.public_data import FOLDER
from benchmarks.runs import figure, kept, print_table
from labelcost.decision import Marginals

SYNTHETIC = """miss = 1
false_alarm = 1
[labels.0]
min_precision = 0.9
[labels.1]
min_recall = 0.9
[labels.2]
max_share = 0.2
"""
# Labels of GoEmotions go by number: 0 is admiration, 2 anger and 27 neutral.
TEXT = {
    "goemotions": [
        "cost = 'f1'\nmin_precision = 0.7",
        "cost = 'f1'\n[labels.0]\nmin_precision = 0.8\n[labels.2]\nmin_recall = 0.7\n[labels.27]\nmax_share = 0.25",
    ],
    "cooking": [
        "miss = 2\nmin_precision = 0.8",
        "miss = 2\nmin_recall = 0.6",
        "miss = 2\n[labels.baking]\nmin_recall = 0.7",
        "miss = 2\n[labels.food-safety]\nmin_precision = 0.6",
    ],
}
REVIEW = "cost = 'f1'\n[review]\nprice = 0\nmax_share = 0.1"
PRICED_REVIEW = "miss = 5\n[review]\nprice = 1\nmax_share = 0.1"


def cost_of(text):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "costs.toml").write_text(text)
        return lc.get_cost(Path(folder, "costs.toml"))


def draw(seed):
    """Whether all targets hold, the bill, and that of the best prices for the same model. Truth is in expectation."""
    rng = np.random.default_rng([1, seed])
    slopes, X = rng.standard_normal((10, 4)), rng.standard_normal((15_000, 10))
    truth = expit(X @ (3 * slopes / np.linalg.norm(slopes, axis=0)) + 0.5 * X[:, :4] * X[:, 4:8] - 1.5)
    model = lc.AutoClassifier(cost=cost_of(SYNTHETIC), effort="fast", random_state=seed)
    try:
        model.fit(X[:3000], rng.random((3000, 4)) < truth[:3000])
    except lc.InputError:
        return None
    truth, probabilities = truth[3000:], model.predict_proba(X[3000:])
    given = model.predictor_.decider().decide(Marginals(probabilities)).labels  # `predict`, without a second pass.

    def judged(hits, n_given):
        holds = [hits[..., 0] >= 0.9 * n_given[..., 0], hits[..., 1] >= 0.9 * truth[:, 1].sum()]
        holds += [n_given[..., 2] <= 0.2 * len(truth), np.ones_like(holds[0])]
        return np.stack(holds, axis=-1), (n_given + truth.sum(axis=0) - 2 * hits) / len(truth)

    holds, bill = judged((truth * given).sum(axis=0), given.sum(axis=0))
    hits = np.take_along_axis(truth, np.argsort(-probabilities, axis=0), axis=0).cumsum(axis=0)
    feasible, bills = judged(hits, np.ones_like(hits).cumsum(axis=0))
    return [bool(holds.all()), bill.sum(), np.where(feasible, bills, np.inf).min(axis=0).sum()]


def on_text(name):
    """One model, trained with no targets, takes each cost file at prediction. Another is trained for the second."""
    ending, reading = (".tsv.xz", {"header": False}) if name == "goemotions" else (".csv.xz", {})
    train, test, dev = (FOLDER / "text" / f"{name}-{part}{ending}" for part in ("train", "test", "dev"))

    def reached(tagger, when, cost=None):
        by_file = [tagger.evaluate(file, cost=cost)["targets"] for file in (test, dev) if file.exists()]
        return [
            [
                own[0]["label"] or "all",
                own[0]["target"],
                own[0]["level"],
                when,
                " / ".join(figure(t["reached"]) for t in own),
            ]
            for own in zip(*by_file, strict=True)
        ]

    tagger = lc.Tagger(random_state=0).fit(train, 2 if reading else "tags", **reading)
    found, refusals = [], []
    for text in TEXT[name]:
        try:
            found += reached(tagger, "prediction", cost_of(text))
        except lc.InputError as refusal:
            refusals.append(str(refusal))
    reviews = [tagger.evaluate(test, cost=cost_of(text))["review"] for text in (REVIEW, PRICED_REVIEW) if reading]
    trained = lc.Tagger(cost_of(TEXT[name][1]), random_state=0).fit(train, 2 if reading else "tags", **reading)
    return {"targets": found + reached(trained, "training"), "refusals": refusals, "reviews": reviews}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["synthetic", *TEXT])
    parser.add_argument("--draws", type=int, default=200)
    given = parser.parse_args()
    warnings.simplefilter("ignore", lc.LabelcostWarning)
    threadpool_limits(1)
    if "synthetic" in given.parts:
        runs = [run for seed in range(given.draws) if (run := kept(f"targets/draw-{seed}", partial(draw, seed)))]
        held, bill, best = np.array(runs).T
        row = [given.draws, given.draws - len(runs), int(held.sum()), f"{np.mean(bill / best) - 1:.1%}"]
        print_table(["synthetic draws", "refused", "all targets held", "mean bill above the best prices"], [row])
    for name in (name for name in TEXT if name in given.parts):
        found = kept(f"targets/{name}", partial(on_text, name))
        print_table([name, "target", "asked", "given at", "on the test file / the dev file"], found["targets"])
        for refusal in found["refusals"]:
            print(f"Refused: {refusal}")
        for each in found["reviews"]:
            at_random = each["share"] * (each["cost_without"] - each["price"])
            print(
                f"Review at {each['price']:g}: {each['share']:.1%} of rows, {each['saving'] / at_random:.2f} x random"
            )


if __name__ == "__main__":
    main()
