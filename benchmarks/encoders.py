"""Pretrained encoders on NLU++, GoEmotions and photos, through the command line, and their speed. Resumable.

python -m benchmarks.encoders [CASE...]      such as nlu-209/frozen, goemotions/tuned, photos or speed

LABELCOST_ENCODER names another text model, or a folder.
"""

import csv
import json
import lzma
import os
import shutil
import sys
import tarfile
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.public_data import FOLDER
from benchmarks.runs import figure, kept, print_table
from benchmarks.text import labelcost
from labelcost.features.embedding import ENGLISH, PHOTOS
from labelcost.pretrained.repository import Repository
from labelcost.pretrained.text_model import TextModel, in_row_order

ENCODER = os.environ.get("LABELCOST_ENCODER", ENGLISH)
NLU_FOLDS = {104: [0], 209: [0, 1], 1862: range(2, 20)}
WAYS = "none", "random", "frozen", "tuned"


def options(way, folder):
    if way == "random":
        return ["--encoder", knowing_nothing(folder / "random")]
    return {"none": [], "frozen": ["--encoder", ENCODER], "tuned": ["--encoder", ENCODER, "--fine-tune"]}[way]


def knowing_nothing(folder):
    import transformers

    shutil.copytree(Repository.open(ENCODER).folder, folder, ignore=shutil.ignore_patterns("model*.*", "onnx"))
    transformers.set_seed(0)
    transformers.AutoModel.from_config(transformers.AutoConfig.from_pretrained(folder)).save_pretrained(folder)
    return folder


def scores(folder, train, test, costs, *arguments):
    """One fit serves every cost. Its time is CPU time on one thread."""
    model, before = folder / "model.lcm", os.times()
    labelcost("train", train, "-o", model, "--jobs", 1, *arguments)
    after = os.times()
    seconds = after.children_user + after.children_system - before.children_user - before.children_system
    found = {"seconds": seconds, "MB": model.stat().st_size / 1e6}
    return found | {
        cost: json.loads(labelcost("evaluate", model, test, "--cost", cost, "--json"))[cost] for cost in costs
    }


def nlu_rows():
    with lzma.open(FOLDER / "text" / "nlupp-banking.csv.xz", "rt", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def nlu(n_rows, way, folder):
    for part, is_training in ("train", True), ("test", False):
        rows = [(r["text"], r["tags"]) for r in nlu_rows() if (int(r["fold"]) in NLU_FOLDS[n_rows]) == is_training]
        with open(folder / f"{part}.csv", "w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("text", "tags"), *rows])
    tables = folder / "train.csv", folder / "test.csv"
    return scores(folder, *tables, ["micro_f1"], "--labels", "tags", *options(way, folder))


def goemotions(way, folder):
    tables = (FOLDER / "text" / f"goemotions-{part}.tsv.xz" for part in ("train", "test"))
    reading = "--no-header", "--labels", 2, "--label-names", FOLDER / "text" / "goemotions-labels.txt"
    return scores(folder, *tables, ["macro_f1", "f1"], *reading, *options(way, folder))


def photos(folder):
    with tarfile.open(FOLDER / "photos" / "photos.tar") as archive:
        archive.extractall(folder, filter="data")
    tables = (shutil.copy(FOLDER / "photos" / f"{part}.csv", folder) for part in ("train", "test"))
    return scores(folder, *tables, ["f1"], "--labels", "tags", "--image-encoder", PHOTOS)


def speed(folder):
    """Texts to a second of one core, the better of two runs that take turns."""
    import torch
    from sentence_transformers import SentenceTransformer

    torch.set_num_threads(1)
    short = [row["text"] for row in nlu_rows()][::4]
    long = [" ".join(short[start : start + 10]) for start in range(0, len(short) - 10, 10)]
    repository = Repository.open(ENCODER)
    repository.safetensors()
    ours, theirs = TextModel.read(repository), SentenceTransformer(str(repository.folder), device="cpu")
    ways = {"labelcost": lambda texts: in_row_order(ours.embed(texts, None, 1)), "sentence-transformers": theirs.encode}
    found = {}
    for length, texts in [("short", short), ("long", long)] * 2:
        for name, embed in ways.items():
            start, key = time.process_time(), f"{name}, {length} texts"
            embed(texts)
            found[key] = max(found.get(key, 0), len(texts) / (time.process_time() - start))
    return found


CASES = {f"nlu-{n_rows}/{way}": partial(nlu, n_rows, way) for n_rows in NLU_FOLDS for way in WAYS}
CASES |= {f"goemotions/{way}": partial(goemotions, way) for way in WAYS} | {"photos": photos, "speed": speed}


def measure(case):
    with tempfile.TemporaryDirectory() as folder:
        return CASES[case](Path(folder))


if __name__ == "__main__":
    found = {
        case: kept(f"encoders/{Path(ENCODER).name}/{case}", partial(measure, case)) for case in sys.argv[1:] or CASES
    }
    rows = [[case, "; ".join(f"{name} {figure(value)}" for name, value in own.items())] for case, own in found.items()]
    print_table(["case", "figures"], rows)
