"""The whole of `evaluate`, for the command line and for `Tagger`: the figures, any report, and any check."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from labelcost.core.errors import InputError
from labelcost.core.keywords import keyword
from labelcost.costs import CostLike
from labelcost.evaluation.against import assess_against, check_comparable
from labelcost.evaluation.assess import assess
from labelcost.evaluation.check import failures, require_something_to_check
from labelcost.features.request import Request
from labelcost.io.files import PathLike
from labelcost.io.input_files import NO_FILES, InputFiles
from labelcost.io.sources import source_name
from labelcost.pipeline.pipeline import Pipeline
from labelcost.reporting.model_card import model_card
from labelcost.reporting.report import ReportNames, check_report_path, write_report


@dataclass(frozen=True)
class EvaluateOptions:
    """The first six fields are as in `Tagger.evaluate`. A report calls the models by their names."""

    cost: CostLike | None = None
    by: Sequence[str] = ()
    against: Pipeline | None = None
    check: bool = False
    report: PathLike | None = None
    quote_rows: bool = False
    model_name: str = "The model"
    old_name: str = "the old model"
    inputs: InputFiles = NO_FILES
    n_jobs: int | None = None


def evaluate(pipeline: Pipeline, request: Request, options: EvaluateOptions) -> dict[str, Any]:
    """What `labelcost evaluate --json` prints. With `check`, its "failures" say why the model must not be released."""
    old = options.against
    settings = pipeline.predictor.settings(options.cost)
    if options.report is not None:
        check_report_path(options.report, options.inputs)
    elif options.quote_rows:
        raise InputError(f"{keyword('quote_rows')} quotes rows in a report. Name its file with {keyword('report')}.")
    if options.check:
        require_something_to_check(settings, old is not None)
    if old is not None:
        check_comparable(pipeline, old)

    for_report = options.report is not None
    by = list(dict.fromkeys(options.by))
    assessment = assess(pipeline, request, options.cost, options.n_jobs, for_report, options.quote_rows, by)
    paired = None
    if old is not None:
        paired = assess_against(assessment, pipeline, old, request, settings, options.n_jobs)
        assessment = paired.new
    summary = assessment.summary | ({"against": paired.summary} if paired else {})
    if options.check:
        summary["failures"] = failures(summary, assessment.training_share)
    if options.report is not None:
        names = ReportNames(options.model_name, Path(source_name(request.source)).name, options.old_name)
        card = model_card(pipeline, settings, assessment)
        write_report(assessment, options.report, names, options.inputs, card, paired)
    return summary
