import csv
import json
import pickle
import shutil
import sys
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scipy import sparse
from sklearn.metrics import f1_score

import labelcost as lc
from labelcost.experiments import keys
from labelcost.experiments.folder import ResultsFolder
from labelcost.experiments.protocol import draw_split
from labelcost.experiments.sources import read_sources
from labelcost.features.embedding import Embedder
from labelcost.io.options import ReadOptions
from labelcost.methods.parsing import parse_method
from tests.catalogue import titles
from tests.experiments.synthetic import dataset, figures, with_faulty

STORED = Path(__file__).parent / "stored"
DATA = dataset()


@pytest.fixture
def fits(monkeypatch):
    """The parameters and rows of every fit of binary relevance."""
    calls, fit = [], lc.BinaryRelevance.fit_labels

    def spy(self, X, *more, **named):
        calls.append((self.C, np.array(X.toarray() if hasattr(X, "toarray") else X)))
        return fit(self, X, *more, **named)

    monkeypatch.setattr(lc.BinaryRelevance, "fit_labels", spy)
    return calls


def by_hand(train, test, C, cost):
    predicted = lc.BinaryRelevance(C=C, cost=cost).fit(DATA.X[train], DATA.Y[train]).predict(DATA.X[test])
    if cost == "f1":
        return 1 - f1_score(DATA.Y[test], predicted, average="samples", zero_division=1)
    return (DATA.Y[test] != predicted).mean()


@pytest.mark.parametrize(("protocol", "sizes"), [("50/50", (40, 40)), ("50/25/25", (40, 20))])
def test_no_test_row_is_used_to_train_or_to_choose(protocol, sizes):
    split = draw_split(80, protocol, 0, 0)
    assert (len(split.train), len(split.test)) == sizes
    for train, held in split.validation:
        assert not set(train) & set(held) and not {*train, *held, *split.train} & set(split.test)
    assert len({*split.train, *split.test, *split.validation[0][1]}) == 80
    assert set(split.train) not in (set(draw_split(80, protocol, *other).train) for other in [(0, 1), (1, 0)])


@pytest.mark.parametrize("protocol", ["50/50", "50/25/25"])
def test_figures_equal_the_protocol_done_by_hand(protocol):
    grid = [1e-4, 0.05, 10]
    methods = {"tuned": {"method": "br", "grid": {"C": grid}}}
    result = lc.compare(DATA, methods, ["f1", "hamming"], splits=2, protocol=protocol, seed=3)
    assert len(result.runs) == 4
    for run in result.runs:
        split = draw_split(80, protocol, 3, run["split"])
        best = min(grid, key=lambda C: round(sum(by_hand(*rows, C, run["cost"]) for rows in split.validation), 9))
        assert run["chosen"] == {"C": best}
        assert run["test_cost"] == approx(by_hand(split.train, split.test, best, run["cost"]))
        assert run["train_cost"] == approx(by_hand(split.train, split.train, best, run["cost"]))


def test_one_fit_serves_all_costs_and_methods_see_the_same_rows(fits):
    lc.compare(DATA, "br(C=1), br(C=2)", "f1, hamming, max(fn, fp)", splits=2)
    assert [C for C, _ in fits] == [1, 2, 1, 2]
    assert np.array_equal(fits[0][1], fits[1][1]) and not np.array_equal(fits[0][1], fits[2][1])


def test_a_reduction_is_trained_for_each_cost_unless_given_its_own():
    methods = {"each": "cft", "own": "cft(cost=hamming)"}
    result = lc.compare(DATA, methods, ["hamming", "20*fn + fp"], splits=1, params={"C": 1, "n_rounds": 2})
    recall = {(run["method"], run["cost"]): run["micro_recall"] for run in result.runs}
    assert recall["each", "20*fn + fp"] > recall["each", "hamming"] == recall["own", "20*fn + fp"]


def test_rerun_does_only_what_is_missing(tmp_path, fits):
    lc.compare(DATA, "br(C=1)", "hamming", splits=2, folder=tmp_path)
    next((tmp_path / "runs").iterdir()).write_text('{"format": "labelcost-res')
    fits.clear()
    resumed = lc.compare({"renamed": DATA}, "br", "hamming", params={"C": 1}, splits=3, folder=tmp_path)
    assert len(fits) == 2
    assert figures(resumed) == figures(lc.compare({"renamed": DATA}, "br", "hamming", params={"C": 1}, splits=3))


