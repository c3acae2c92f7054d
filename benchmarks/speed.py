"""Speed and memory, as ratios to peers on the same rows. Run it on an idle machine.

A run that was stopped goes on from results/speed; `make bench` empties that folder first.
"""

import argparse
import lzma
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import labelcost as lc
from benchmarks import commands
from benchmarks.public_data import dataset, halves, path_of
from benchmarks.runs import geometric_mean, kept, print_table
from benchmarks.timing import apart, measure, seconds
from labelcost.costs.labels import distinct_sets
from labelcost.methods.embedding.mds import embed

SETS = ("yeast", "scene", "enron", "slashdot", "tmc2007", "imdb")
PEERS = ("scikit-learn chain", "napkinxc BR", "LibMultiLabel", "multilearn BR")


@cache
def run(contestant, name, n_jobs=None):
    key = f"speed/{name}-{contestant}-{n_jobs}".replace(" ", "-")
    return kept(key, lambda: apart(measure, contestant, *halves(name, 0), n_jobs))


def ratio(contestant, name, what="fit", peer="OvR"):
    return run(contestant, name)[what] / run(peer, name)[what]


def linear():
    for what in ("fit", "predict", "one row", "memory", "hamming", "f1"):
        rows = []
        for contestant in ("BR", "BR with napkinxc's C", "CFT", "PCC", *PEERS):
            ratios = [ratio(contestant, name, what) for name in SETS]
            cells = *ratios, geometric_mean(ratios), ratio(contestant, "cal500", what)
            rows.append([contestant, *(f"{cell:.2f}" if cell >= 0.1 else f"{cell:.3f}" for cell in cells)])
        print_table([f"{what}, over OvR's", *SETS, "geometric mean", "cal500"], rows)
    over_napkinxc = geometric_mean(ratio("CFT", name, peer="napkinxc BR") for name in SETS)
    print(f"CFT's fit over napkinxc's: {over_napkinxc:.2f}.")
    for name in ("enron", "tmc2007"):
        print(f"PCC's predict over the scikit-learn chain's on {name}: {ratio('PCC', name, 'predict', PEERS[0]):.2f}.")


def embedding():
    def time_of(name):
        sets, which = distinct_sets(halves(name, 0)[1])
        cost = lc.get_cost("f1").bind(dataset(name).label_names)
        return seconds(lambda: embed(cost, sets, np.bincount(which), min(sets.shape[1], 64)))[1]

    names = "yeast", "enron", "cal500"
    ratios = [
        kept(f"speed/{name}-embedding", lambda name=name: time_of(name)) / run("OvR", name)["fit"] for name in names
    ]
    cells = (f"{cell:.3f}" for cell in (*ratios, geometric_mean(ratios)))
    print_table(["over OvR's fit", *names, "geometric mean"], [["CLEMS embedding", *cells]])


def baselines():
    rows = []
    for contestant in ("MLkNN", "LP", "RAkEL"):
        for name in ("yeast", "enron"):
            peer = f"multilearn {contestant}"
            speeds = (f"{1 / ratio(contestant, name, what, peer):.1f}" for what in ("fit", "predict"))
            rows.append(
                [contestant, name, *speeds, *(f"{ratio(contestant, name, c, peer):.3f}" for c in ("hamming", "f1"))]
            )
    print_table(
        ["Against scikit-multilearn-ng", "", "fit, times faster", "predict, times faster", "hamming", "f1 cost"], rows
    )


def threads():
    rows = []
    for contestant in ("CFT", "CLEMS", "Auto"):
        one, two = run(contestant, "tmc2007", 1), run(contestant, "tmc2007", 2)
        rows.append([contestant, f"{one['fit'] / two['fit']:.2f}", "yes" if one["labels"] == two["labels"] else "NO"])
    print_table(["Two threads on tmc2007", "times faster", "same labels"], rows)


def rows():
    def on(contestant, n_rows):
        data = dataset("imdb")
        order = np.random.default_rng(0).permutation(len(data.Y))
        parts = (matrix[chosen] for chosen in (order[:n_rows], order[120_000:]) for matrix in (data.X, data.Y))
        return kept(f"speed/imdb{n_rows}-{contestant}", lambda: apart(measure, contestant, *parts))

    table = []
    for contestant in ("BR", "CFT", "PCC", "CLEMS", "Auto"):
        few, many = on(contestant, 12_000), on(contestant, 120_000)
        table.append(
            [
                contestant,
                *(f"{many[what] / few[what]:.1f}" for what in ("fit", "memory")),
                f"{many['memory'] / 1024:.1f}",
            ]
        )
    print_table(["imdb, 120,000 rows over 12,000", "fit", "peak memory", "peak GB"], table)


def large():
    runs = [(contestant, name) for name in ("delicious", "eurlex") for contestant in ("CFT", "CLEMS", "PCC", "Auto")]
    table = [
        [*pair, f"{ratio(*pair):.2f}", f"{run(*pair)['memory'] / 1024:.1f}", f"{1 - run(*pair)['f1']:.3f}"]
        for pair in (*runs, ("Auto", "tmc2007"), ("Auto", "imdb"))
    ]
    print_table(["Large sets", "", "fit over OvR's", "peak GB", "test F1"], table)


def deciding():
    def both():
        P = np.random.default_rng(0).beta(0.05, 5, (100_000, 1000))
        lc.decide(P[:9], "f1")
        return seconds(lambda: lc.decide(P, "f1"))[1] / seconds(lambda: np.argsort(P, axis=1))[1]

    print(f"`decide` for F1 on 100,000 rows of 1,000, over `numpy.argsort`: {kept('speed/decide', both):.1f}.")


def reading():
    def both():
        import arff

        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "imdb.arff")
            path.write_bytes(lzma.decompress(path_of("imdb").read_bytes()))
            theirs = seconds(lambda: arff.loads(path.read_text(), encode_nominal=True, return_type=arff.COO))[1]
            return seconds(lambda: lc.read_dataset(path))[1] / theirs

    print(f"Reading imdb's ARFF, over liac-arff: {kept('speed/reading', both):.2f}.")


PARTS = [linear, embedding, baselines, threads, deciding, reading, commands.starting, commands.streaming, rows, large]


def main():
    parts = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=f"of: {' '.join(parts)}")
    with threadpool_limits(1):
        for name in parser.parse_args().parts:
            parts[name]()


if __name__ == "__main__":
    main()
