"""Jobs on a Dask cluster. This needs the "dask" extra."""

import uuid
from collections.abc import Collection, Generator, Iterator
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from distributed import Client, Future, KilledWorker, WorkerPlugin, get_worker
from threadpoolctl import threadpool_limits

from labelcost.errors import InputError, warn
from labelcost.experiments.job import Job, Outcomes
from labelcost.experiments.sources import Source

_SECONDS_BETWEEN_CHECKS = 2


class _Held(WorkerPlugin):
    """The scheduler hands a plugin once to each worker, present or future. Scattered data dies with its worker."""

    def __init__(self, source: Source) -> None:
        self.source = source


def run_on_cluster(jobs: list[Job], sources: dict[str, Source], address: str) -> Generator[Outcomes, None, None]:
    """Yield each job's outcomes as it ends."""
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot reach a Dask scheduler at {address} ({error}). Start one with `dask scheduler`, "
            "or leave out the address to use local processes."
        ) from error
    plugins = {data: f"labelcost-{uuid.uuid4().hex}" for data in {job.data for job in jobs}}
    with client:
        try:
            for data, name in plugins.items():
                client.register_plugin(_Held(sources[data]), name=name)
            futures = {client.submit(_run, job, plugins[job.data], pure=False): job for job in jobs}
            for future in _as_they_end(futures, client, address):
                yield _outcomes(future, futures[future], address)
        finally:
            for name in plugins.values():
                with suppress(Exception):  # The cluster may be gone, and that error is the one to show.
                    client.unregister_worker_plugin(name)


def _as_they_end(futures: Collection[Future], client: Client, address: str) -> Iterator[Future]:
    """A scheduler with no workers waits for ever, so say whenever that begins."""
    ended: SimpleQueue[Future] = SimpleQueue()
    for future in futures:
        future.add_done_callback(ended.put)
    n_left, had_workers, is_said = len(futures), bool(client.nthreads()), False
    while n_left:
        try:
            yield ended.get(timeout=_SECONDS_BETWEEN_CHECKS)
            n_left, had_workers, is_said = n_left - 1, True, False
        except Empty:
            if client.scheduler_info().get("workers"):
                had_workers, is_said = True, False
            elif not is_said:
                state = "has lost all its workers" if had_workers else "has no worker yet"
                warn(f"the cluster {state}, so the runs wait. Start one with `dask worker {address}`.")
                is_said = True


def _run(job: Job, plugin: str) -> Outcomes:
    held: Any = get_worker().plugins[plugin]
    # Dask's own threads fill the cores. OpenMP's limit is this thread's alone, and the job limits BLAS itself.
    with threadpool_limits(1, "openmp"):
        return job.run(held.source)


def _outcomes(future: Future, job: Job, address: str) -> Outcomes:
    if future.cancelled():
        raise ConnectionError(f"lost the Dask scheduler at {address}. A rerun does only what is missing.")
    try:
        return future.result()
    except KilledWorker:
        return job.failed("every worker that tried it died, perhaps for lack of memory")
    except Exception as error:
        return job.failed(error)
