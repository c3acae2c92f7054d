"""Whether an evaluation's figures allow a release."""

from typing import Any

from labelcost.core.errors import InputError, warn
from labelcost.core.keywords import keyword
from labelcost.costs import Cost
from labelcost.costs.goals import Target


def require_something_to_check(settings: Cost, has_old_model: bool) -> None:
    """A check that cannot fail would pass any model."""
    if not (has_old_model or (settings.goals and settings.goals.targets)):
        raise InputError(
            f"{keyword('check')} has nothing to check. Put a target such as min_recall = 0.9 in a cost file, "
            f"or name an older model with {keyword('against')}."
        )


def failures(summary: dict[str, Any], training_share: float) -> list[str]:
    """A sentence for each missed target, for a model that is clearly worse, or for rows that cannot show either."""
    found = []
    if training_share:
        found.append(
            f"About {training_share:.0%} of these rows were in training, so they cannot show that the model is good "
            "enough. Check it on rows that it has not seen."
        )
    for line in summary.get("targets", ()):
        target = Target(line["target"], line["level"], line["label"])
        if line["met"] is None:
            warn(f"the target {target} cannot be checked, because it applies to none of these rows.")
        elif not line["met"]:
            found.append(f"The target {target} is missed: these rows reach {line['reached']:.4g}.")
    against = summary.get("against")
    if not against and all(line["met"] is None for line in summary.get("targets", ())):
        found.append("Nothing was checked, because no target applies to any of these rows. Evaluate on more rows.")
    if against and against["gain"] < 0:
        costs = f"it costs {summary['cost']:.4g}, and the old one costs {against['cost']:.4g}"
        if against["interval"] is None:
            found.append(
                f"The new model is worse: {costs}. All rows are in one group, so there is no confidence interval."
            )
        elif against["interval"][1] < 0:
            found.append(f"The new model is clearly worse: {costs}.")
    return found
