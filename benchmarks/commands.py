"""The command line's start-up, compilation and streaming."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.runs import kept, print_table
from benchmarks.timing import short

LABELCOST = [sys.executable, "-m", "labelcost"]
# A small parent, because a child's peak memory starts from its parent's.
_PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def _timed(command, folder, **variables):
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"} | variables
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True, text=True)
    return time.perf_counter() - start, done.stdout


def _demo_rows(folder, n_rows):
    header, *lines = Path(folder, "labelcost-demo", "last-month.csv").read_text().splitlines(keepends=True)
    with open(Path(folder, "rows.csv"), "w") as file:
        file.write(header)
        file.writelines(lines[row % len(lines)] for row in range(n_rows))
    return [*LABELCOST, "predict", "labelcost-demo/demo.lcm", "rows.csv", "-o", "out.csv"]


def starting():
    def measure():
        with tempfile.TemporaryDirectory() as folder:

            def least(command):
                return min(_timed(command, folder)[0] for _ in range(3))

            train = [*LABELCOST, "train", "labelcost-demo/last-month.csv", "--labels", "tags", "-o", "model.lcm"]
            times = {
                "`import sklearn.linear_model`, to compare": least(
                    [sys.executable, "-c", "import sklearn.linear_model"]
                ),
                "`labelcost --help`": least([*LABELCOST, "--help"]),
                "`labelcost demo`, compiled": least([*LABELCOST, "demo"]),
                "`labelcost demo`, first run": _timed([*LABELCOST, "demo"], folder, NUMBA_CACHE_DIR=f"{folder}/a")[0],
                "`labelcost predict`, one row, linear model": least(_demo_rows(folder, 1)),
            }
            first, second = (_timed(train, folder, NUMBA_CACHE_DIR=f"{folder}/b")[0] for _ in range(2))
            times["compiling the default method"] = first - second
        return times

    rows = [[name, short(spent)] for name, spent in kept("speed/starting", measure).items()]
    print_table(["Command", "seconds"], rows)


def streaming():
    def measure():
        with tempfile.TemporaryDirectory() as folder:
            _timed([*LABELCOST, "demo"], folder)
            few, many = (_timed([sys.executable, "-c", _PEAK, *_demo_rows(folder, n)], folder) for n in (10**5, 10**6))
        return [[spent, int(printed.split()[-1]) / 2**20] for spent, printed in (few, many)]

    few, many = (map(short, figures) for figures in kept("speed/streaming", measure))
    print_table(["`labelcost predict`", "seconds", "peak GB"], [["100,000 rows", *few], ["1,000,000 rows", *many]])
