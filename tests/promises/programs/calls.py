"""What the programs share. They run under every release, so they use only the public interface of the first."""

import json
import shlex
from importlib.metadata import entry_points

import numpy as np
from click.testing import CliRunner
from scipy import sparse

import labelcost as lc

(main,) = (point.load() for point in entry_points(group="console_scripts", name="labelcost"))
NAMES = ["billing", "refund", "fraud", "other"]


def command(line):
    done = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert done.exit_code == 0, f"labelcost {line}\n{done.output}"
    return done.stdout


def estimator_classes():
    things = {name: getattr(lc, name) for name in lc.__all__}
    return {name: thing for name, thing in things.items() if hasattr(thing, "fit") and name != "Tagger"}


def quick(estimator):
    cheap = {"C": 0.1, "n_rounds": 2, "n_chains": 2, "effort": "fast", "random_state": 0}
    return estimator.set_params(**{key: value for key, value in cheap.items() if key in estimator.get_params()})


def matrices(n_rows, seed):
    """Synthetic measurements on two scales and rare flags, with labels that depend on both."""
    rng = np.random.default_rng(seed)
    X = np.hstack([rng.standard_normal((n_rows, 5)), rng.random((n_rows, 3)) < 0.2])
    margins = X @ np.random.default_rng(0).standard_normal((8, len(NAMES))) + rng.logistic(size=(n_rows, len(NAMES)))
    X[:, 0] = X[:, 0] * 1000 + 5000
    return X, (margins > 0.5).astype(int)


def as_taken_by(estimator, X):
    """A calibrator takes a score for each label, and the others take features."""
    return 1 / (1 + np.exp(-np.nan_to_num(X[:, 1 : 1 + len(NAMES)]))) if type(estimator).__name__ == "Calibrator" else X


def show(value):
    def plain(each):
        return (each.toarray() if sparse.issparse(each) else each).tolist()

    print(json.dumps(value, default=plain))