@pytest.mark.parametrize(
    "change",
    [
        {"data": replace(DATA, X=DATA.X + np.eye(80, 5))},
        {"data": replace(DATA, Y=DATA.Y[::-1])},
        {"methods": {"m": "br(C=2)"}},
        {"costs": {"c": lc.Prices(miss=2, labels={"a": {"miss": 3}})}},
        {"costs": {"c": lambda y, p: float(y[0] != p[0])}},
        {"seed": 1},
        {"protocol": "50/25/25"},
    ],
)
def test_any_change_that_matters_is_run_afresh(tmp_path, fits, monkeypatch, change):
    monkeypatch.setattr("labelcost.experiments.runner.export", lambda *_: None)
    usual = {"data": DATA, "methods": {"m": "br(C=1)"}, "costs": {"c": lc.Prices(miss=2)}, "splits": 1}
    for arguments in usual, usual | change, usual, usual | change:
        assert not lc.compare(**arguments, folder=tmp_path).failures
    assert len(fits) == 2


def test_failing_run_shows_its_cause_stops_no_other_and_is_tried_again(tmp_path):
    (tmp_path / "orders").write_text("raise")
    arguments = {"methods": with_faulty(tmp_path / "orders"), "splits": 2, "folder": tmp_path / "out"}
    result = lc.compare(DATA, **arguments)
    assert [(cell["method"], cell["splits"]) for cell in result.means] == [("sound", 2), ("faulty", 0)]
    assert "RuntimeError: out of order" in str(result)
    assert "RuntimeError: out of order" in (tmp_path / "out" / "table.html").read_text(encoding="utf-8")
    (tmp_path / "orders").unlink()
    assert not lc.compare(DATA, **arguments).failures


def test_failing_cost_does_not_fail_the_costs_that_share_its_fit():
    result = lc.compare(DATA, "br", {"broken": lambda y, p: 1 / 0, "sound": "f1"}, splits=1)
    assert [(run["cost"], "ZeroDivisionError" in run["error"]) for run in result.failures] == [("broken", True)]


def test_sweep_runs_each_value_and_writes_every_form(tmp_path, fits):
    methods = "cft(C=1), br(C=1)"
    result = lc.compare({"<b>$x_": DATA}, methods, splits=2, sweep={"n_rounds": [1, 3]}, folder=tmp_path)
    assert len(fits) == 2  # Binary relevance has no rounds, and is the same at every setting.
    plain = lc.compare(DATA, "cft(C=1, n_rounds=3)", splits=2).means[0]["test_cost"]
    with (tmp_path / "table.csv").open(encoding="utf-8") as file:
        table = {(row["method"], row["setting"]): float(row["test_cost"]) for row in csv.DictReader(file)}
    assert len(table) == 4 and table["cft(C=1)", "3"] == plain
    pages = [(tmp_path / f"table.{form}").read_text(encoding="utf-8") for form in ("md", "tex", "html")]
    assert all(f"{1 - plain:.4f}" in text for text in [*pages, str(result)])
    assert "<b>" not in pages[2] and "data:image/svg+xml" in pages[2]
    assert (tmp_path / "sweep-b-x_-f1.svg").exists()


