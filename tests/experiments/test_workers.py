import os
import socket
import subprocess
import sys
import warnings
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_info

import labelcost as lc
from tests.experiments.synthetic import ROOT, dataset, figures, wait_for, with_faulty

DATA = {"first": dataset(0), "second": dataset(1)}
COSTS = ["f1", "hamming"]


@contextmanager
def python(*arguments):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(Path(lc.__file__).parents[1]), str(ROOT)])}
    process = subprocess.Popen([sys.executable, *arguments], env=environment, stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def is_running(pid):
    psutil = pytest.importorskip("psutil")
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_processes_give_the_same_figures_and_a_dying_one_fails_only_its_own_runs(tmp_path):
    methods = with_faulty(tmp_path / "orders")
    expected = figures(lc.compare(DATA, methods, COSTS, splits=2))
    (tmp_path / "orders").write_text("die once")
    result = lc.compare(DATA, methods, COSTS, splits=2, n_jobs=2)
    assert [run["method"] for run in result.failures] == ["faulty"] * len(COSTS)
    assert "its process died" in result.failures[0]["error"]
    assert all(run == usual or run["error"] for run, usual in zip(figures(result), expected, strict=True))


def test_after_kill_9_a_rerun_gives_the_same_table_and_repeats_nothing(tmp_path):
    orders, folder = tmp_path / "orders", tmp_path / "out"
    orders.write_text("stall")
    script = (
        "import sys, labelcost; from tests.experiments.synthetic import *;"
        "labelcost.compare(dataset(), with_faulty(sys.argv[1]), splits=3, folder=sys.argv[2], n_jobs=2)"
    )
    with python("-c", script, orders, folder):
        wait_for(lambda: len(list(tmp_path.glob("stalled-*"))) == 2)
    workers = [int(path.name.split("-")[1]) for path in tmp_path.glob("stalled-*")]
    wait_for(lambda: not any(map(is_running, workers)))

    orders.unlink()
    finished = {path: path.stat().st_ino for path in folder.glob("runs/*.json")}
    assert len(finished) == 2
    rerun = lc.compare(dataset(), with_faulty(orders), splits=3, folder=folder)
    assert finished == {path: path.stat().st_ino for path in finished}
    assert figures(rerun) == figures(lc.compare(dataset(), with_faulty(orders), splits=3))


def test_cluster_gives_the_same_figures_though_a_worker_is_killed(tmp_path):
    distributed = pytest.importorskip("distributed")
    methods = with_faulty(tmp_path / "orders") | {"tree": "cft(C=1, n_rounds=2)"}
    expected = figures(lc.compare(DATA, methods, COSTS, splits=3))
    (tmp_path / "orders").write_text("die once")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with distributed.LocalCluster(n_workers=0, protocol="tcp://", **loopback) as cluster:
        address = cluster.scheduler_address
        worker = ["-m", "distributed.cli.dask_worker", address, "--no-nanny", "--nthreads", "1", "--no-dashboard"]
        worker += ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--local-directory", tmp_path]
        with python(*worker) as first, python(*worker) as second:
            wait_for(lambda: len(cluster.scheduler.workers) == 2)
            result = lc.compare(DATA, methods, COSTS, splits=3, scheduler=address)
            assert {first.poll(), second.poll()} == {-9, None}
        assert not cluster.scheduler.worker_plugins.keys() - {"shuffle"}
    assert figures(result) == expected


def most_threads(truth, predicted):
    """A cost that tells how many threads its process allows itself."""
    return np.full(len(truth), max(pool["num_threads"] for pool in threadpool_info()))


def test_processes_limit_their_inner_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    result = lc.compare(dataset(), "br(C=1)", lc.get_cost(most_threads, vectorised=True), splits=1, n_jobs=2)
    assert result.runs[0]["test_cost"] == 1


def test_a_cluster_limits_its_inner_threads_and_says_when_it_has_lost_all_its_workers(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with distributed.LocalCluster(n_workers=0, protocol="tcp://", **loopback) as cluster, warnings.catch_warnings():
        address = cluster.scheduler_address
        worker = ["-m", "distributed.cli.dask_worker", address, "--no-nanny", "--nthreads", "1", "--no-dashboard"]
        worker += ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--local-directory", tmp_path]
        with python(*worker):
            wait_for(lambda: cluster.scheduler.workers)
            cost = lc.get_cost(most_threads, vectorised=True)
            assert lc.compare(dataset(), "br(C=1)", cost, splits=1, scheduler=address).runs[0]["test_cost"] == 1
            (tmp_path / "orders").write_text("die")
            warnings.simplefilter("error", lc.LabelcostWarning)
            with pytest.raises(lc.LabelcostWarning, match="lost all its workers"):
                lc.compare(dataset(), with_faulty(tmp_path / "orders"), splits=1, scheduler=address)


def test_a_worker_without_labelcost_is_said_so(tmp_path):
    distributed = pytest.importorskip("distributed")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    bare = "import sys; sys.modules['labelcost'] = None; from distributed.cli.dask_worker import main; main()"
    with distributed.LocalCluster(n_workers=0, protocol="tcp://", **loopback) as cluster:
        address = cluster.scheduler_address
        worker = ["-c", bare, address, "--no-nanny", "--nthreads", "1", "--no-dashboard"]
        with python(
            *worker, "--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--local-directory", tmp_path
        ):
            wait_for(lambda: cluster.scheduler.workers)
            with pytest.raises(lc.InputError, match=r"cannot take the data.*on every machine"):
                lc.compare(dataset(), "br(C=1)", splits=1, scheduler=address)


def test_unreachable_scheduler_is_said_so():
    dask = pytest.importorskip("dask")
    with socket.socket() as unused, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(lc.InputError, match="cannot reach a Dask scheduler"):
            lc.compare(DATA, "br(C=1)", scheduler=f"tcp://127.0.0.1:{unused.getsockname()[1]}")


def test_missing_dask_gives_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(lc.InputError, match=r"pip install .*\[dask\]"):
        lc.compare(DATA, "br(C=1)", scheduler="unused")
