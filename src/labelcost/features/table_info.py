"""What is true of a table as a whole, and how a schema is fitted to some of its rows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from scipy import sparse

from labelcost.columns.label_layout import LabelLayout
from labelcost.core.arrays import Array, Matrix
from labelcost.core.errors import InputError, listing
from labelcost.core.progress import Advance, no_progress
from labelcost.features.drift import Profile
from labelcost.features.encoders import Category, Date, Embedding, Encoder, Number
from labelcost.features.fingerprints import Fingerprints
from labelcost.features.matrix_columns import Attributes, Numbered
from labelcost.features.mentions import Mentions, NameList
from labelcost.features.pretrained import EmbeddedNames, Embeddings, PretrainedText
from labelcost.features.schema import Schema, Values
from labelcost.features.scores import Score
from labelcost.features.text import MOST_FEATURES, Text
from labelcost.metadata import Metadata
from labelcost.pretrained.names import name_in_words

# Rare labels are found by rare words, so the vocabulary grows with the number of labels.
_TEXT_FEATURES_PER_LABEL = 20
_MOST_TEXT_FEATURES = 4_000_000
_ENCODERS: dict[str, Any] = {"number": Number, "date": Date, "embedding": Embedding}
_ID_ROLES = ("id", "image")


@dataclass(frozen=True, eq=False)
class TableInfo:
    """What reading found out about a table. All batches of its rows share it.

    `roles` are those of all columns, in order, and the `layout` says where the labels are. If no labels were named,
    `label_advice` says how to name them. `titles` put the labels in words. `notes` are for the user to read.
    `score_kind` is set if the features are another model's scores. `unit` is what messages call a row.
    Several tables that are read as one have their `table_names`, any `renames` of labels, and the `late_labels` that
    are new, or are unknown in some of them.
    If the batches hold only a sample of the table, `n_rows` says how many labelled rows it has.
    `n_listed_labels` are labels only because they have a name. A table that is `for_reranker` gets the features that
    the reranker of label trees reads, which may compare its texts with the `embedded_names`.
    The `schema` is set once features have been fitted, and it keeps the last seven fields for reading new rows.
    """

    name: str
    roles: dict[str, str] = field(default_factory=dict)
    layout: LabelLayout | None = None
    label_advice: str = ""
    titles: list[str] | None = None
    notes: list[str] = field(default_factory=list)
    score_kind: Literal["probabilities", "raw"] | None = None
    unit: str = "row"
    table_names: tuple[str, ...] = ()
    renames: dict[str, str] | None = None
    late_labels: tuple[str, ...] = ()
    n_rows: int | None = None
    n_listed_labels: int = 0
    for_reranker: bool = False
    embedded_names: EmbeddedNames | None = None
    schema: Schema | None = None
    header: bool = True
    decimal: str | None = None
    date_order: str | None = None
    missing: dict[str, tuple[str, ...]] | None = None
    group_columns: tuple[str, ...] = ()
    zones: dict[str, str] | None = None
    weight: str | None = None

    @property
    def id_columns(self) -> tuple[str, ...]:
        """The columns that are passed through to the answers."""
        return tuple(name for name, role in self.roles.items() if role in _ID_ROLES)

    @property
    def label_titles(self) -> list[str]:
        return self.titles or list(self.require_layout().names)

    def require_layout(self) -> LabelLayout:
        """The layout of the labels. A table whose labels were not named is refused."""
        if self.layout is None:
            raise InputError(f"{self.name}: {self.label_advice}")
        return self.layout

    def with_notes(self, *notes: str) -> Self:
        return replace(self, notes=[*self.notes, *notes])

    def fit_encoder(self, name: str, values: Any, groups: Array | None = None) -> Encoder:
        """The encoder for the column `name`, fitted to some of its values."""
        role = self.roles[name]
        if self.score_kind is not None:
            return Score(name, is_probability=self.score_kind == "probabilities")
        if role == "text":
            return Text.fit(name, values, self.features_per_text)
        if role == "category":
            return Category.fit(name, values, groups)
        if role == "bundle":
            return (Numbered if values.attributes is None else Attributes).fit(name, values)
        return _ENCODERS[role].fit(name, values)

    def fit_schema(
        self,
        values: Values,
        embeddings: Mapping[str, Embeddings],
        groups: Array | None,
        texts: Mapping[str, Text],
        advance: Advance = no_progress,
    ) -> tuple[Schema, Matrix]:
        """A schema that is fitted to these rows, and the features that it gives them.

        Any encoders of `texts` are fitted already. `advance` counts the characters of the texts that are encoded.
        """
        encoders: list[Encoder] = []
        for name, cells in values.items():
            if name in texts:
                encoders.append(texts[name])
            elif self.roles[name] != "image":
                encoder = self.fit_encoder(name, cells, groups)
                # This is not done in `fit_encoder`, because `read_dataset` names its features by every level.
                encoders.append(encoder.without_private_values(cells) if isinstance(encoder, Attributes) else encoder)
        encoders += [embeddings[name].fit_encoder(name) for name in values if name in embeddings]
        if self.for_reranker:
            encoders += self._encoders_for_reranker([name for name in values if self.roles[name] == "text"])
        schema = Schema(
            columns=tuple(self.roles),
            encoders=tuple(encoders),
            ids=self.id_columns,
            labels=self.require_layout(),
            header=self.header,
            decimal=self.decimal,
            date_order=self.date_order,
            missing=self.missing,
            groups=self.group_columns,
            zones=self.zones,
            weight=self.weight,
        )
        if not schema.n_features:
            raise InputError(f"{self.name}: the columns {listing(values)} hold nothing to learn from.")
        columns = schema.encode_columns(values, embeddings=embeddings, advance=advance, defer=True)
        schema = replace(schema, profile=Profile.of(columns), fingerprints=Fingerprints.of(values))
        return schema, schema.hstack(columns)

    def metadata(self, groups: Array | None) -> Metadata:
        """What an estimator should know about the features of the fitted schema."""
        schema = self.schema
        assert schema is not None
        name_features = None
        if any(isinstance(encoder, Text) for encoder in schema.encoders):
            name_features = partial(_name_features, schema.encoders, self.label_titles)
        has_given_names = name_features is not None and self.titles is not None
        metadata = Metadata(schema.blocks, groups, schema.labels.hierarchy, name_features, None, has_given_names)
        if self.embedded_names is None:
            return metadata
        embedded = [block for block in schema.blocks if block.holds in ("embedding", "deferred")]
        starts = tuple(block.features.start for block in embedded if self.roles[block.column] == "text")
        return replace(metadata, name_embeddings=self.embedded_names.vectors, embedded_texts=starts)

    def _encoders_for_reranker(self, text_columns: Sequence[str]) -> list[Encoder]:
        names = NameList.of(self.label_titles)
        encoders: list[Encoder] = [Mentions(column, names) for column in text_columns]
        if self.embedded_names and self.embedded_names.are_alone:
            vectors, model, _ = self.embedded_names
            encoders += [PretrainedText.deferred(column, model, vectors.shape[1]) for column in text_columns]
        return encoders

    @property
    def features_per_text(self) -> int:
        n_labels = len(self.layout.names) - self.n_listed_labels if self.layout else 0
        for_labels = min(_TEXT_FEATURES_PER_LABEL * n_labels, _MOST_TEXT_FEATURES)
        n_texts = list(self.roles.values()).count("text")
        return max(MOST_FEATURES, for_labels) // n_texts


def _name_features(encoders: Sequence[Encoder], titles: Sequence[str]) -> Matrix:
    """A row of features for each label, as if every text column held the label's name and no other had a value."""
    words = [re.sub(r"[-_/.:]+|(?<=[a-z])(?=[A-Z])", " ", name_in_words(title)) for title in titles]
    blocks = [
        encoder.encode(words) if isinstance(encoder, Text) else sparse.csr_matrix((len(words), encoder.width))
        for encoder in encoders
    ]
    return sparse.hstack(blocks, format="csr", dtype=np.float32)
