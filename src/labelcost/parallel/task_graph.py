"""Jobs that depend on each other, and whose results stay on a Dask cluster. Importing this needs the "dask" extra."""

import pickle
import uuid
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from queue import SimpleQueue
from typing import Any, Self

from distributed import Future, SchedulerPlugin

import labelcost
from labelcost.core.progress import Advance, no_progress
from labelcost.parallel.dask_client import Connection, call_with_version

_JOBS_A_THREAD = 2  # One runs while the inputs of the next arrive.
# An idle worker steals the jobs of a busy one, and so gets copies of their inputs, until each holds all the data. Dask
# never steals a job with this name, because its default configuration lists it among the very short tasks. Nothing else
# fits: `work-stealing` is set for the whole scheduler, and a job bound strictly to one worker cannot run if that dies.
_NEVER_STOLEN = "split-shuffle"


class TaskGraph(Connection):
    """Submits jobs that take the results of other jobs. Use it in a `with` block."""

    def __enter__(self) -> Self:
        with ExitStack() as on_failure:
            on_failure.push(self)
            with self.broadcast(None):  # This refuses workers that cannot import labelcost.
                self._register(_RunOnAnyNewWorker(), "labelcost-run-on-any-new-worker")
            on_failure.pop_all()
        return self

    def submit(self, function: Callable[..., Any], *arguments: Any, worker: int | None = None) -> Future:
        """Run `function(*arguments)` on a worker. A future among the arguments, or in a list there, is its result.

        If a worker dies, Dask makes its results again from those arguments, so the function must not change them.
        Jobs with different numbers for their `worker` are spread over the workers in turn, and stay there.
        """
        key = f"{function.__name__.strip('_')}-{uuid.uuid4().hex}"
        preferred = None
        if worker is not None and (addresses := sorted(self._client.nthreads())):
            preferred = [addresses[worker % len(addresses)]]
            key = f"{_NEVER_STOLEN}-{uuid.uuid4().hex}-{function.__name__}"
        with warnings.catch_warnings():
            # Dask advises scattering a large argument, but scattered data would die with its worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            future: Future = self._client.submit(
                call_with_version,
                labelcost.__version__,
                function,
                *arguments,
                key=key,
                workers=preferred,
                allow_other_workers=preferred is not None,
            )
        return future

    def map(self, function: Callable[..., Any], spread: Sequence[Future], *arguments: Any) -> list[Future]:
        """Submit `function(each, *arguments)` for results that are spread over the workers in turn, where each lies."""
        return [self.submit(function, each, *arguments, worker=number) for number, each in enumerate(spread)]

    def store(self, value: Any) -> Future:
        """A value for many jobs. It is sent once, and the scheduler keeps it in case a worker dies."""
        return self.submit(pickle.loads, pickle.dumps(value))

    def reduce(self, combine: Callable[..., Any], futures: Sequence[Future], *arguments: Any) -> Future:
        """Combine neighbours in pairs, and then those results in pairs, by `combine(first, second, *arguments)`."""
        if len(futures) == 1:
            return futures[0]
        half = len(futures) // 2
        halves = (self.reduce(combine, each, *arguments) for each in (futures[:half], futures[half:]))
        return self.submit(combine, *halves, *arguments)

    def wait(self, futures: Iterable[Future], advance: Advance = no_progress) -> None:
        """Wait for these jobs, and raise the error of the first that fails. `advance` counts them."""
        for future in self.as_completed(futures):
            self._raise_any_error(future)
            advance(1)

    def result(self, future: Future) -> Any:
        return self.results([future])[0]

    def results(self, futures: Sequence[Future], advance: Advance = no_progress) -> list[Any]:
        self.wait(futures, advance)
        return [self.fetch(future).result() for future in futures]

    def run_in_turn(self, jobs: Iterable[Callable[[int], tuple[Future, float]]], advance: Advance) -> None:
        """Start the jobs only as fast as the workers finish them, so that no worker holds the inputs of many.

        A job is given the number of a `worker` that has room for it. It returns its last future and its amount of work.
        """
        jobs = iter(jobs)
        ended: SimpleQueue[Future] = SimpleQueue()
        running: dict[Future, tuple[int, float]] = {}
        while True:
            n_places = _JOBS_A_THREAD * max(1, sum(self._client.nthreads().values()))
            free = sorted(set(range(n_places)) - {place for place, _ in running.values()})
            for place, start in zip(free, jobs, strict=False):
                future, work = start(place)
                running[future] = place, work
                future.add_done_callback(ended.put)
            if not running:
                return
            future = self._next_to_end(ended)
            self._raise_any_error(future)
            advance(running.pop(future)[1])

    def _raise_any_error(self, future: Future) -> None:
        if future.status == "error":
            self.fetch(future).result()


class _RunOnAnyNewWorker(SchedulerPlugin):
    """Drops the preferred worker of a job that finds no worker at all.

    Dask gives such a job only to the worker that it prefers, even with `allow_other_workers`. A restarted worker has
    a new address, so the job would wait for ever.
    """

    idempotent = True

    async def start(self, scheduler: Any) -> None:
        self._scheduler = scheduler

    def transition(self, key: Any, start: str, finish: str, *args: Any, **kwargs: Any) -> None:
        if finish == "no-worker" and str(key).startswith(_NEVER_STOLEN):
            self._scheduler.set_restrictions({key: None})
