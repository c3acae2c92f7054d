"""Examples whose texts and photos have been through the encoders that the user named."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate

import numpy as np

from labelcost.arrays import Array
from labelcost.errors import InputError, import_extra, listing
from labelcost.features.examples import Examples
from labelcost.features.pretrained import Embedded
from labelcost.io.files import PathLike
from labelcost.pretrained.cache import remembered
from labelcost.pretrained.image_model import ImageModel
from labelcost.pretrained.images import image_key
from labelcost.pretrained.repository import Repository
from labelcost.pretrained.text_model import TextModel
from labelcost.progress import meter

ENGLISH, PHOTOS = "sentence-transformers/all-MiniLM-L6-v2", "facebook/dinov2-small"
_MOST_NAMES = 1000  # Each is one more dense feature.
# For a head to learn from the tokens, all their states are in memory, and every label attends to each several times.
_MOST_NUMBERS_IN_STATES, _MOST_TOKENS_TIMES_LABELS = 100_000_000, 30_000_000


@dataclass(frozen=True)
class Embedder:
    """Its models are fetched when the first table needs them, and not before that table is known to be fit for them."""

    encoder: PathLike | None = None
    image_encoder: PathLike | None = None
    fine_tune: bool = False
    n_jobs: int | None = None
    verbose: object = False

    def __post_init__(self) -> None:
        if self.fine_tune and self.encoder is None:
            raise InputError(f"--fine-tune trains an encoder of text, so name one, such as --encoder {ENGLISH}")
        for module in ("torch", "transformers", "onnxscript") if self.fine_tune else ():
            import_extra(module, "finetune", "Fine-tuning")

    @cached_property
    def repository(self) -> Repository:
        assert self.encoder is not None
        return Repository.open(self.encoder)

    def require_columns(self, tables: Sequence[Examples]) -> None:
        for model, role in (self.encoder, "text"), (self.image_encoder, "image"):
            if model is not None and not any(role in table.roles.values() for table in tables):
                raise InputError(
                    f'{", ".join(table.name for table in tables)}: there is no {role} column for "{model}". '
                    f"If one was taken for something else, add --role COLUMN={role}."
                )

    def embedded(self, examples: Examples) -> Examples:
        """Without an image encoder, a column of images is only passed through, as an id."""
        texts, images = (
            [name for name in examples.values if examples.roles[name] == role] for role in ("text", "image")
        )
        values, notes = dict(examples.values), list(examples.notes)
        for name in images if self.image_encoder is not None else ():
            values[name] = self._photos(name, values[name])
        for name in texts if self.encoder is not None else ():
            values[name] = self._texts(name, values[name], examples.label_titles)
            notes += filter(None, [self._text_model.tokens.cut_note(name, values[name])])
        examples = replace(examples, values=values, notes=notes)
        return _without(examples, images) if images and self.image_encoder is None else examples

    @cached_property
    def _text_model(self) -> TextModel:
        with meter(f"Loading {self.encoder}", self.verbose, 0):
            if self.fine_tune and not self.repository.safetensors():
                raise InputError(
                    f'"{self.encoder}" has no model.safetensors, which fine-tuning starts from. '
                    f"Name the model that it was made from, such as {ENGLISH}"
                )
            return TextModel.read(self.repository)

    @cached_property
    def _image_model(self) -> ImageModel:
        assert self.image_encoder is not None
        with meter(f"Loading {self.image_encoder}", self.verbose, 0):
            return ImageModel.read(Repository.open(self.image_encoder))

    def _texts(self, name: str, cells: list[str], labels: list[str]) -> Embedded:
        model = self._text_model
        are_words = len(labels) <= _MOST_NAMES and 2 * sum(any(map(str.isalpha, each)) for each in labels) > len(labels)
        head = model.head_of_names(labels) if are_words else None
        keys = [hashlib.sha256(cell.encode(errors="replace")).digest() for cell in cells]
        with_states = _suits_a_head(model, cells, len(labels))
        digest, embed = model.digest(head), partial(model.embed, head=head, n_jobs=self.n_jobs, with_states=with_states)
        vectors = self._vectors(name, cells, digest + "-states" * with_states, keys, embed)
        width = model.embedding_width + len(labels) * are_words
        states = [each[width:].reshape(-1, model.state_width) for each in vectors] if with_states else None
        to_tune = self.repository if self.fine_tune else None
        return Embedded(cells, np.array([each[:width] for each in vectors]), model, head, to_tune, states)

    def _photos(self, name: str, paths: list[str]) -> Embedded:
        keys, model = list(map(image_key, paths)), self._image_model
        vectors = self._vectors(name, paths, model.digest, keys, partial(model.embed, n_jobs=self.n_jobs))
        return Embedded(paths, np.array(vectors), model)

    def _vectors(
        self,
        name: str,
        cells: list[str],
        model: str,
        keys: list[bytes],
        embed: Callable[[Sequence[str]], Iterator[tuple[list[int], Array]]],
    ) -> list[Array]:
        def compute(new: list[int]) -> Iterator[tuple[list[int], Array]]:
            with meter(f'Embedding {len(new):,} new cells of "{name}"', self.verbose, len(new)) as advance:
                for done, vectors in embed([cells[row] for row in new]):
                    yield [new[each] for each in done], vectors
                    advance(len(done))

        return remembered(model, keys, compute)


def _suits_a_head(model: TextModel, texts: list[str], n_labels: int) -> bool:
    most = min(_MOST_NUMBERS_IN_STATES // model.state_width, _MOST_TOKENS_TIMES_LABELS // n_labels)
    counts = (sum(map(len, model.tokens.windows(model.tokens.numbers(text)))) for text in texts)
    return n_labels <= _MOST_NAMES and all(total <= most for total in accumulate(counts))


def _without(examples: Examples, images: list[str]) -> Examples:
    advice = f"To learn from the images in {listing(images)}, add --image-encoder {PHOTOS}"
    values = {name: each for name, each in examples.values.items() if name not in images}
    if not values:
        raise InputError(f"{examples.name}: no other column is left to learn from. {advice}")
    roles = examples.roles | dict.fromkeys(images, "id")
    return replace(examples, roles=roles, values=values, notes=[*examples.notes, advice])
