"""Measurements that are kept as they finish, and the tables that show them."""

import json
import os
import sys
from pathlib import Path

import numpy as np

from labelcost.experiments.keys import code_version
from labelcost.io.files import replacing

RESULTS = Path(__file__).parents[1] / "results"


def kept(name, measure, peer=False):
    """What `measure()` gives, from results/NAME.json if this version of labelcost's source made that.

    The figures of a `peer` do not depend on our source. With LABELCOST_REUSE=1, those of any version are taken.
    """
    path, stamp, code = RESULTS / f"{name}.json", RESULTS / f"{name}.code", code_version()
    is_current = peer or os.environ.get("LABELCOST_REUSE") == "1" or (stamp.exists() and stamp.read_text() == code)
    if not (path.exists() and is_current):
        again = " again, since the source has changed (LABELCOST_REUSE=1 keeps it)" if path.exists() else ""
        print(f"measuring {name}{again}", file=sys.stderr, flush=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        figures = measure()
        with replacing(path) as file:
            file.write(json.dumps(figures).encode())
        stamp.write_text(code)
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
