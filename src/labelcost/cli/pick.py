from typing import Any

import click

from labelcost.cli import options
from labelcost.cli.paths import check_answers_path, check_data, check_exists
from labelcost.cli.printing import count, note, settings_in_force, showing_slow_progress
from labelcost.io.input_files import InputFiles


@click.command(cls=options.Command)
@click.argument("data")
@click.option("-n", "n_rows", required=True, type=click.IntRange(1), metavar="N", help="How many rows to pick.")
@click.option(
    "--model", metavar="MODEL", help="The current model. Without one, the rows are chosen to represent all of DATA."
)
@click.option(
    "-o", "--output", metavar="FILE", help="The file to write: .csv, .tsv or .xlsx.  [default: CSV on stdout]"
)
@click.option("--cost", metavar="COST", help=f"{options.COST_HELP} The model's other saved settings still apply.")
@click.option(
    "--labels",
    metavar="SPEC",
    help="The label columns of DATA, or a name for the new column of tags.  [default: the model's, or tags]",
)
@options.encoder_options
@options.seed_option
@options.jobs_option
@options.reading_options((*options.FOR_PREDICTION, "roles"))
def pick(
    data: str,
    n_rows: int,
    model: str | None,
    output: str | None,
    cost: str | None,
    labels: str | None,
    encoder: str | None,
    image_encoder: str | None,
    seed: int,
    jobs: int,
    reading: dict[str, Any],
) -> None:
    """Choose the rows of DATA that are most worth labelling.

    They come with an empty column for their tags. Fill it in, and give the file to train.
    """
    from labelcost.columns.picked import NO_LABEL
    from labelcost.features.embedding import Embedder
    from labelcost.features.request import Request
    from labelcost.io.options import ReadOptions
    from labelcost.picking.output import check_suffix
    from labelcost.picking.pick import pick_rows
    from labelcost.pipeline.pipeline import Pipeline

    check_data(data, "pick")
    if model is not None:
        check_exists(model)
    inputs = InputFiles.of(data, model, cost, encoder, image_encoder)
    check_suffix(output)
    check_answers_path(output, inputs)
    request = Request(data, ReadOptions(**reading))
    embedder = Embedder(encoder, image_encoder, n_jobs=jobs, verbose=True)
    with showing_slow_progress():
        pipeline = None if model is None else Pipeline.read(model)
        settings = cost if pipeline is None else settings_in_force(pipeline.predictor, cost)
        picked = pick_rows(request, n_rows, pipeline, embedder, settings, labels, seed)
    picked.write(output, inputs)
    columns = picked.pool.label_columns
    how = f'Write each row\'s tags in "{columns[0]}", with | between them, or {NO_LABEL} if none applies.'
    if len(columns) > 1:
        how = "Fill in the empty columns of labels."
    note(
        f"Picked {count(n_rows, 'row')}{f' into {output}' if output else ''}, {picked.is_random.sum():,} of them at "
        f"random. {how} A row that you leave blank counts as not labelled."
    )
