"""Tagging a folder of parts into a folder, on this machine or on a cluster. A rerun does only what is missing."""

import json
import re
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import NamedTuple

from labelcost.core.errors import InputError, warn
from labelcost.core.progress import track
from labelcost.costs import Cost
from labelcost.features.request import Request
from labelcost.io.files import replacing
from labelcost.io.input_files import NO_FILES, InputFiles
from labelcost.io.options import ReadOptions
from labelcost.io.parts import find_parts, part_suffix
from labelcost.io.sources import open_table
from labelcost.io.streams import uncompressed_name
from labelcost.parallel.executor import Executor, Threads, WorkerDied
from labelcost.pipeline.outputs import Extras
from labelcost.pipeline.pipeline import Pipeline
from labelcost.pipeline.prediction import no_answers, predict_answers
from labelcost.pipeline.writers import write_answers
from labelcost.store.digest import stable_digest

_RECORD = "_labelcost.json"  # Like the names that start with a dot, other tools pass over it.
_MOST_ERRORS_SHOWN = 5


class FolderSummary(NamedTuple):
    """`n_kept` of the parts had been done before, and the others had `n_rows`."""

    n_parts: int
    n_kept: int
    n_rows: int


class _Part(NamedTuple):
    source: Path
    target: Path


class _PartOutcome(NamedTuple):
    n_rows: int
    notes: list[str]
    error: str | None = None


@dataclass(frozen=True, eq=False)
class FolderJob:
    """What is to be done with every part. The `inputs` are the files of the model and the cost."""

    pipeline: Pipeline
    options: ReadOptions
    extras: Extras
    cost: Cost | None
    as_json: bool
    inputs: InputFiles = NO_FILES

    def check(self) -> None:
        """Refuse once what every part would fail on."""
        self.extras.check(self.pipeline)
        self.pipeline.predictor.decider(self.cost)

    def digest(self) -> str:
        options = asdict(self.options)
        del options["allow_change"]  # It only lets parts through that were refused before.
        del options["tag_format"]  # Prediction reads no tags.
        extras = asdict(self.extras)
        if not self.extras.unfamiliar:  # Older folders have digests without it.
            del extras["unfamiliar"]
        pipeline = replace(self.pipeline, provenance=None)  # The day of training changes no answer.
        return stable_digest((pipeline, self.cost, options, extras, self.as_json))


def tag_folder(
    job: FolderJob, folder: str, output: str, n_jobs: int | None = None, executor: Executor | None = None
) -> FolderSummary:
    """Write each part's answers under its own name in `output`.

    Without an `executor`, the parts are tagged one after another, each on `n_jobs` threads. A cluster's workers must
    see both folders at these paths.
    """
    parts = _find_parts(Path(folder).resolve(), Path(output).resolve(), job.as_json)
    job.check()
    if len(parts) > 1 and job.pipeline.predictor.settings(job.cost).capacity:
        raise InputError(
            f"{folder} has {len(parts):,} parts, which are tagged one by one, so together they could exceed max_rows "
            "or the budget. For caps on all the rows, join the parts into one file. For caps on each part, run "
            "predict on each file."
        )
    _claim(Path(output), job.digest(), job.inputs | InputFiles.without_contents(folder))
    waiting = [part for part in parts if not _is_done(part)]
    shared = job, None if executor else n_jobs
    outcomes = (executor or Threads()).as_completed(_tag_part, [(shared, part) for part in waiting], _failed_part)

    n_rows = 0
    errors = []
    for _, outcome in track(outcomes, "Tagging the parts", bool(waiting), len(waiting)):
        n_rows += outcome.n_rows
        if outcome.error:
            errors.append(outcome.error)
        for note in outcome.notes:
            warn(note)
    _remove_drafts(Path(output))
    if errors:
        raise InputError(
            f"{len(errors):,} of {len(parts):,} parts failed. Run the command again to retry only those.\n"
            + "\n".join(sorted(errors)[:_MOST_ERRORS_SHOWN])
        )
    return FolderSummary(len(parts), len(parts) - len(waiting), n_rows)


def _tag_part(shared: tuple[FolderJob, int | None], part: _Part) -> _PartOutcome:
    job, n_jobs = shared
    notes: list[str] = []
    try:
        (job.inputs | InputFiles.without_contents(part.source.parent)).make_folder(part.target.parent)
        if next(open_table(part.source, job.options).chunks, None) is None:  # Spark and Dask write empty parts.
            answers = iter([no_answers(job.pipeline.predictor, job.extras, job.cost)])
        else:
            request = Request(part.source, job.options)
            answers = predict_answers(job.pipeline, request, job.extras, job.cost, n_jobs=n_jobs, on_note=notes.append)
        n_rows = write_answers(answers, str(part.target), inputs=job.inputs | InputFiles.of(part.source))
    except InputError as error:
        return _PartOutcome(0, [], str(error))
    return _PartOutcome(n_rows, notes)


def _failed_part(part: _Part, error: Exception) -> _PartOutcome:
    """A worker that dies fails one part. Any other error, such as a full disk, ends the work."""
    if not isinstance(error, WorkerDied):
        raise error
    return _PartOutcome(0, [], f"{part.source}: {error}")


def _find_parts(folder: Path, output: Path, as_json: bool) -> list[_Part]:
    if output.is_relative_to(folder):
        raise InputError(
            f"{output} is within the folder of parts, so the answers would be read as more parts. Name another folder."
        )
    if folder.is_relative_to(output):
        raise InputError(
            f"{output} holds the folder of parts, so the answers could overwrite them. Name another folder."
        )
    parts, notes = find_parts(folder)
    sources: dict[Path, Path] = {}  # By the name of their answers.
    for name in (part.relative_to(folder) for part in parts):
        target = uncompressed_name(name).with_suffix(".jsonl" if as_json else str(part_suffix(name)))
        if target in sources:
            raise InputError(
                f'{folder}: the answers for "{sources[target]}" and "{name}" would have the same name. Rename one.'
            )
        sources[target] = name
    for note in notes:
        warn(note)
    return [_Part(folder / source, output / target) for target, source in sources.items()]


def _claim(output: Path, digest: str, inputs: InputFiles) -> None:
    """Record whose answers the folder holds. Another model's, or other options', must not pass for finished work."""
    record = json.dumps({"format": 1, "digest": digest}).encode()
    if output.is_file() or not output.parent.is_dir():
        raise InputError(f"cannot write the folder {output}: it is a file, or {output.parent} does not exist.")
    inputs.make_folder(output)
    if (output / _RECORD).exists() and (output / _RECORD).read_bytes() == record:
        return
    if any(path.name != _RECORD and path.name[0] != "." for path in output.iterdir()):
        raise InputError(
            f"{output} holds other files, or the answers of another model, cost or options. Name a new folder."
        )
    with replacing(output / _RECORD, inputs) as file:
        file.write(record)


def _is_done(part: _Part) -> bool:
    """A part that is moved or copied in may keep an old time of modification, but not its time of change."""
    source = part.source.stat()
    changed = max(source.st_mtime_ns, source.st_ctime_ns)
    return part.target.exists() and part.target.stat().st_mtime_ns >= changed


def _remove_drafts(output: Path) -> None:
    """Remove the files that `replacing` left behind in a process that was killed."""
    for draft in output.rglob(".*.part"):
        if re.fullmatch(r"\..+\.[0-9a-f]{8}\.part", draft.name):
            draft.unlink(missing_ok=True)
