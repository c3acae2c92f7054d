"""Folders of parts, and training and tagging on real worker processes."""

import json
import os
import threading
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pytest

import labelcost as lc
from tests.catalogue import titles
from tests.experiments.synthetic import wait_for
from tests.experiments.test_workers import python


def write_parts(n_parts):
    rows = pl.read_csv("new.csv")
    Path("parts/day=2").mkdir(parents=True)
    for number, part in enumerate(rows.iter_slices(len(rows) // n_parts)):
        part.write_csv(f"parts/{number:02}.csv") if number % 2 else part.write_parquet(
            f"parts/day=2/{number:02}.parquet"
        )
    rows[:0].write_csv("parts/empty.csv")
    Path("parts/_SUCCESS").touch()


def answers(folder):
    paths = sorted(Path(folder).rglob("*.jsonl"), key=lambda path: path.name)
    return [json.loads(line) for path in paths for line in path.read_text().splitlines()]


def test_a_folder_gets_the_answers_of_one_file_and_a_rerun_does_only_what_is_missing(run):
    write_parts(4)
    Path("parts/bad.csv").write_text("a,b\n1,2\n")
    command = "predict model.lcm parts -o tagged --top 2 --json"
    assert "1 of 6 parts failed" in (failed := run(command, 2).stderr) and "bad.csv has no column" in failed
    Path("parts/bad.csv").unlink()
    Path("tagged/01.jsonl").unlink()
    Path("tagged/.01.jsonl.0badf00d.part").touch()
    os.utime("tagged/03.jsonl", (0, 0))
    assert "30 rows in 2 parts to tagged. 3 parts had been done" in run(command).stderr
    assert answers("tagged") == run("predict model.lcm new.csv --top 2 --json").json
    assert not list(Path("tagged").glob(".*"))
    assert "another model, cost or options" in run(command + " --cost f1", 2).stderr
    run("predict model.lcm parts -o same")
    assert len(pl.read_parquet("same/day=2/00.parquet")) == len(pl.read_csv("same/01.csv")) == 15


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("predict model.lcm . -o tagged", "within the folder"),
        ("predict model.lcm .", "add -o FOLDER"),
        ("predict model.lcm new.csv --scheduler unused", "is one file"),
        ("train tickets.csv --labels tags --method br --scheduler unused -o m.lcm", "For br, use --jobs"),
    ],
)
def test_what_cannot_be_shared_out_is_refused(run, command, message):
    assert message in run(command, 2).stderr


@contextmanager
def losing_a_worker(scheduler, processes):
    """One is killed as soon as it is seen to have work."""
    stop, killed = threading.Event(), []

    def watch():
        while not stop.wait(0.002) and not killed:
            for worker in list(scheduler.workers.values()):
                if worker.processing and not killed:
                    killed.append(processes.pop(worker.name))
                    killed[0].kill()

    (thread := threading.Thread(target=watch)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
    assert killed


def test_a_cluster_gives_the_answers_of_one_machine_though_it_loses_workers(run, tmp_path):
    distributed = pytest.importorskip("distributed")
    write_parts(10)
    pl.DataFrame(titles(1200, 400)).write_parquet("titles.parquet")
    trainings = {"titles.parquet": "--method plt --param n_trees=2", "tickets.csv": "--effort fast"}
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with distributed.LocalCluster(n_workers=0, protocol="tcp://", **loopback) as cluster:
        address, scheduler = cluster.scheduler_address, cluster.scheduler
        worker = ["-m", "distributed.cli.dask_worker", address, "--no-nanny", "--nthreads", "1", "--no-dashboard"]
        worker += ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--local-directory", tmp_path, "--name"]
        with python(*worker, "a") as a, python(*worker, "b") as b, python(*worker, "c") as c, python(*worker, "d") as d:
            wait_for(lambda: len(scheduler.workers) == 4)
            processes = {"a": a, "b": b, "c": c, "d": d}
            for data, options in trainings.items():
                run(f"train {data} --labels tags {options} -o here.lcm")
                with losing_a_worker(scheduler, processes):
                    run(f"train {data} --labels tags {options} -o there.lcm --scheduler {address}")
                assert (lc.load("here.lcm").predict_proba(data) == lc.load("there.lcm").predict_proba(data)).all()
            with losing_a_worker(scheduler, processes):
                run(f"predict model.lcm parts -o tagged --json --scheduler {address}")
    assert answers("tagged") == run("predict model.lcm new.csv --json").json