def test_without_the_report_extra_the_other_forms_are_written(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.warns(lc.LabelcostWarning, match=r"\[report\]"):
        lc.compare(DATA, "br(C=1)", splits=1, folder=tmp_path)
    assert (tmp_path / "table.md").exists() and not (tmp_path / "table.html").exists()


def test_a_tables_features_are_learned_from_the_training_half(tmp_path, fits):
    rows = [f"c{i // 2},{i % 7},{'ab'[i % 2]}" for i in range(80)]
    (tmp_path / "t.csv").write_text("\n".join(["kind,size,tags", *rows]))
    assert not lc.compare(tmp_path / "t.csv", "br(C=1)", splits=1, labels="tags", roles={"kind": "category"}).failures
    assert fits[0][1].shape[1] < 40


def test_a_table_reaches_a_worker_that_has_no_such_file(tmp_path):
    (tmp_path / "t.csv").write_text("\n".join(f"{i % 7};{i % 2}" for i in range(20)))
    (tmp_path / "names").write_text("even\nodd\n")
    sent = read_sources(tmp_path / "t.csv", "2", ReadOptions(header=False, label_names=tmp_path / "names"), Embedder())[
        "t"
    ]
    shutil.rmtree(tmp_path)
    received = pickle.loads(pickle.dumps(sent))
    assert received.batch.label_names == ["even", "odd"]
    np.testing.assert_array_equal(received.batch.with_features().X, sent.batch.with_features().X)


def test_version_1_folder_opens_and_its_runs_are_reused_only_on_request(tmp_path, fits):
    folder = shutil.copytree(STORED / "version-1", tmp_path / "results")
    opened = ResultsFolder(folder).read()
    stored = [json.loads(path.read_text())["outcome"]["test_cost"] for path in (folder / "runs").iterdir()]
    assert sorted(run["test_cost"] for run in opened.runs) == sorted(stored) and len(stored) == 4
    costs = {"f1": "f1", "prices": STORED / "costs.toml"}
    rerun = lc.compare(STORED / "synthetic.arff", "br(C=1)", costs, splits=2, folder=folder, reuse=True)
    assert not fits and rerun.runs == opened.runs == ResultsFolder(folder).read().runs
    with pytest.warns(lc.LabelcostWarning, match="4 runs were run by another version"):
        lc.compare(STORED / "synthetic.arff", "br(C=1)", costs, splits=2, folder=folder)
    assert len(fits) == 2


def test_an_edit_to_the_source_makes_another_version(tmp_path, monkeypatch):
    monkeypatch.setattr(keys, "__file__", tmp_path / "experiments" / "keys.py")
    (tmp_path / "methods").mkdir()
    versions = []
    for text in "C = 1", "C = 2", "C = 1":
        (tmp_path / "methods" / "new.py").write_text(text)
        versions.append(keys.code_version.__wrapped__())
    assert versions[0] == versions[2] != versions[1]


def test_unknown_cells_are_not_scored_and_costs_that_leave_rows_out_are_named():
    gapped = np.where(np.arange(240).reshape(80, 3) % 11 == 0, np.nan, DATA.Y)
    costs = {"hamming": "hamming", "own": lambda truth, predicted: float(truth[0] != predicted[0])}
    with pytest.warns(lc.LabelcostWarning, match=r'22 of 80 rows .* so "own" cannot score them'):
        run = lc.compare(replace(DATA, Y=gapped), "br(C=1)", costs, splits=1).runs[0]
    split = draw_split(80, "50/50", 0, 0)
    model = lc.BinaryRelevance(C=1, cost="hamming").fit(DATA.X[split.train], gapped[split.train])
    wrong = np.abs(model.predict(DATA.X[split.test]) - gapped[split.test])
    assert run["test_cost"] == approx(np.nanmean(wrong, axis=1).mean()) == run["hamming"]


@pytest.mark.parametrize("pattern", ["comparison.json", "runs/*.json"])
def test_newer_folder_is_refused_and_left_alone(tmp_path, pattern):
    folder = shutil.copytree(STORED / "version-1", tmp_path / "results")
    for path in folder.glob(pattern):
        path.write_text(path.read_text().replace('"version": 1', '"version": 2'))
    before = {path: path.read_bytes() for path in folder.rglob("*.json")}
    with pytest.raises(lc.InputError, match="format version 2"):
        lc.compare(STORED / "synthetic.arff", "br(C=1)", splits=2, folder=folder)
    assert before == {path: path.read_bytes() for path in folder.rglob("*.json")}


@pytest.mark.parametrize("damage", [lambda text: text[:200], lambda text: text.replace('"key": "', '"key": "../')])
def test_damaged_manifest_is_refused(tmp_path, damage):
    (tmp_path / "comparison.json").write_text(damage((STORED / "version-1" / "comparison.json").read_text()))
    with pytest.raises(lc.InputError, match="damaged"):
        ResultsFolder(tmp_path).read()


def test_someone_elses_folder_is_refused(tmp_path):
    (tmp_path / "table.csv").write_text("mine")
    with pytest.raises(lc.InputError, match="new or empty folder"):
        lc.compare(DATA, "br", folder=tmp_path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"methods": "br,cfft"}, '"cft"'),
        ({"methods": "br,cft(n_round=2)"}, "n_rounds"),
        ({"methods": "br,cft(2"}, "cannot read"),
        ({"methods": []}, "at least one"),
        ({"params": {"n_rounds": 2}}, "none of"),
        ({"sweep": {"C": []}}, "list of values"),
        ({"costs": ["f1", lc.Prices(labels={"z": {"miss": 2}})]}, 'unknown label "z"'),
        ({"costs": {"F1": "f1 + 5*hamming"}}, "Give it another name"),
        ({"protocol": "60/40"}, "50/50"),
        ({"splits": 0}, "at least 1"),
        ({"data": dataset(n_rows=5)}, "5 rows"),
    ],
)
def test_bad_request_is_refused_before_any_run(tmp_path, fits, arguments, message):
    with pytest.raises(lc.InputError, match=message):
        lc.compare(**({"data": DATA, "methods": "br(C=1)"} | arguments), folder=tmp_path / "out")
    assert not fits and not (tmp_path / "out").exists()


