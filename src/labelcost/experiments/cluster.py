"""Jobs on a Dask cluster. This needs the "dask" extra."""

import uuid
from collections.abc import Generator
from contextlib import suppress
from typing import Any

from distributed import Client, KilledWorker, WorkerPlugin, as_completed, get_worker

from labelcost.errors import InputError, warn
from labelcost.experiments.job import Job, Outcomes
from labelcost.experiments.sources import Source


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
            if not client.nthreads():
                warn(f"the cluster has no worker yet, so the runs wait. Start one with `dask worker {address}`.")
            for data, name in plugins.items():
                client.register_plugin(_Held(sources[data]), name=name)
            futures = {client.submit(_run, job, plugins[job.data], pure=False): job for job in jobs}
            for future in as_completed(futures, loop=client.loop):
                yield _outcomes(future, futures[future], address)
        finally:
            for name in plugins.values():
                with suppress(Exception):  # The cluster may be gone, and that error is the one to show.
                    client.unregister_worker_plugin(name)


def _run(job: Job, plugin: str) -> Outcomes:
    held: Any = get_worker().plugins[plugin]
    return job.run(held.source)


def _outcomes(future: Any, job: Job, address: str) -> Outcomes:
    if future.cancelled():
        raise ConnectionError(f"lost the Dask scheduler at {address}. A rerun does only what is missing.")
    try:
        return future.result()
    except KilledWorker:
        return job.failed("every worker that tried it died, perhaps for lack of memory")
    except Exception as error:
        return job.failed(error)
