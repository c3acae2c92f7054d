"""The default method on GoEmotions, from the raw files through the command line. Resumable."""

import json
import subprocess
import sys
import tempfile

from benchmarks.public_data import FOLDER
from benchmarks.runs import figure, kept, print_table

COSTS = ("f1", "micro_f1", "macro_f1")


def labelcost(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "labelcost", *map(str, arguments)], check=True, stdout=subprocess.PIPE
    ).stdout


def measure():
    """One fit serves every cost."""
    train, test = (FOLDER / "text" / f"goemotions-{part}.tsv.xz" for part in ("train", "test"))
    with tempfile.TemporaryDirectory() as folder:
        labelcost("train", train, "--no-header", "--labels", 2, "-o", f"{folder}/model.lcm")
        found = {
            cost: json.loads(labelcost("evaluate", f"{folder}/model.lcm", test, "--cost", cost, "--json"))
            for cost in COSTS
        }
    return {cost: [found[cost][score] for score in COSTS] for cost in COSTS}


if __name__ == "__main__":
    rows = [[f"`--cost {cost}`", *map(figure, scores)] for cost, scores in kept("text/goemotions", measure).items()]
    print_table(["GoEmotions test file", *COSTS], rows)
