"""`compare`: plan the runs, do those that are missing, and store each as it ends."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from numbers import Integral
from typing import Any

from labelcost.core.errors import InputError, listing, warn
from labelcost.core.keywords import keyword
from labelcost.core.progress import track
from labelcost.costs import AveragedF1, Cost, CostLike, FormulaCost, get_cost
from labelcost.evaluation.metrics import is_named_like_a_score
from labelcost.experiments.exports import check_exports, export
from labelcost.experiments.folder import STALE, ResultsFolder, assemble
from labelcost.experiments.job import Job, Outcomes
from labelcost.experiments.keys import code_version
from labelcost.experiments.method_specs import read_method_specs
from labelcost.experiments.plan import RunPlan
from labelcost.experiments.protocol import GROUPED, check_protocol
from labelcost.experiments.result import Comparison
from labelcost.experiments.sources import (
    DataSource,
    SpecialColumns,
    name_data_sets,
    price_columns_of,
    read_sources,
    with_cv_groups,
)
from labelcost.features.embedding import Embedder
from labelcost.io.files import PathLike
from labelcost.io.input_files import InputFiles
from labelcost.io.options import ReadOptions
from labelcost.methods.parsing import split_list
from labelcost.parallel.cluster import Cluster
from labelcost.parallel.executor import Executor, Threads
from labelcost.parallel.processes import Processes
from labelcost.parallel.threads import thread_count


def compare(
    data: Any,
    methods: str | Iterable[str] | Mapping[str, str | Mapping[str, Any]],
    costs: CostLike | Sequence[CostLike] | Mapping[str, CostLike] = "f1",
    *,
    splits: int = 5,
    protocol: str = GROUPED,
    group: str | None = None,
    weight: str | None = None,
    params: Mapping[str, Any] | None = None,
    tune: bool = True,
    sweep: Mapping[str, Sequence[Any]] | None = None,
    seed: int = 0,
    folder: PathLike | None = None,
    reuse: bool = False,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    verbose: bool = False,
    labels: Any = None,
    encoder: PathLike | None = None,
    image_encoder: PathLike | None = None,
    **reading: Any,
) -> Comparison:
    """Run every method under every cost on the same random splits of every data set.

    Parameters
    ----------
    data : path or Dataset, a list of them, or a dict of them by name
    methods : str, list or dict
        Such as ``["br", "cft(n_rounds=4)"]``. In a dict, each key is your own name for a method. Each value is such a
        string, or a dict such as ``{"method": "cft", "n_rounds": 4, "grid": {"C": [0.1, 1]}}``. A method with its own
        ``cost`` always predicts for that cost, even when it is scored by another.
    costs : a cost, a list of costs, or a dict of them by name, default="f1"
    splits : int, default=5
    protocol : "grouped", "50/50" or "50/25/25", default="grouped"
        "grouped" trains on half of the rows, and chooses parameters by 3-fold cross-validation on that half. It keeps
        groups and near copies on one side of every split. The other two split single rows, as the papers do. "50/50" is
        otherwise the same, while "50/25/25" chooses parameters on a separate quarter of the rows.
    group : str, optional
        Rows with the same value in this column stay on one side of every split. An id that repeats needs no `group`.
    weight : str, optional
        A column that says how much each row counts, in training and in the test. It is not learnt from.
    params : dict, optional
        Parameters to fix in every method that has them.
    tune : bool, default=True
        Whether to search each method's default grid, if you give it no grid.
    sweep : dict, optional
        One parameter, and the values at which to run every method that has it.
    seed : int, default=0
    folder : path, optional
        Where runs and tables are stored. Runs that this version of labelcost has finished there are not repeated.
    reuse : bool, default=False
        Whether to keep the runs of other versions too, rather than replace them.
    n_jobs : int, optional
        The number of local processes.
    scheduler : str, optional
        The address of a Dask scheduler, to use instead of local processes.
    verbose : bool, default=False
    encoder, image_encoder : str or path, optional
        Pretrained models for the text and image columns of tables, as in `Tagger`. Each row is embedded once.
    labels, **reading
        How files are read, as in `Tagger.fit`.

    Returns
    -------
    Comparison
        It prints as tables. Its `runs`, `means`, `t_tests`, `ranks` and `failures` are lists of dicts.

    Examples
    --------
    >>> import numpy as np, labelcost as lc
    >>> X = np.random.default_rng(0).normal(size=(40, 2))
    >>> result = lc.compare(lc.Dataset(X, X > 0, ["a", "b"], ["x", "y"]), "br(C=1)", "hamming", splits=2)
    >>> result.means[0]["test_cost"] < 0.2
    True
    """
    check_protocol(protocol, group)
    if not (isinstance(splits, Integral) and splits >= 1 and isinstance(seed, Integral) and 0 <= seed < 2**32):
        raise InputError(f"splits must be at least 1 and seed from 0 to 2**32 - 1, not {splits!r} and {seed!r}.")
    executor = _executor(n_jobs, scheduler)
    method_specs = read_method_specs(methods, params or {}, tune)
    given_costs = _name_costs(costs)
    named_costs = {name: get_cost(given) for name, given in given_costs.items()}
    _refuse_misleading_names(named_costs)
    named_data = name_data_sets(data)
    label_files = (labels, reading.get("label_names"), reading.get("hierarchy"))
    inputs = InputFiles.of(*named_data.values(), *given_costs.values(), *label_files)
    store = None if folder is None else ResultsFolder(folder, inputs)
    if store:
        store.check()
        check_exports(store.path, inputs)
    embedder = Embedder(encoder, image_encoder, False, n_jobs, verbose)
    own_costs = [get_cost(spec.params["cost"]) for spec in method_specs.values() if "cost" in spec.params]
    columns = SpecialColumns(group, weight, price_columns_of([*named_costs.values(), *own_costs]))
    sources = read_sources(named_data, labels, ReadOptions(**reading), embedder, columns)
    if protocol == GROUPED:
        sources = {name: with_cv_groups(name, source) for name, source in sources.items()}
    else:
        _warn_of_divided_groups(sources, protocol)
    if not (sources and method_specs and named_costs):
        raise InputError("a comparison needs at least one data set, one method and one cost.")
    plan = RunPlan(sources, method_specs, named_costs, sweep, protocol, int(splits), int(seed))

    outcomes = _resume(store, plan, reuse) if store else {}
    missing = [key for key in plan.keys if key not in outcomes]
    if verbose:
        print(f"{len(plan.keys):,} runs: {len(outcomes):,} finished before, {len(missing):,} to do.", file=sys.stderr)
    jobs = [(sources[job.data], job) for job in plan.jobs(missing)]
    with closing(executor.as_completed(_run, jobs, Job.failed)) as completed:
        for _, job_outcomes in track(completed, "Running", verbose and bool(jobs), len(jobs)):
            outcomes |= job_outcomes
            if store:
                for key, outcome in job_outcomes.items():
                    store.store(key, plan.identity(key), outcome)

    comparison = assemble(plan.manifest, outcomes)
    if store:
        export(comparison, store.path, inputs)
    return comparison


def _resume(store: ResultsFolder, plan: RunPlan, reuse: bool) -> Outcomes:
    """Begin the plan in the folder, and give the runs that this code has finished, or with `reuse` any code."""
    code = None if reuse else code_version()
    stored = {key: store.read_run(key, code) for key in plan.keys}
    n_stale = sum(run.is_stale for run in stored.values())
    if n_stale:
        advice = f"To keep them, give {keyword('reuse', True)}."
        warn(f"{store.path}: {n_stale:,} runs were {STALE}, and are run again. {advice}")
    store.begin(plan.manifest | {"code": code})
    return {key: run.outcome for key, run in stored.items() if run.outcome["error"] is None}


def _name_costs(costs: Any) -> dict[str, CostLike]:
    if isinstance(costs, Mapping):
        return {str(name): given for name, given in costs.items()}
    if isinstance(costs, str) and not os.path.isfile(costs):
        costs = split_list(costs)
    if not isinstance(costs, list | tuple):
        costs = [costs]
    named: dict[str, CostLike] = {}
    for given in costs:
        name = os.fspath(given).strip() if isinstance(given, str | os.PathLike) else str(get_cost(given))
        if name in named:
            raise InputError(f'two costs are called "{name}". Give each once, or name them in a dict.')
        named[name] = given
    return named


def _refuse_misleading_names(costs: dict[str, Cost]) -> None:
    """The tables know a cost only by its name. A Python function may well compute what its name says."""
    for name, cost in costs.items():
        is_formula = isinstance(cost, FormulaCost | AveragedF1)
        if is_formula and is_named_like_a_score(name) and str(cost).lower() != name.lower():
            raise InputError(
                f'the cost "{cost}" has the name "{name}", so the tables would show it as the {name} score. '
                "Give it another name."
            )


def _warn_of_divided_groups(sources: dict[str, DataSource], protocol: str) -> None:
    grouped = [name for name, source in sources.items() if source.batch.groups is not None]
    if grouped:
        option = keyword("protocol", protocol)
        warn(
            f"{option} splits single rows, so rows with the same id are in both the training and the test set of "
            f"{listing(grouped)}. The results may be too optimistic."
        )


def _executor(n_jobs: int | None, scheduler: str | None) -> Executor:
    n_processes = thread_count(n_jobs)
    if scheduler is not None:
        return Cluster(scheduler)
    return Processes(n_processes) if n_processes > 1 else Threads()


def _run(source: DataSource, job: Job) -> Outcomes:
    return job.run(source)
