"""What is learnt about each label from all of its rows, which are gathered for some labels at a time."""

import math
from collections.abc import Sequence
from functools import partial
from operator import getitem

import numpy as np
from distributed import Future
from scipy import sparse

from labelcost.core.arrays import Matrix
from labelcost.core.progress import meter
from labelcost.metadata import Block
from labelcost.methods.label_tree.layout import label_sums, vectors_from_sums
from labelcost.methods.label_tree.reranking.statistics import LabelSummaries
from labelcost.methods.label_tree.reranking.views import Views
from labelcost.parallel.task_graph import TaskGraph
from labelcost.partitioned.nodes import runs_of_at_most
from labelcost.partitioned.shards import Rows, Totals, block_values

_SHARE_OF_A_BLOCK = 1 / 2  # The sums of the rows take several times the memory that the rows do.


def summarise_labels(
    cluster: TaskGraph, shards: Sequence[Future], totals: Totals, blocks: Sequence[Block], views: Views | None
) -> tuple[Future, list[LabelSummaries]]:
    """The labels' vectors, on the cluster. With `views`, also their summaries without the held-out rows and with them.

    A label whose rows do not fit in a block learns from a random sample of them.
    """
    most = block_values(totals, len(shards))
    sizes = totals.rows_by_label * (totals.n_values / totals.n_rows)
    stored_views = cluster.store(views)
    results = []

    def start(run: slice, worker: int) -> tuple[Future, float]:
        labels = np.arange(run.start, run.stop)
        sampled = shards[: math.ceil(len(shards) * most / max(sizes[run].sum(), most))]
        pieces = cluster.map(Rows.with_any_of, sampled, labels)
        rows = cluster.submit(Rows.gather, pieces, worker=worker)
        scale = len(shards) / len(sampled)
        results.append(cluster.submit(_summarise, rows, run, scale, blocks, stored_views, worker=worker))
        return results[-1], sizes[run].sum()

    with meter("Summarising the labels", True, sizes.sum()) as advance:
        cluster.run_in_turn((partial(start, run) for run in runs_of_at_most(sizes, _SHARE_OF_A_BLOCK * most)), advance)
    vectors = cluster.submit(sparse.vstack, [cluster.submit(getitem, each, 0) for each in results], "csr")
    by_run = cluster.results([cluster.submit(getitem, each, 1) for each in results])
    return vectors, [LabelSummaries.concatenate(parts) for parts in zip(*by_run, strict=True)]


def _summarise(
    rows: Rows, labels: slice, scale: float, blocks: Sequence[Block], views: Views | None
) -> tuple[Matrix, list[LabelSummaries]]:
    """Each of the `rows` stands for as many as `scale` says."""
    vectors = vectors_from_sums(label_sums(rows.X, sparse.csr_matrix(rows.Y[:, labels].T), rows.is_held), blocks)
    if views is None:
        return vectors, []
    numbers = np.arange(labels.start, labels.stop)
    groups = rows.group_codes
    return vectors, [
        LabelSummaries.of(rows.X, rows.Y, scale * weights, groups, views, numbers)
        for weights in (rows.weights * ~rows.is_held, rows.weights)
    ]
