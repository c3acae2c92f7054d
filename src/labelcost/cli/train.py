from typing import Any

import click

from labelcost.cli import options
from labelcost.cli.evaluate import against_constant
from labelcost.cli.inspect import roles_table
from labelcost.cli.paths import check_data, check_output
from labelcost.cli.printing import count, note, say, say_json
from labelcost.errors import InputError

_SET_ELSEWHERE = {
    "cost": "--cost",
    "rules": "a cost file",
    "random_state": "--seed",
    "n_jobs": "--jobs",
    "estimator": "labelcost.Tagger, in Python",
}


@click.command()
@click.argument("data")
@click.option("-o", "--output", required=True, metavar="MODEL", help="The model file to write.")
@options.labels_option
@click.option("--cost", default="f1", metavar="COST", help=f"{options.COST_HELP}  [default: f1]")
@click.option(
    "--method",
    default="auto",
    metavar="NAME",
    help="auto, cft, uft, tt, clems, pcc, br, cc, cc-p, ecc, mlknn, lp, cs-lp, rakel, cs-rakel, plst, faie or codes."
    "  [default: auto]",
)
@options.param_option
@click.option("--effort", type=click.Choice(["fast", "normal", "best"]), help="How long the default method works.")
@click.option(
    "--holdout",
    type=click.FloatRange(0, 1, max_open=True),
    metavar="SHARE",
    help="Estimate the cost on this share of the rows, by training once more without them. 0 skips the estimate.",
)
@click.option("--group", metavar="COLUMN", help="Keep rows that agree in this column on one side of the holdout.")
@options.seed_option
@options.jobs_option
@options.json_option
@options.reading_options(options.FOR_TRAINING)
def train(
    data: str,
    output: str,
    labels: str | None,
    cost: str,
    holdout: float | None,
    group: str | None,
    seed: int,
    as_json: bool,
    reading: Any,
    **method: Any,
) -> None:
    """Train on DATA, and estimate the cost on new rows.

    DATA is a table (CSV, TSV, JSON Lines, Parquet, xlsx), or an ARFF, LIBSVM or XMC file.
    """
    from sklearn.base import clone

    from labelcost.decision import prepare
    from labelcost.features.reading import read_training
    from labelcost.io.options import ReadOptions
    from labelcost.store import save
    from labelcost.tagger.holdout import cost_on_held_out_rows, cost_out_of_fold, hold_out
    from labelcost.tagger.tagger import Tagger

    check_data(data, "train")
    check_output(output, data, cost, labels)
    estimator = _estimator(cost, seed, **method)
    training = read_training(data, labels, ReadOptions(**reading), group)
    prepare(estimator.cost, estimator.rules, training.label_names)
    rows = hold_out(training, holdout, seed)
    schema, X = training.fit_schema()
    sizes = f"{count(len(training.Y), 'row')}, {count(len(training.label_names), 'label')}"
    if not as_json:
        say(f"{data}: {sizes}, {count(schema.n_features, 'feature')}.", roles_table(schema.describe()) + "\n")
    for remark in training.notes:
        note(f"Note: {remark}")

    fitted = clone(estimator).fit(X, training.Y, training.sample_weight, label_names=training.label_names)
    del X
    # Whoever loads the model has another machine, and wants no progress bars.
    save(Tagger.of(schema, fitted.set_params(n_jobs=None, verbose=False)), output)
    note(f"Wrote {output}, trained on all rows.")

    held_out = None
    if rows is not None and holdout is None and group is None and hasattr(fitted, "held_out_cost_"):
        held_out = cost_out_of_fold(fitted, training)
    elif rows is not None:
        note(f"Training again without {count(len(rows[1]), 'row')}, to estimate the cost. --holdout 0 skips this.")
        held_out = cost_on_held_out_rows(estimator, training, rows)
    if as_json:
        result = {"model": output, "method": method["method"], "cost_name": str(estimator.cost), "held_out": held_out}
        result |= {"rows": len(training.Y), "labels": training.label_names, "features": schema.n_features}
        say_json(result | {"columns": schema.describe(), "notes": training.notes})
    elif held_out:
        where = f"{count(held_out['rows'], 'row')}{', out of fold' if held_out['out_of_fold'] else ''}"
        say(against_constant(f"Held-out cost on {where}", str(estimator.cost), held_out))
    elif holdout is None:
        note("There are too few rows to hold any out, so the cost on new rows is unknown.")


def _estimator(cost: str, seed: int, method: str, params: tuple[str, ...], effort: str | None, jobs: int) -> Any:
    from labelcost.costs import get_cost
    from labelcost.methods.settings import parse_settings
    from labelcost.methods.table import get_method
    from labelcost.threads import thread_count

    given, chosen = parse_settings(params), get_method(method)
    for name in given:
        if way := _SET_ELSEWHERE.get(name.partition("__")[0]):
            raise InputError(f"--param does not set {name}. Use {way}.")
    if effort is not None:
        if method.lower() != "auto":
            raise InputError(f"--effort belongs to --method auto. For {method}, use --param KEY=VALUE.")
        given["effort"] = effort
    thread_count(jobs)
    return chosen.build(**({"cost": get_cost(cost), "random_state": seed, "n_jobs": jobs, "verbose": True} | given))
