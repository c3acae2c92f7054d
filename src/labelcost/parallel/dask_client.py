"""A connection to a Dask scheduler, and what its workers run. Importing this needs the "dask" extra."""

import logging
import pickle
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future as Outcome
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any, Self

import cloudpickle
from distributed import Client, Future, KilledWorker, SchedulerPlugin, WorkerPlugin, get_worker
from distributed.comm import CommClosedError
from threadpoolctl import threadpool_limits

import labelcost
from labelcost.core.errors import InputError, warn
from labelcost.core.keywords import keyword
from labelcost.parallel.executor import WorkerDied
from labelcost.parallel.threads import one_blas_thread

_SECONDS_BETWEEN_CHECKS = 2
_MOST_ATTEMPTS = 3
_MOST_MESSAGE_BYTES = 2**32 - 2**20


class Connection:
    """A client of one scheduler, for use in a `with` block."""

    def __init__(self, address: str) -> None:
        self._address = address
        try:
            self._client = Client(address, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:  # The last is for tls:// with no certificates set.
            raise InputError(
                f"cannot reach a Dask scheduler at {address} ({error}). Start one with `dask scheduler`, "
                "or leave out the address to use this machine."
            ) from error
        self._had_workers = bool(self._client.nthreads())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        is_connected = self._client.status == "running"
        log = logging.getLogger("distributed.client")
        was_disabled = log.disabled
        log.disabled = was_disabled or not is_connected  # Dask logs a traceback if it is closed while it reconnects.
        try:
            self._client.close()
        finally:
            log.disabled = was_disabled
        # Without its scheduler, a client fails in many ways, and none of its errors says why.
        if isinstance(error, CommClosedError if is_connected else Exception):
            raise self._scheduler_lost() from error

    @contextmanager
    def broadcast(self, shared: Any) -> Iterator[Callable[..., Future]]:
        """Send the data once to each worker, and give a function that submits `function(shared, *arguments)`."""
        _refuse_too_large(shared)
        plugin_name = f"labelcost-{uuid.uuid4().hex}"

        def submit(function: Callable[..., Any], *arguments: Any) -> Future:
            return self._client.submit(_call_on_worker, plugin_name, function, *arguments, pure=False)

        try:
            self._register(_SharedData(shared), plugin_name)
            yield submit
        finally:
            with suppress(Exception):  # The cluster may be gone, and that error is the one to show.
                self._client.unregister_worker_plugin(plugin_name)

    def fetch(self, future: Future) -> Outcome[Any]:
        """The result or the error of a job that has ended.

        If its worker has died since, the job must be done again. So this waits as `as_completed` does.
        """
        outcome: Outcome[Any] = Outcome()
        fetched: SimpleQueue[Future] = SimpleQueue()

        def download() -> None:
            try:
                outcome.set_result(future.result())
            except KilledWorker:  # Dask has already given the job to other workers, and those died too.
                outcome.set_exception(WorkerDied("every worker that tried the job died, perhaps for lack of memory."))
            except BaseException as error:
                outcome.set_exception(error)
            fetched.put(future)

        threading.Thread(target=download, daemon=True).start()
        self._next_to_end(fetched)
        return outcome

    def as_completed(self, futures: Iterable[Future]) -> Iterator[Future]:
        """Yield the futures as they end. None is kept here after that, so the cluster may forget its result."""
        ended: SimpleQueue[Future] = SimpleQueue()
        n_left = 0
        for future in futures:
            future.add_done_callback(ended.put)
            n_left += 1
        for _ in range(n_left):
            yield self._next_to_end(ended)

    def _next_to_end(self, ended: SimpleQueue[Future]) -> Future:
        """A scheduler with no workers waits for ever, so warn whenever that begins."""
        has_warned = False
        while True:
            try:
                future = ended.get(timeout=_SECONDS_BETWEEN_CHECKS)
            except Empty:
                if self._client.scheduler_info().get("workers"):
                    self._had_workers = True
                    has_warned = False
                elif not has_warned:
                    state = "has lost all its workers" if self._had_workers else "has no worker yet"
                    warn(f"the cluster {state}, so the work waits. Start one with `dask worker {self._address}`.")
                    has_warned = True
                continue
            if future.cancelled():
                raise self._scheduler_lost()
            self._had_workers = True
            return future

    def _register(self, plugin: WorkerPlugin | SchedulerPlugin, name: str) -> None:
        for _ in range(_MOST_ATTEMPTS):
            try:
                self._client.register_plugin(plugin, name=name)
                return
            except OSError:  # Dask gives up if any one worker dies on the way.
                continue
            except MemoryError:
                raise
            except Exception as error:  # Dask passes on a machine's own error, at times as a bare Exception.
                machine = "a worker" if isinstance(plugin, WorkerPlugin) else "the scheduler"
                raise InputError(
                    f"{machine} at {self._address} cannot take the data ({error}). Install labelcost "
                    f'{labelcost.__version__} with the "dask" extra on every machine.'
                ) from error
        raise WorkerDied(
            f"the data was sent to the workers at {self._address} {_MOST_ATTEMPTS} times, and each time a worker died "
            "or could not be reached. Check that the workers have enough memory."
        )

    def _scheduler_lost(self) -> ConnectionError:
        return ConnectionError(f"lost the Dask scheduler at {self._address}.")


def _refuse_too_large(shared: Any) -> None:
    buffers: list[pickle.PickleBuffer] = []  # Arrays are listed here, and not copied.
    n_bytes = len(cloudpickle.dumps(shared, 5, buffers.append)) + sum(each.raw().nbytes for each in buffers)
    if n_bytes > _MOST_MESSAGE_BYTES:
        raise InputError(
            f"every worker would need a copy of {n_bytes / 2**30:.1f} GB of data, and Dask cannot send 4 GB or more at "
            f"once. Leave out {keyword('scheduler')}. To train label trees on a cluster, give a folder of parts."
        )


def is_on_worker() -> bool:
    try:
        get_worker()
    except ValueError:
        return False
    return True


class _SharedData(WorkerPlugin):
    """The scheduler hands a plugin once to each worker, present or future. Scattered data would die with its worker."""

    def __init__(self, data: Any) -> None:
        self.data = data
        self.version = labelcost.__version__


def _call_on_worker(plugin_name: str, function: Callable[..., Any], *arguments: Any) -> Any:
    plugin: Any = get_worker().plugins[plugin_name]
    return call_with_version(plugin.version, function, plugin.data, *arguments)


def call_with_version(version: str, function: Callable[..., Any], *arguments: Any) -> Any:
    if version != labelcost.__version__:
        raise InputError(f"a worker has labelcost {labelcost.__version__}, and needs {version} for the same answers.")
    # Dask's own threads fill the cores. OpenMP's limit is this thread's alone.
    with threadpool_limits(1, "openmp"), one_blas_thread():
        return function(*arguments)
