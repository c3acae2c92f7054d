"""Fills the current folder with synthetic data, cost files, a model of every method, and results folders."""

from pathlib import Path

import numpy as np
import polars as pl
from calls import NAMES, as_taken_by, command, estimator_classes, matrices, quick
from openpyxl import Workbook
from scipy import sparse

import labelcost as lc
from labelcost.methods.table import METHODS  # Internal, but no public name lists the methods.

COSTS = {
    "plain": "miss = 3\n",
    "formula": 'version = 1\ncost = "f1 + 0.1*prices"\nfalse_alarm = 2\n[labels.fraud]\nmiss = 50\n',
    "rules": """[labels.0]
false_alarm = 0.5
[rules]
at_least = 1
at_most = 2
alone = ["other"]
never_together = [["refund", "fraud"]]
implies = { refund = ["Billing"] }
""",
    "never": 'cost = "jaccard"\n[rules]\nnever = ["fraud"]\n',
}
WORDS = ["charged twice", "money back bitte schön", "账单 stolen card", "thank you :)"]
VARIANTS = {
    "auto-normal": lc.AutoClassifier(effort="normal", cost="macro_f1"),
    "auto-best": lc.AutoClassifier(effort="best"),
    "br-tuned": lc.BinaryRelevance(cost="micro_f1"),
    "pcc-sample": lc.ProbabilisticClassifierChain(C=1, inference="sample", n_samples=32, order="random"),
    "pcc-beam": lc.ProbabilisticClassifierChain(C=1, inference="beam", beam_width=3),
    "cft-rules": lc.CondensedFilterTree(C=1, cost="costs/rules.toml", order="rare_first"),
    "clems-all": lc.CLEMS(candidates="all", cost="costs/formula.toml"),
    "repetition": lc.ErrorCorrectingCode(C=1, code="repetition"),
    "hamming": lc.ErrorCorrectingCode(C=1, code="hamming"),
} | {f"plst-{name}": lc.PLST(C=1, learner=name) for name in ("forest", "kernel", "blend")}


def table(n_rows, seed):
    """A column in each role, with some cells empty."""
    X, Y = matrices(n_rows, seed)
    return pl.DataFrame(
        {
            "id": f"T-{row}",
            "text": f"Hello, {' and '.join(np.array(WORDS)[y == 1])} in order {row % 7}" if row % 11 else None,
            "amount": round(x[0], 2) if row % 9 else None,
            "channel": ["web", "Mail", "phone"][int(x[5] + y[2])],
            "day": f"2024-{row % 12 + 1:02}-{row % 28 + 1:02} {row % 24:02}:30",
            "vector": str(x[1:5].round(3).tolist()),
            "tags": "|".join(np.array(NAMES)[y == 1]),
        }
        for row, (x, y) in enumerate(zip(X, Y, strict=True))
    )


def write_data():
    table(90, 1).write_csv("data/train.csv")
    new = table(30, 2)
    new.write_csv("data/new.csv")
    new.write_csv("data/new.tsv", separator="\t")
    new.write_ndjson("data/new.jsonl")
    new.write_parquet("data/new.parquet")
    book = Workbook()
    for row in (new.columns, *new.rows()):
        book.active.append(row)
    book.save("data/new.xlsx")
    X, Y = matrices(60, 3)
    lines = ["@relation 'synthetic: -C 4'", *(f"@attribute {name} {{0,1}}" for name in NAMES)]
    lines += ["@attribute x numeric", "@attribute kind {u,v,w}", "@data"]
    lines += [f"{','.join(map(str, y))},{x[1]:.3f},{'uvw'[y.sum() % 3]}" for x, y in zip(X, Y, strict=True)]
    Path("data/set.arff").write_text("\n".join([*lines, ""]))
    lines = [f"{','.join(map(str, np.flatnonzero(y)))} 1:{x[1]:.3f} 3:{y[0] + 1}" for x, y in zip(X, Y, strict=True)]
    Path("data/set.svm").write_text("\n".join([*lines, ""]))
    pl.DataFrame(np.random.default_rng(0).random((40, len(NAMES))), schema=NAMES).write_csv("probabilities.csv")


def write_models():
    X, Y = matrices(90, 1)
    X[::13, 2] = np.nan
    for name, estimator in {name: quick(each()) for name, each in estimator_classes().items()}.items():
        lc.save(
            estimator.fit(sparse.csr_array(as_taken_by(estimator, X)), Y, label_names=NAMES),
            f"matrix/{name}-sparse.lcm",
        )
    for name, estimator in ({name: quick(each.build()) for name, each in METHODS.items()} | VARIANTS).items():
        lc.save(estimator.set_params(random_state=0).fit(X, Y, label_names=NAMES), f"matrix/{name}.lcm")
    for name, method in METHODS.items():
        lc.save(lc.Tagger(estimator=quick(method.build())).fit("data/train.csv", "tags"), f"table/{name}.lcm")
    command("train data/train.csv --labels tags --cost costs/rules.toml --jobs 1 -o table/default.lcm")
    command("train data/train.csv --labels tags --method pcc --role amount=text --group channel -o table/roles.lcm")
    for kind in ("arff", "svm"):
        command(f"train data/set.{kind} --method br --param C=1 -o {kind}.lcm")


for folder in ("data", "costs", "matrix", "table", "results"):
    Path(folder).mkdir()
for name, text in COSTS.items():
    Path(f"costs/{name}.toml").write_text(text)
write_data()
write_models()
for name, line in {
    "table": 'data/train.csv --labels tags --methods "br,cft(n_rounds=2)" --costs f1,costs/rules.toml --param C=1',
    "sweep": "data/set.arff data/set.svm --methods cft,br --sweep n_rounds=1,2 --protocol 50/25/25",
}.items():
    command(f"compare {line} --splits 2 --jobs 1 -o results/{name}")
