"""The default on five hierarchical sets, against C-HMCNN (Giunchiglia and Lukasiewicz 2020). Resumable.

python -m benchmarks.hierarchies [SET...]
"""

import lzma
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.metrics import average_precision_score

import labelcost as lc
from benchmarks.public_data import FOLDER
from benchmarks.runs import figure, kept, print_table
from labelcost.features.request import Request

# The files to train on, the one to test on, and the published micro average precision.
SETS = {
    "cellcycle_FUN": (["cellcycle_FUN.train", "cellcycle_FUN.valid"], "cellcycle_FUN.test", 0.255),
    "eisen_FUN": (["eisen_FUN.train", "eisen_FUN.valid"], "eisen_FUN.test", 0.306),
    "eisen_GO": (["eisen_GO.train", "eisen_GO.valid"], "eisen_GO.test", 0.455),
    "Enron_corr": (["Enron_corr_trainvalid"], "Enron_corr_test", 0.756),
    "ImCLEF07A": (["ImCLEF07A_Train"], "ImCLEF07A_Test", 0.956),
}
UNSCORED = "root", "GO0003674", "GO0005575", "GO0008150"


def path_of(name):
    return FOLDER / "hierarchies" / f"{name}.arff.xz"


def joined(names, path):
    first, *others = (lzma.decompress(path_of(name).read_bytes()).decode() for name in names)
    path.write_text("\n".join([first, *(text[text.upper().index("@DATA") + 5 :] for text in others)]))
    return path


def measure(name):
    train, test, _ = SETS[name]
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        start = time.process_time()
        tagger = lc.Tagger(random_state=0, n_jobs=-1).fit(joined(train, Path(folder, "train.arff")))
        seconds, names, hierarchy = (
            time.process_time() - start,
            tagger.label_names_,
            tagger.pipeline.predictor.hierarchy,
        )
        Y = np.vstack(
            [each.labels.dense() for each in tagger.pipeline.batches(Request(path_of(test), with_labels=True))]
        )
        scored, answers = ~np.isin(names, UNSCORED), list(map(set, tagger.predict(path_of(test))))
        precision = average_precision_score(
            Y[:, scored], tagger.predict_proba(path_of(test))[:, scored], average="micro"
        )
    orphans = sum(
        names[a] in answer and names[b] not in answer for a, b in hierarchy.links.tolist() for answer in answers
    )
    return {"classes": int(scored.sum()), "precision": precision, "orphans": orphans, "seconds": seconds}


if __name__ == "__main__":
    found = {name: kept(f"hierarchies/{name}", partial(measure, name)) for name in sys.argv[1:] or SETS}
    ratios = {name: own["precision"] / SETS[name][2] for name, own in found.items()}
    rows = [
        [
            name,
            own["classes"],
            *map(figure, (own["precision"], SETS[name][2], ratios[name])),
            own["orphans"],
            round(own["seconds"]),
        ]
        for name, own in found.items()
    ]
    print_table(["set", "classes", "default", "C-HMCNN", "ratio", "labels with no parent", "CPU seconds"], rows)
    print(f"Mean ratio: {np.mean(list(ratios.values())):.3f}")
