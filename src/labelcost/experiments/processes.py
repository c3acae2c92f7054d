"""Jobs on local processes.

These are joblib's loky workers, one pool apiece. `joblib.Parallel` shares one pool, where a process that dies takes
every other job with it, and its workers outlive a parent that is killed.
"""

import os
import signal
import threading
import time
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from labelcost.experiments.job import Job, Outcomes
from labelcost.experiments.sources import Source

# Unlike the standard pool, loky's sends lambdas and does not run the caller's script again.
try:
    from joblib.externals.loky import ProcessPoolExecutor
except ImportError:  # joblib is moving its bundled libraries out into dependencies.
    from loky import ProcessPoolExecutor

# The processes fill the cores, so a foreign learner's own threads would only fight them.
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "BLIS")}


def run_on_processes(jobs: list[Job], sources: dict[str, Source], count: int) -> Generator[Outcomes, None, None]:
    """Yield each job's outcomes as it ends."""
    idle = [_new_pool() for _ in range(min(count, len(jobs)))]
    running: dict[Future[Outcomes], tuple[Job, Any]] = {}
    waiting = jobs[::-1]
    try:
        while waiting or running:
            while waiting and idle:
                job, pool = waiting.pop(), idle.pop()
                running[pool.submit(job.run, sources[job.data])] = job, pool
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job, pool = running.pop(future)
                error = future.exception()
                died = isinstance(error, BrokenProcessPool)
                idle.append(_new_pool() if died else pool)
                if died:
                    pool.shutdown(kill_workers=True)
                    yield job.failed("its process died, perhaps for lack of memory")
                else:
                    yield future.result() if error is None else job.failed(error)
    finally:
        for pool in [*idle, *(pool for _, pool in running.values())]:
            pool.shutdown(kill_workers=True)


def _new_pool() -> Any:
    pool = ProcessPoolExecutor(1, initializer=_follow, initargs=(os.getpid(),), env=_ONE_THREAD)
    if threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGINT) is not None:
        # The process inherits this, so a Ctrl-C that comes while it is still importing prints no traceback.
        usual = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            pool.submit(int)
        finally:
            signal.signal(signal.SIGINT, usual)
    return pool


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end when it does, even if it is killed with no chance to say so."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.name == "posix":  # Elsewhere a launcher may stand between the two processes.
        threading.Thread(target=watch, daemon=True).start()
