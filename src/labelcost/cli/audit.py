from typing import Any

import click

from labelcost.cli import options
from labelcost.cli.paths import check_answers_path, check_data
from labelcost.cli.printing import report_written
from labelcost.io.input_files import InputFiles


@click.command(cls=options.Command, short_help="List the rows whose labels are most likely wrong.")
@click.argument("data")
@options.labels_option
@options.output_option
@click.option("--cost", default="f1", metavar="COST", help=f"{options.COST_HELP}  [default: f1]")
@click.option(
    "--effort",
    type=click.Choice(["fast", "normal", "best"]),
    default="fast",
    help="How much work goes into each model that the audit trains.  [default: fast]",
)
@click.option(
    "--group", metavar="COLUMN", help="Rows with the same value in this column are never used to judge each other."
)
@click.option("--weight", metavar="COLUMN", help="The column with each row's weight. It is not used as a feature.")
@options.seed_option
@options.jobs_option
@options.lines_option
@options.reading_options(options.FOR_TRAINING)
def audit(
    data: str,
    labels: str | None,
    output: str | None,
    cost: str,
    effort: str,
    group: str | None,
    weight: str | None,
    seed: int,
    jobs: int,
    as_json: bool,
    reading: dict[str, Any],
) -> None:
    """List the rows of DATA whose labels are most likely wrong, with the most costly first.

    Each row is judged by a model that did not learn from it. The output also suggests another label set for it.
    """
    from labelcost.costs import get_cost
    from labelcost.evaluation.audit import audit_answers
    from labelcost.features.request import Request
    from labelcost.io.options import ReadOptions
    from labelcost.methods.auto.estimator import AutoClassifier
    from labelcost.pipeline.writers import write_answers

    check_data(data, "audit")
    inputs = InputFiles.of(data, cost, labels, reading.get("hierarchy"), reading.get("label_names"))
    check_answers_path(output, inputs)
    estimator = AutoClassifier(cost=get_cost(cost), effort=effort, random_state=seed, n_jobs=jobs, verbose=True)
    # Lazily, so that a name which cannot be written is refused before the work.
    answers = map(audit_answers, [estimator], [Request(data, ReadOptions(**reading), labels=labels)], [group], [weight])
    report_written(write_answers(answers, output, as_json, inputs), output)
