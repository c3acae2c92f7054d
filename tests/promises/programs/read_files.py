"""Prints the answers from all that write_files.py left in the current folder, by Python and by the command line."""

import csv
import json
from pathlib import Path

import numpy as np
from calls import NAMES, as_taken_by, command, matrices, show

import labelcost as lc

FEATURES, Y = matrices(30, 2)
# Irrational, so that no two sets tie: which of two sets of one size and one cost is given is not promised.
PRICES = lc.Prices(miss=np.sqrt([29, 17, 13, 11]), false_alarm=np.sqrt([2, 3, 0.5, 5.1]))
EXTRAS = "--expected-cost --runner-up"


def rows(line):
    return [json.loads(row) for row in command(f"{line} --json").splitlines()]


def facts(line):
    """Less the notes, which are prose."""
    return {key: value for key, value in json.loads(command(f"{line} --json")).items() if key != "notes"}


def decision(made):
    return {
        name: getattr(made, name) for name in ("labels", "expected_cost", "exact", "runner_up", "runner_up_extra_cost")
    }


def matrix_model(path):
    model = lc.load(path)
    X = as_taken_by(model, FEATURES)
    found = {"class": type(model).__name__, "labels": model.predict(X), "score": model.score(X, Y)}
    found |= {"names": list(model.label_names_), "inspect": facts(f"inspect {path}")}
    if hasattr(model, "predict_proba"):
        found["probabilities"] = model.predict_proba(X)
        found["decision"] = decision(model.decide(X, PRICES, lc.Rules(at_most=2), runner_up=True))
    return found


def table_model(path, data="data/new.csv"):
    model = lc.load(path)
    found = {"labels": model.predict(data), "inspect": facts(f"inspect {path}")}
    found |= {"csv": command(f"predict {path} {data}"), "evaluate": facts(f"evaluate {path} {data}")}
    if hasattr(model.estimator_, "predict_proba"):
        found["probabilities"] = model.predict_proba(data)
        found["rows"] = rows(f"predict {path} {data} --probabilities {EXTRAS}")
        found["under another cost"] = rows(f"predict {path} {data} --cost jaccard")
    return found


def cost_file(path):
    return {
        "costs": lc.get_cost(path).bind(NAMES).pairwise(Y, Y),
        "decide": rows(f"decide probabilities.csv --cost {path} {EXTRAS}"),
        "header": next(csv.reader(command(f"decide probabilities.csv --cost {path} {EXTRAS}").splitlines())),
        "predict": rows(f"predict table/br.lcm data/new.csv --cost {path}"),
    }


def data_file(path):
    if path.stem == "set":
        data = lc.read_dataset(path)
        found = {name: getattr(data, name) for name in ("X", "Y", "label_names", "feature_names", "sample_weight")}
        return found | table_model(f"{path.suffix[1:]}.lcm", path) | {"data": facts(f"inspect {path}")}
    return table_model("table/br.lcm", path) | {"data": facts(f"inspect {path} --labels tags")}


READERS = {
    "matrix models": ("matrix", matrix_model),
    "table models": ("table", table_model),
    "cost files": ("costs", cost_file),
    "results folders": ("results", lambda path: facts(f"inspect {path}")),
    "data files": ("data", data_file),
}
show({kind: {path.name: read(path) for path in Path(folder).iterdir()} for kind, (folder, read) in READERS.items()})
