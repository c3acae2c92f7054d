"""One contestant on one data set, in a process of its own so that its peak memory is its own."""

import multiprocessing
import resource
import sys
import time
import warnings
import zlib
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

import labelcost as lc
from benchmarks.baselines import standardised
from benchmarks.contestants import CONTESTANTS


def seconds(job, clock=time.process_time):
    """The result, and the least time of as many runs, up to five, as start within a second."""
    times, first = [], time.perf_counter()
    while len(times) < 5 and time.perf_counter() - first < 1:
        start = clock()
        result = job()
        times.append(clock() - start)
    return result, min(times)


def peak_megabytes():
    if sys.platform == "linux":  # There, ru_maxrss starts from the parent's.
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measure(contestant, X, Y, X_test, Y_test, n_jobs=None):
    """Times are CPU time, but for a fit with `n_jobs`, which goes by the clock."""
    warnings.simplefilter("ignore")
    X, X_test = standardised(X, X_test)

    def make():
        return CONTESTANTS[contestant](n_jobs) if n_jobs else CONTESTANTS[contestant]()

    with threadpool_limits(1):
        make().fit(X[:60], Y[:60, np.argsort(-Y.sum(axis=0))[:12]]).predict(X_test[:5])  # Imports and compiled code.
    with threadpool_limits(1):  # Again, for the libraries that the first fit has loaded.
        model, fit = seconds(lambda: make().fit(X, Y), time.perf_counter if n_jobs else time.process_time)
        labels, predict = seconds(lambda: model.predict(X_test))
        one_row = seconds(lambda: model.predict(X_test[:1]))[1]
    labels = (labels.toarray() if hasattr(labels, "toarray") else labels).astype(np.int8)
    times = {"fit": fit, "predict": predict, "one row": one_row}
    costs = {name: lc.get_cost(name).mean(Y_test, labels) for name in ("f1", "hamming")}
    memory = {"memory": peak_megabytes()}
    return times | costs | memory | {"labels": zlib.crc32(labels.tobytes())}