def test_method_text_is_parsed_and_never_run():
    assert parse_method("cc(order=[2, 0, 1], C=1e-2, a=auto, b=True, c=exit(3), cost=5*fn + fp)") == (
        "cc",
        {"order": [2, 0, 1], "C": 0.01, "a": "auto", "b": True, "c": "exit(3)", "cost": "5*fn + fp"},
    )


def test_a_cost_with_a_target_gets_a_fit_of_its_own(write):
    data = write("".join(json.dumps(row) + "\n" for row in titles(600, 6)), "titles.jsonl")
    costs = write("[labels.s0]\nmin_precision = 0.8\n", "costs.toml")
    assert not lc.compare(data, "br(C=1)", ["f1", costs], splits=1, labels="tags").failures


def test_many_labels_are_read_with_no_dense_copy_and_a_file_shares_its_key_with_its_dataset(write):
    n_rows, n_labels = 6000, 10_000
    path = write(f"{n_rows} 1 {n_labels}\n" + "".join(f"{row} 0:1\n" for row in range(n_rows)), "many.xmc")
    given = lc.read_dataset(path)
    tracemalloc.start()
    sources = read_sources([path, replace(given, Y=sparse.csr_matrix(given.Y))], None, ReadOptions(), Embedder())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < n_rows * n_labels / 2 and len({each.fingerprint for each in sources.values()}) == 1


def test_weights_count_in_training_in_choosing_and_in_every_figure():
    weights = np.random.default_rng(1).choice([0.01, 5], 80)
    grid = [1e-3, 0.03, 1, 30]
    methods = {"tuned": {"method": "br", "grid": {"C": grid}}}

    def weighted_cost(train, test, C):
        model = lc.BinaryRelevance(C=C, cost="hamming").fit(DATA.X[train], DATA.Y[train], sample_weight=weights[train])
        wrong = model.predict(DATA.X[test]) != DATA.Y[test]
        return np.average(wrong.mean(axis=1), weights=weights[test])

    for run in lc.compare(replace(DATA, sample_weight=weights), methods, "hamming", splits=3).runs:
        split = draw_split(80, "50/50", 0, run["split"])
        best = min(grid, key=lambda C: round(sum(weighted_cost(*rows, C) for rows in split.validation), 9))
        assert run["chosen"] == {"C": best}
        assert run["test_cost"] == approx(weighted_cost(split.train, split.test, best)) == run["hamming"]
        assert run["train_cost"] == approx(weighted_cost(split.train, split.train, best))


def test_a_parameter_for_all_methods_does_not_replace_a_methods_own(fits):
    lc.compare(DATA, "br(C=2), br", splits=1, params={"C": 7})
    assert [C for C, _ in fits] == [2, 7]
