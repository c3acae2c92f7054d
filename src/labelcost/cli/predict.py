import os
import sys
from typing import TYPE_CHECKING, Any

import click

from labelcost.cli import options
from labelcost.cli.paths import check_answers_path, check_exists, check_model_and_data
from labelcost.cli.printing import count, note, report_written, settings_in_force, showing_slow_progress
from labelcost.core.errors import InputError
from labelcost.io.input_files import InputFiles

if TYPE_CHECKING:
    from labelcost.io.options import ReadOptions
    from labelcost.pipeline.outputs import Extras


@click.command(cls=options.Command)
@click.argument("model")
@click.argument("data")
@options.output_option
@click.option("--cost", metavar="COST", help=f"{options.COST_HELP} The model's other saved settings still apply.")
@click.option("--probabilities", is_flag=True, help="Add each label's probability.")
@click.option("--top", type=click.IntRange(1), metavar="K", help="Add the K likeliest labels with their probabilities.")
@options.expected_cost_option
@options.runner_up_option
@click.option(
    "--explain",
    is_flag=True,
    help="Add the reasons for each given label, and for the label that came closest to being given.",
)
@click.option("--unfamiliar", is_flag=True, help="Add whether each row is unlike all the training rows.")
@options.jobs_option
@options.scheduler_option
@options.lines_option
@options.reading_options(options.FOR_PREDICTION)
def predict(
    model: str,
    data: str,
    output: str | None,
    cost: str | None,
    jobs: int,
    scheduler: str | None,
    as_json: bool,
    reading: dict[str, Any],
    **extras: Any,
) -> None:
    """Predict the cheapest label set for each row of DATA.

    DATA may be a folder of Parquet, CSV, TSV or JSON Lines files. The answers then go into the folder that -o names,
    and a second run skips the files that are finished.

    If DATA is -, rows of CSV or JSON Lines are read from standard input, and each is answered as it arrives.
    """
    from labelcost.features.request import Request
    from labelcost.io.options import ReadOptions
    from labelcost.io.pipe import Pipe
    from labelcost.pipeline.outputs import Extras
    from labelcost.pipeline.pipeline import Pipeline
    from labelcost.pipeline.prediction import predict_answers
    from labelcost.pipeline.writers import write_answers

    is_piped = data == "-"
    if is_piped:
        check_exists(model)
        if sys.stdin is None:
            raise InputError("standard input is closed. Pipe the rows in, or name a file instead of -.")
    else:
        check_model_and_data(model, data, "predict")
    if not is_piped and os.path.isdir(data) and not _is_folder_of_texts(model, data):
        _predict_folder(model, data, output, cost, jobs, scheduler, ReadOptions(**reading), Extras(**extras), as_json)
        return
    if scheduler:
        what = "standard input is one stream" if is_piped else f"{data} is one file"
        raise InputError(f"--scheduler distributes the files of a folder among workers, but {what}. Name a folder.")
    inputs = InputFiles.of(model, sys.stdin if is_piped else data, cost)
    check_answers_path(output, inputs)
    request = Request(Pipe(sys.stdin.buffer) if is_piped else data, ReadOptions(**reading))
    with showing_slow_progress():
        pipeline = Pipeline.read(model)
        settings = settings_in_force(pipeline.predictor, cost)
        answers = predict_answers(pipeline, request, Extras(**extras), settings, n_jobs=jobs, on_caps=note)
        report_written(write_answers(answers, output, as_json, inputs), output)


def _is_folder_of_texts(model: str, folder: str) -> bool:
    """Each .txt file is one row if it has its subjects beside it, or if the model was trained on such a folder."""
    from labelcost.io.text_folder import ID_COLUMN, holds_texts, holds_texts_with_subjects
    from labelcost.pipeline.pipeline import Pipeline

    if not holds_texts(folder):
        return False
    schema = Pipeline.read(model).schema
    return holds_texts_with_subjects(folder) or (schema is not None and schema.ids == (ID_COLUMN,))


def _predict_folder(
    model: str,
    data: str,
    output: str | None,
    cost: str | None,
    jobs: int,
    scheduler: str | None,
    reading: "ReadOptions",
    extras: "Extras",
    as_json: bool,
) -> None:
    from labelcost.parallel.cluster import Cluster
    from labelcost.pipeline.folders import FolderJob, tag_folder
    from labelcost.pipeline.pipeline import Pipeline

    if output is None:
        raise InputError(f"{data} is a folder. Name a file in it, or add -o FOLDER to tag all its parts.")
    pipeline = Pipeline.read(model)
    settings = settings_in_force(pipeline.predictor, cost)
    order = FolderJob(pipeline, reading, extras, settings, as_json, InputFiles.of(model, cost))
    tally = tag_folder(order, data, output, jobs, Cluster(scheduler) if scheduler else None)
    kept = f" {count(tally.n_kept, 'part')} had been done before." if tally.n_kept else ""
    note(f"Wrote {count(tally.n_rows, 'row')} in {count(tally.n_parts - tally.n_kept, 'part')} to {output}.{kept}")
