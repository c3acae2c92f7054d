"""Training from a folder of synthetic parts on a cluster, against training on one machine."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import labelcost as lc
from labelcost.methods.label_tree import training as tree_training
from labelcost.pipeline.pipeline import Pipeline
from tests.catalogue import titles, word

pytest.importorskip("distributed")

from labelcost.parallel import dask_client
from labelcost.partitioned import nodes, sampling, shards, training
from tests.parallel.test_task_graph import local_cluster

TRAIN = "train parts --labels tags --method plt --json"


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(3) as started:
        yield started


@pytest.fixture
def train(run, cluster, monkeypatch):
    """Trains on the cluster. A table of a thousand rows counts as large, and has several shards."""
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", 600)
    monkeypatch.setattr(training, "_VALUES_FOR_A_PAIR_OF_SHARDS", 2**13)

    def train(options="", status=0, command=TRAIN):
        return run(f"{command} {options} -o there.lcm --scheduler {cluster.scheduler_address}", status)

    return train


def catalogue(n_rows=1200, n_labels=200, seed=0):
    """Titles with some more words, so that those of one subject are no near copies of each other."""
    more = [" ".join(map(word, each)) for each in np.random.default_rng(seed).integers(100, 900, size=(n_rows, 4))]
    rows = pl.DataFrame(titles(n_rows, n_labels, seed))
    return rows.with_columns(pl.col("text") + " " + pl.Series(more), pl.col("tags").list.join("|"))


def write_parts(rows, n_parts=3):
    Path("parts").mkdir()
    for number, part in enumerate(rows.iter_slices(-(-len(rows) // n_parts))):
        part.write_csv(f"parts/{number}.csv")


def test_the_model_is_that_of_one_machine_however_the_rows_are_divided(run, train):
    rows = catalogue(2800)  # They are enough for a reranker.
    # There are a few duplicates of some rows and many of one, rows that nobody labelled, and a label in one row only.
    odd = pl.DataFrame({"text": ["not yet read"] * 4 + ["a rare one"], "tags": ["?"] * 4 + ["S7|rare"]})
    rows = pl.concat([rows, rows[:30], rows[[40] * 9], odd]).sort("tags")
    write_parts(rows.with_columns(w=pl.int_range(len(rows)) % 4), 5)
    rows.clear().with_columns(w=0).write_csv("parts/empty.csv")
    Path("parents.csv").write_text("label,parent\ns1,low\ns2,low\nrare,s3\n")
    names = [f"s{label},{word(4903 * 3 * label)}" for label in range(203)]  # No row has the last three.
    Path("names.csv").write_text("\n".join(["label,name", *names]))
    options = "--weight w --hierarchy parents.csv --label-names names.csv --param n_trees=2"

    here = run(f"{TRAIN} {options} -o here.lcm").json
    there = train(options).json
    assert (there["rows"], there["labels"]) == (len(rows) - 4, here["labels"])
    assert there["held_out"]["cost"] == pytest.approx(here["held_out"]["cost"], rel=1e-6)
    assert f"4 of {len(rows):,} rows have no known label and are left out." in there["notes"]
    new = catalogue(100, seed=1)
    np.testing.assert_allclose(*(lc.load(name).predict_proba(new) for name in ("here.lcm", "there.lcm")), atol=1e-6)
    first, second = (Pipeline.read(name) for name in ("here.lcm", "there.lcm"))
    assert np.array_equal(first.schema.fingerprints.hashes, second.schema.fingerprints.hashes)
    assert second.usual_rates.rates[0] == pytest.approx(first.usual_rates.rates[0], abs=0.005)
    assert "centroids" in second.describe()["retrievers"]
    assert second.provenance.n_rows == len(rows) - 4


def test_large_nodes_are_fitted_by_blocks_and_a_lost_worker_changes_nothing(run, train, cluster, monkeypatch):
    monkeypatch.setattr(shards, "LEAST_BLOCK_VALUES", 0)
    monkeypatch.setattr(training, "_VALUES_FOR_A_PAIR_OF_SHARDS", 2**14)
    monkeypatch.setattr(tree_training, "_N_PASSES_ON_FEW_VALUES", 3)
    write_parts(catalogue().sort("tags"))
    options = "--param n_trees=2"
    run(f"{TRAIN} {options} -o here.lcm")
    train(options)
    Path("there.lcm").rename("undisturbed.lcm")

    submit_job = nodes.TreeJobs._descend_through_blocks
    n_jobs = []

    def lose_a_worker(jobs, batch, *more):
        n_jobs.append(batch)
        if len(n_jobs) == 4:
            fullest = max(cluster.workers.values(), key=lambda worker: len(worker.data))
            assert any(key.endswith("prepare_shard") for key in fullest.data)
            cluster.sync(fullest.close)
        return submit_job(jobs, batch, *more)

    monkeypatch.setattr(nodes.TreeJobs, "_descend_through_blocks", lose_a_worker)
    train(options)
    assert len(cluster.scheduler.workers) == 2 and any(batch.parent for batch in n_jobs)
    assert Path("there.lcm").read_bytes() == Path("undisturbed.lcm").read_bytes()
    for here, there in zip(
        *(Pipeline.read(name).predictor.model.trees for name in ("here.lcm", "there.lcm")), strict=True
    ):
        expected, found = here.weights.toarray().astype(float), there.weights.toarray().astype(float)
        assert np.linalg.norm(found - expected) < 0.2 * np.linalg.norm(expected)


def test_an_id_that_repeats_only_across_parts_keeps_its_rows_out_of_the_estimate(train):
    # Each customer has a word and labels of their own, which say nothing about any other customer.
    rng = np.random.default_rng(0)
    tags = ["|".join(f"s{label}" for label in rng.choice(20, 2, replace=False)) for _ in range(400)]
    others = catalogue(1200)["text"]
    rows = [
        {"customer_id": f"C-{row % 400}", "text": f"name{row % 400} " * 3 + others[int(at)], "tags": tags[row % 400]}
        for row, at in enumerate(rng.permutation(1200))
    ]
    write_parts(pl.DataFrame(rows))
    assert train().json["held_out"]["cost"] > 0.8
    assert Pipeline.read("there.lcm").schema.groups == ("customer_id",)


def test_a_small_table_or_one_of_few_labels_is_read_by_this_machine(run, train, monkeypatch):
    write_parts(catalogue(700, 3))
    calls = []

    def on_one_machine(folder, estimator, options, listener):
        calls.append(options.executor)
        raise lc.InputError("read here")

    monkeypatch.setattr(training, "train", on_one_machine)
    assert "this machine reads the whole table" in train(status=2, command="train parts --labels tags").stderr
    Path("parts/0.csv").unlink()
    assert "read here" in train("--holdout 0.2", 2).stderr
    assert len(calls) == 2 and all(calls)


def with_near_copies(rows):
    return pl.concat(rows[:300].with_columns(pl.col("text") + f" {word}") for word in ("x", "y", "z"))


def one_tag_a_row(rows):
    return rows.with_row_index("id").with_columns(pl.col("tags").str.split("|")).explode("tags").sort("tags")


def partly_labelled(rows):
    is_blank = (pl.int_range(len(rows)) >= 700) | (pl.int_range(len(rows)) % 20 == 0)
    return rows.with_columns(tags=pl.when(is_blank).then(None).otherwise("tags"))


def hardly_labelled(rows):
    return rows.with_columns(tags=pl.when(pl.int_range(len(rows)) % 50 == 0).then("tags").otherwise(pl.lit("?")))


def with_unknown_cells(rows):
    cells = ['{"a": true, "b": false}', '{"a": false, "b": true}', '{"a": true, "b": null}']
    return rows.with_columns(tags=pl.Series(cells * 400))


def with_a_bad_number(rows):
    sizes = [str(row % 17 + 0.5) for row in range(len(rows))]
    return rows.with_columns(w=pl.Series([*sizes[:-1], "-3"]))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (None, "--holdout 0.2", "--holdout cannot be used when a cluster trains from the parts in parts"),
        (None, "--rename s1=s2", "--rename cannot be used"),
        (None, "--cost priced.toml", "a formula of columns cannot be used"),
        (with_near_copies, "", "of the rows are near copies of others"),
        (one_tag_a_row, "", "has several rows for one example"),
        (partly_labelled, "", "as if only a part of the table was labelled"),
        (hardly_labelled, "", "sampled rows have a known label"),
        (with_unknown_cells, "", "only some labels are known"),
        (with_a_bad_number, "--weight w", '2.csv, line 401, column "w"'),
    ],
)
def test_what_needs_all_rows_in_one_place_is_refused(train, change, options, message):
    Path("priced.toml").write_text('miss = "2 * size"\n')
    write_parts(change(catalogue()) if change else catalogue())
    assert message in train(options, 2).stderr
    assert not Path("there.lcm").exists()


def test_a_part_with_other_columns_is_refused_though_the_sample_has_none_of_its_rows(train):
    write_parts(catalogue())
    Path("parts/late.csv").write_text("text,tags,extra\nsome words,s1,7\n")
    assert 'has no column "extra"' in train(status=2).stderr


def test_data_that_is_too_large_for_one_message_is_refused(run, cluster, monkeypatch):
    monkeypatch.setattr(dask_client, "_MOST_MESSAGE_BYTES", 10_000)
    command = f"train tickets.csv --labels tags --method plt -o m.lcm --scheduler {cluster.scheduler_address}"
    assert "give a folder of parts" in run(command, 2).stderr
