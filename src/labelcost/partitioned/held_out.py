"""Choosing the rows that calibrate the model and estimate its cost. The client gets these rows, and no others."""

from collections.abc import Sequence

import numpy as np
from distributed import Future
from scipy import sparse

from labelcost.core.arrays import Array, Matrix
from labelcost.core.keywords import keyword
from labelcost.features.table_info import TableInfo
from labelcost.learners.scaling import features_of_kind
from labelcost.metadata import FOR_RERANKER, character_features
from labelcost.methods.base.merging import MOST_VALUES_WITH_CHARACTERS
from labelcost.parallel.task_graph import TaskGraph
from labelcost.parallel.threads import row_chunks
from labelcost.partitioned.refusals import needs_one_machine
from labelcost.partitioned.shards import Rows, Totals
from labelcost.validation.duplicates import N_SAMPLE_NEIGHBOURS, SAMPLE_ROWS, copies_in_sample

_MOST_HELD_OUT_SHARE = 0.8
_DISTANCES_AT_ONCE = 2**20


def choose_held_out(cluster: TaskGraph, shards: Sequence[Future], n_rows: int) -> Rows:
    """The first rows by their ranks. Those of one group have one rank, so only the last group may be incomplete."""
    firsts = cluster.map(_first_rows, shards, n_rows)
    held: Rows = cluster.result(cluster.reduce(_first_of_both, firsts, n_rows))
    return Rows.gather([held])


def with_held_out_marked(shard: Rows, keys: Array, groups: Array) -> Rows:
    """The rows with these `keys` are held out, and so is every row that shares any of their `groups`."""
    is_held = np.isin(shard.keys, keys)
    for own, of_held in zip(shard.groups.T, groups.T, strict=True):
        is_held |= np.isin(own, of_held[of_held > 0])
    return shard._replace(is_held=is_held)


def refuse_holding_out_most(totals: Totals, table: TableInfo) -> None:
    """Two ids that cross each other can join nearly all rows to the held-out ones."""
    if totals.n_held > _MOST_HELD_OUT_SHARE * totals.n_rows and table.group_columns:
        raise needs_one_machine(
            f"{table.name}: nearly all rows share an id with the rows that are held out",
            f"Give {keyword('roles', {table.group_columns[-1]: 'ignore'})}",
        )


def refuse_near_copies(
    cluster: TaskGraph, shards: Sequence[Future], held: Rows, totals: Totals, table: TableInfo
) -> None:
    """This is the test that one machine makes. Copies within one group do no harm, since it is held out as a whole."""
    assert table.schema is not None
    blocks = table.schema.blocks
    is_compared = ~features_of_kind(blocks, table.schema.n_features, *FOR_RERANKER)
    if totals.n_values > MOST_VALUES_WITH_CHARACTERS:
        is_compared &= ~character_features(blocks, table.schema.n_features)
    features = cluster.store(np.flatnonzero(is_compared))
    queries = cluster.store(held.take(np.arange(min(SAMPLE_ROWS, held.n_rows))))
    by_shard = cluster.map(_nearest_distances, shards, queries, features)
    distances = np.sort(cluster.result(cluster.reduce(_nearest_of_both, by_shard)), axis=1)
    if np.isfinite(distances).all() and (found := copies_in_sample(distances)):
        _, has_copy = found
        raise needs_one_machine(
            f"{table.name}: about {has_copy.mean():.0%} of the rows are near copies of others",
            f"Remove the copies, or give {keyword('group')} a column in which copies agree",
        )


def _first_rows(rows: Rows, n_rows: int) -> Rows:
    ranks = rows.keys
    if rows.groups.shape[1]:
        group_ranks = rows.groups[:, 0].astype(np.uint64) << np.uint64(32)
        ranks = np.where(group_ranks > 0, group_ranks, ranks)
    return rows.take(np.lexsort((rows.keys, ranks))[:n_rows])


def _first_of_both(first: Rows, second: Rows, n_rows: int) -> Rows:
    return _first_rows(Rows.gather([first, second]), n_rows)


def _nearest_distances(shard: Rows, queries: Rows, features: Array) -> Array:
    """The squared distances from each query to its nearest rows of other groups, in no order."""
    X = shard.X[:, features]
    by_feature = sparse.csr_matrix(X.T)
    query_X = queries.X[:, features]
    norms = _squared_norms(X)
    query_norms = _squared_norms(query_X)[:, None]
    nearest = []
    for rows in row_chunks(queries.n_rows, _DISTANCES_AT_ONCE // max(1, shard.n_rows)):
        distances = norms + query_norms[rows] - 2 * (query_X[rows] @ by_feature).toarray()
        distances[distances < 1e-5 * query_norms[rows]] = 0  # So small a distance is an error of rounding.
        distances[queries.keys[rows, None] == shard.keys] = np.inf
        for own, of_queries in zip(shard.groups.T, queries.groups[rows].T, strict=True):
            distances[(of_queries[:, None] == own) & (own > 0)] = np.inf
        nearest.append(_nearest_of_both(distances, np.full((len(distances), N_SAMPLE_NEIGHBOURS), np.inf)))
    return np.vstack(nearest)


def _nearest_of_both(first: Array, second: Array) -> Array:
    return np.partition(np.hstack([first, second]), N_SAMPLE_NEIGHBOURS - 1)[:, :N_SAMPLE_NEIGHBOURS].copy()


def _squared_norms(X: Matrix) -> Array:
    return np.asarray(X.power(2).sum(axis=1, dtype=np.float64)).ravel()
