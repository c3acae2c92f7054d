from typing import Any

import click

from labelcost.cli import options
from labelcost.cli.paths import check_model_and_data, check_output
from labelcost.cli.printing import count, note

output_option = click.option(
    "-o", "--output", metavar="FILE", help="A .csv, .tsv, .jsonl or .parquet file.  [default: CSV on stdout]"
)
lines_option = click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
expected_cost_option = click.option("--expected-cost", is_flag=True, help="Add each answer's expected cost.")
runner_up_option = click.option("--runner-up", is_flag=True, help="Add the second-best answer and its extra cost.")


@click.command()
@click.argument("model")
@click.argument("data")
@output_option
@click.option("--cost", metavar="COST", help=f"{options.COST_HELP}  [default: the model's]")
@click.option("--probabilities", is_flag=True, help="Add each label's probability.")
@expected_cost_option
@runner_up_option
@click.option("--explain", is_flag=True, help="Add why each label was given, and the nearest other was not.")
@options.jobs_option
@lines_option
@options.reading_options(options.FOR_PREDICTION)
def predict(
    model: str,
    data: str,
    output: str | None,
    cost: str | None,
    jobs: int,
    as_json: bool,
    reading: dict[str, Any],
    **extras: bool,
) -> None:
    """Give each row of DATA its cheapest label set."""
    from labelcost.features.batches import Request
    from labelcost.io.answers import write_answers
    from labelcost.io.options import ReadOptions
    from labelcost.tagger.answers import Extras, predict_answers
    from labelcost.tagger.pipeline import Pipeline

    check_model_and_data(model, data, "predict")
    check_output(output, model, data, cost)
    request = Request(data, ReadOptions(**reading))
    answers = predict_answers(Pipeline.read(model), request, Extras(**extras), cost, n_jobs=jobs)
    report_written(write_answers(answers, output, as_json), output)


def report_written(n_rows: int, output: str | None) -> None:
    if output is not None:
        note(f"Wrote {count(n_rows, 'row')} to {output}.")
