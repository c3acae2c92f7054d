"""A schema for the whole table, and each part's rows as features."""

from collections.abc import Sequence
from dataclasses import replace
from operator import add

import numpy as np
from distributed import Future

from labelcost.core.arrays import Array
from labelcost.core.progress import meter
from labelcost.features.batches import Batch
from labelcost.features.fingerprints import MOST_KEPT, Fingerprints, row_hashes
from labelcost.features.ngram_counts import TextCounts
from labelcost.features.schema import Schema
from labelcost.features.text import Text
from labelcost.parallel.task_graph import TaskGraph
from labelcost.partitioned.reading import PartRows, ReadFolder, under_names
from labelcost.partitioned.sampling import N_HASHES
from labelcost.partitioned.shards import Rows
from labelcost.pipeline.familiarity import fit_familiarity


def with_features(cluster: TaskGraph, folder: ReadFolder) -> Batch:
    """The sample with its features. Vocabularies are those of all the rows, and the other encoders the sample's."""
    sample = folder.sample
    table = sample.table
    names = [name for name in sample.values if table.roles[name] == "text"]
    texts = {}
    with meter("Counting the words", bool(names), len(names) * len(folder.parts)) as advance:
        for name in names:
            counts = [cluster.submit(_count_ngrams, part, name) for part in folder.parts]
            text = cluster.submit(_fit_text, cluster.reduce(add, counts), name, table.features_per_text)
            # The counts are large, so no list may keep them once they have been added.
            cluster.wait((counts.pop() for _ in folder.parts), advance)
            texts[name] = cluster.result(text)
    schema, X = table.fit_schema(sample.values, {}, sample.groups, texts)
    sample = replace(sample.with_table(schema=schema), X=X)
    fingerprints = _fingerprints(cluster, folder.parts, sample.n_table_rows)
    return sample.with_table(schema=replace(schema, fingerprints=fingerprints, familiarity=fit_familiarity(sample)))


def encode_parts(parts: Sequence[PartRows], schema: Schema) -> list[Rows]:
    """The rows that have any weight, in no particular order."""
    return [_encode(part, schema) for part in parts if part.weights.any()]


def _encode(part: PartRows, schema: Schema) -> Rows:
    layout = schema.labels
    Y = under_names(part.true, part.names, layout)
    if layout.hierarchy:
        Y = layout.hierarchy.closed(Y)
    rows = Rows.of(schema.encode(part.values), Y, part.weights, part.groups)
    return rows if part.weights.all() else rows.take(np.flatnonzero(part.weights))


def _count_ngrams(part: PartRows, name: str) -> TextCounts:
    return TextCounts.of(part.values[name])


def _fit_text(counts: TextCounts, name: str, most: int) -> Text:
    return Text.from_counts(name, counts, most).without_common_characters(counts.n_rows)


def _fingerprints(cluster: TaskGraph, parts: Sequence[Future], n_rows: int) -> Fingerprints:
    limit = min(N_HASHES, 2 * MOST_KEPT * N_HASHES // n_rows)
    hashes = cluster.results([cluster.submit(_low_hashes, part, limit) for part in parts])
    return Fingerprints.of_hashes(np.concatenate(hashes), limit)


def _low_hashes(part: PartRows, limit: int) -> Array:
    if not len(part.weights):
        return np.zeros(0, np.uint32)
    hashes = row_hashes(part.values)
    return hashes[hashes.astype(np.int64) < limit]
