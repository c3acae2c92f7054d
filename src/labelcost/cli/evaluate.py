import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from labelcost.cli import options
from labelcost.cli.paths import check_exists, check_model_and_data
from labelcost.cli.printing import count, note, say, say_json, settings_in_force, showing_slow_progress
from labelcost.core.errors import listing
from labelcost.io.input_files import InputFiles

if TYPE_CHECKING:
    from labelcost.costs import CostLike
    from labelcost.methods.base.predictor import Predictor


@click.command(cls=options.Command)
@click.argument("model")
@click.argument("data")
@options.labels_option
@click.option("--cost", metavar="COST", help=f"{options.COST_HELP} The model's other saved settings still apply.")
@click.option(
    "--by",
    multiple=True,
    metavar="COLUMN",
    help="Also give the figures by this column's values, or by month for dates. May be repeated.",
)
@click.option("--against", metavar="MODEL", help="Compare with an older model, on the same rows and under one cost.")
@click.option(
    "--check",
    is_flag=True,
    help="Exit with status 1 if a target is missed, or if the model is clearly worse than the older one.",
)
@click.option("--report", metavar="FILE", help="Write an HTML report that shows what the mistakes cost.")
@click.option("--quote-rows", is_flag=True, help="Let the report show the ids and the contents of rows.")
@options.jobs_option
@options.json_option
@options.reading_options(options.FOR_EVALUATION)
def evaluate(
    model: str,
    data: str,
    labels: str | None,
    cost: str | None,
    by: tuple[str, ...],
    against: str | None,
    check: bool,
    report: str | None,
    quote_rows: bool,
    jobs: int,
    as_json: bool,
    reading: dict[str, Any],
) -> None:
    """Measure a model on labelled rows.

    The labels are looked for where they were in training, unless --labels says otherwise.
    """
    from labelcost.features.request import Request
    from labelcost.io.options import ReadOptions
    from labelcost.pipeline.pipeline import Pipeline
    from labelcost.reporting import evaluate as evaluation

    check_model_and_data(model, data, "evaluate")
    if against is not None:
        check_exists(against)
    request = Request(data, ReadOptions(**reading), labels=labels)
    pipeline = Pipeline.read(model)
    chosen = evaluation.EvaluateOptions(
        settings_in_force(pipeline.predictor, cost),
        by,
        None if against is None else Pipeline.read(against),
        check,
        report or None,
        quote_rows,
        model_name=Path(model).name,
        old_name=Path(against or "").name,
        inputs=InputFiles.of(model, data, cost, labels, against),
        n_jobs=jobs,
    )
    with showing_slow_progress():
        summary = evaluation.evaluate(pipeline, request, chosen)
    if as_json:
        say_json(summary)
    else:
        say(*_paragraphs(summary, pipeline.predictor, chosen.cost, chosen.old_name))
    if report:
        note(f"Wrote {report}.")
    if check and summary["failures"]:
        note("\n  ".join(["The check failed.", *summary["failures"]]))
        sys.exit(1)
    if check:
        note("The check passed.")


def _paragraphs(
    summary: dict[str, Any], predictor: "Predictor", cost: "CostLike | None", old_name: str
) -> Iterator[str]:
    from labelcost.decision.policy import raised_price_notes
    from labelcost.reporting import assessment_tables as tables

    settings = predictor.settings(cost)
    yield against_constant(f"Cost on {count(summary['rows'], 'row')}", summary["cost_name"], summary)
    if "review" in summary:
        yield from raised_price_notes(settings, predictor.decider(cost).policy)
    if savings := tables.savings_in_words(summary):
        yield savings
    if "capacity" in summary:
        yield "\n".join(tables.capacity_in_words(summary, settings))
    if against := summary.get("against"):
        yield "\n".join(
            [tables.verdict(against), tables.gain_in_words(summary, old_name), tables.changes_in_words(against)]
        )
        if against["worse_labels"]:
            yield tables.worse_label_table(summary).plain()
        if against["changed_rows"]:
            yield tables.changed_row_table(against).plain()
    if "targets" in summary:
        yield tables.target_table(summary["targets"]).plain()
    yield tables.criteria_table(summary).plain()
    yield tables.label_table(summary).plain()
    for pair in tables.by_tables(summary).values():
        yield from (table.plain() for table in pair)


def against_constant(title: str, cost_name: str, figures: dict[str, Any]) -> str:
    from labelcost.evaluation.metrics import cost_title
    from labelcost.reporting.assessment_tables import review_price
    from labelcost.reporting.text_table import TextTable, figure

    constant = listing(figures["constant_labels"], 4) or "no label"
    lines = [("this model", figures["cost"])]
    if review := figures.get("review"):
        lines = [
            (f"this model, with {review['share']:.1%} of rows reviewed at {review_price(review)}", figures["cost"]),
            ("this model alone", review["cost_without"]),
            ("saved by review", review["saving"]),
        ]
    lines.append((f"best constant answer ({constant})", figures["constant_cost"]))
    rows = [[f"  {name}", figure(cost, figures["cost"])] for name, cost in lines]
    return TextTable(f"{title} ({cost_title(cost_name)}; lower is better)", [], rows).plain()
