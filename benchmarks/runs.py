"""Measurements that are kept as they finish, and the tables that show them."""

import json
import sys
from pathlib import Path

import numpy as np

from labelcost.io.files import replacing

RESULTS = Path(__file__).parents[1] / "results"


def kept(name, measure):
    """What `measure()` gives, from results/NAME.json if it is there. Delete that file to measure again."""
    path = RESULTS / f"{name}.json"
    if not path.exists():
        print(f"measuring {name}", file=sys.stderr, flush=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        figures = measure()
        with replacing(path) as file:
            file.write(json.dumps(figures).encode())
    return json.loads(path.read_text())


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(list(values)))))


def figure(value):
    """About as many digits as the papers give."""
    size = abs(value)
    return f"{value:.{1 if size >= 100 else 2 if size >= 10 else 3 if size >= 0.14 else 4}f}"


def print_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)
