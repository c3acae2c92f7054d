"""What training from parts relies on in Dask: where jobs run, and what happens when a machine is lost."""

import logging
import time
import warnings

import pytest

import labelcost as lc
from tests.experiments.synthetic import wait_for

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")

from labelcost.parallel import dask_client  # noqa: E402
from labelcost.parallel.executor import WorkerDied  # noqa: E402
from labelcost.parallel.task_graph import TaskGraph  # noqa: E402


def local_cluster(n_workers):
    """Its workers are threads of this process, and are reached on loopback."""
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    settings = {"processes": False, "protocol": "tcp://", "scheduler_kwargs": {"dashboard": False}, "memory_limit": 0}
    return distributed.LocalCluster(n_workers=n_workers, threads_per_worker=1, **settings, **loopback)


def worker_address(seconds):
    time.sleep(seconds)
    return distributed.get_worker().address


def test_an_idle_worker_does_not_steal_the_jobs_of_a_busy_one():
    eager = dask.config.set({"distributed.scheduler.work-stealing-interval": "10ms"})
    with eager, local_cluster(2) as cluster, TaskGraph(cluster.scheduler_address) as graph:
        addresses = graph.results([graph.submit(worker_address, 0.05, worker=1) for _ in range(16)])
        assert set(addresses) == {max(cluster.scheduler.workers)}


def test_a_result_that_dies_with_the_last_worker_is_waited_for_with_a_warning(monkeypatch):
    monkeypatch.setattr(dask_client, "_SECONDS_BETWEEN_CHECKS", 0.1)
    with local_cluster(1) as alone, TaskGraph(alone.scheduler_address) as graph:
        future = graph.submit(abs, -3)
        graph.wait([future])
        alone.sync(alone.workers[0].close)
        with warnings.catch_warnings(action="error"), pytest.raises(lc.LabelcostWarning, match="lost all its workers"):
            graph.fetch(future)
        alone.scale(2)
        assert graph.fetch(future).result() == 3


def test_jobs_whose_worker_was_the_last_to_die_run_on_a_new_worker():
    with local_cluster(1) as alone, TaskGraph(alone.scheduler_address) as graph:
        shard = graph.submit(abs, -3, worker=0)
        graph.wait([shard])
        alone.sync(alone.workers[0].close)
        wait_for(lambda: alone.scheduler.unrunnable)
        alone.scale(2)
        (square,) = graph.map(pow, [shard], 2)
        wait_for(square.done)
        assert graph.result(square) == 9


def test_shared_data_is_sent_again_if_a_worker_is_cut_off_while_it_arrives():
    with local_cluster(1) as alone, dask_client.Connection(alone.scheduler_address) as connection:
        worker = alone.workers[0]
        cuts = [True, False, True, True, True]

        async def receive(comm, plugin, name):
            return comm.abort() if cuts.pop(0) else await worker.plugin_add(plugin, name)

        worker.handlers["plugin-add"] = receive
        with connection.broadcast(7) as submit:
            assert submit(divmod, 2).result() == (3, 1)
        with pytest.raises(WorkerDied, match="each time a worker died"), connection.broadcast(7):
            pass


@pytest.mark.filterwarnings("ignore:the cluster has no worker yet")
@pytest.mark.parametrize(
    ("step", "is_noticed"), [("wait", False), ("place", False), ("submit", True), ("broadcast", True)]
)
def test_a_lost_scheduler_is_said_so(step, is_noticed, monkeypatch):
    monkeypatch.setattr(dask_client, "_SECONDS_BETWEEN_CHECKS", 0.05)
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "0.3s"}),
        local_cluster(0) as cluster,
        pytest.raises(ConnectionError, match="lost the Dask scheduler"),
        TaskGraph(cluster.scheduler_address) as graph,
    ):
        future = graph.submit(abs, -3)
        cluster.sync(cluster.scheduler.close)
        if is_noticed:
            wait_for(lambda: graph._client.status == "closed")
        if step == "broadcast":
            graph.broadcast(7).__enter__()
        elif step != "wait":
            future = graph.submit(abs, future, worker=0 if step == "place" else None)
        graph.wait([future])


def test_leaving_while_dask_reconnects_logs_no_traceback(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("distributed.client"), "handlers", [caplog.handler])
    with dask.config.set({"distributed.comm.timeouts.connect": "1s"}), local_cluster(0) as cluster:
        with TaskGraph(cluster.scheduler_address) as graph:
            cluster.scheduler.stop()
            cluster.loop.add_callback(cluster.scheduler.client_comms[graph._client.id].abort)
            wait_for(lambda: graph._client.status != "running")
        assert not [record for record in caplog.records if record.exc_info]
