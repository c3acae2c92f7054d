"""`evaluate --against` and `--check`."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import labelcost as lc
from labelcost.demo.tickets import make_tickets
from tests.cli.test_evaluate import bill, sets

pytestmark = pytest.mark.filterwarnings("ignore::labelcost.LabelcostWarning")
QUICK = "--labels tags --method br --holdout 0"
WEAK = f"train tickets.csv {QUICK} --param C=0.001 --cost hamming -o weak.lcm"


def retagged(path, changes):
    table = pd.read_csv("tickets.csv")
    table["tags"] = [
        "|".join(filter(None, (changes.get(t, t) for t in tags.split("|")))) or "other" for tags in table.tags
    ]
    table.to_csv(path, index=False)


def row_bills(truth, predicted):
    return np.array([bill([y], [p]) for y, p in zip(truth, predicted, strict=True)])


def test_both_models_answer_and_are_scored_under_the_new_ones_cost(run):
    run(WEAK)
    truth, new = sets(run, "model.lcm")
    _, old = sets(run, "weak.lcm", "--cost costs.toml")
    gains = row_bills(truth, old) - row_bills(truth, new)
    figures = run("evaluate model.lcm new.csv --against weak.lcm --json").json
    assert lc.load("model.lcm").evaluate("new.csv", against=lc.load("weak.lcm")) == figures
    against = figures.pop("against")
    assert figures == run("evaluate model.lcm new.csv --json").json
    assert (against["cost"], against["gain"]) == approx((bill(truth, old), gains.mean()))
    low, high = stats.ttest_1samp(gains, 0).confidence_interval()
    assert against["interval"][0] == approx(low) or against["interval"][1] == approx(high)

    ids = pd.read_csv("new.csv").ticket_id
    changed = [(gains[row], row + 1, ids[row], new[row] - old[row], old[row] - new[row]) for row in range(60)]
    assert [
        (line["gain"], line["row"], line["id"], set(line["added"]), set(line["removed"]))
        for line in against["changed_rows"]
    ] == sorted(line for line in changed if line[3] or line[4])


def test_the_labels_that_got_worse_come_with_what_they_add(run):
    run(WEAK.replace("hamming", "costs.toml"))
    truth, old = sets(run, "model.lcm")
    _, new = sets(run, "weak.lcm")
    gains = {
        label: bill(*([each & {label} for each in side] for side in (truth, old)))
        - bill(*([each & {label} for each in side] for side in (truth, new)))
        for label in set().union(*truth)
    }
    broken = Counter(label for y, p, q in zip(truth, old, new, strict=True) for label in (y ^ q) - (y ^ p))
    worse = run("evaluate weak.lcm new.csv --against model.lcm --json").json["against"]["worse_labels"]
    assert [line["gain"] for line in worse] == approx(sorted(gain for gain in gains.values() if gain < 0))
    assert worse and all(line["gain"] == approx(gains[line["label"]]) for line in worse)
    assert all(line["broken"] == broken[line["label"]] for line in worse)


def test_a_check_fails_only_for_a_model_that_is_clearly_worse(run):
    run(WEAK.replace("hamming", "costs.toml"))
    assert "clearly better" in run("evaluate model.lcm new.csv --against weak.lcm --check").stdout
    failed = run("evaluate weak.lcm new.csv --against model.lcm --check --json --report r.html", 1)
    assert "clearly worse" in failed.stderr and "clearly worse" in Path("r.html").read_text(encoding="utf-8")
    with pytest.raises(lc.CheckError, match="clearly worse") as caught:
        lc.load("weak.lcm").evaluate("new.csv", against="model.lcm", check=True)
    assert caught.value.figures == failed.json

    pd.read_csv("new.csv")[:3].to_csv("few.csv", index=False)
    assert run("evaluate weak.lcm few.csv --against model.lcm --check --json").json["against"]["gain"] < 0
    same = run("evaluate model.lcm new.csv --against model.lcm --check --json").json["against"]
    assert (same["gain"], same["interval"], same["worse_labels"], same["changed_rows"]) == (0, [0, 0], [], [])


def test_a_check_fails_on_rows_that_the_new_model_was_trained_on(run):
    run(WEAK.replace("hamming", "costs.toml"))
    failed = run("evaluate model.lcm tickets.csv --against weak.lcm --check --json", 1).json
    assert failed["against"]["gain"] > 0
    assert ["were in training" in failure for failure in failed["failures"]] == [True]


def test_a_check_fails_for_a_missed_target_and_is_refused_with_nothing_to_check(run):
    Path("target.toml").write_text("cost = 'hamming'\n[labels.billing]\nmin_recall = 0.5\n")
    run(f"train tickets.csv {QUICK} --param C=1 --cost target.toml -o m.lcm")
    assert run("evaluate m.lcm new.csv --check --json").json["failures"] == []
    pd.read_csv("new.csv").assign(tags="billing").to_csv("shifted.csv", index=False)
    run("evaluate m.lcm shifted.csv")
    assert "min_recall = 0.5 for billing is missed" in run("evaluate m.lcm shifted.csv --check", 1).stderr
    rows = pd.read_csv("new.csv")
    rows[~rows["tags"].fillna("").str.contains("billing")].to_csv("no-billing.csv", index=False)
    assert "Nothing was checked" in run("evaluate m.lcm no-billing.csv --check", 1).stderr
    assert "nothing to check" in run("evaluate model.lcm new.csv --check", 2).stderr


def test_the_interval_respects_the_groups_of_either_model(run):
    run(f"{WEAK} --group ticket_id")
    pd.concat([pd.read_csv("new.csv", keep_default_na=False)] * 4).to_csv("copies.csv", index=False)
    for new, old in ("model", "weak"), ("weak", "model"):
        once, copied = (run(f"evaluate {new}.lcm {t}.csv --against {old}.lcm --json").json for t in ("new", "copies"))
        assert copied["against"]["interval"] == approx(once["against"]["interval"])


def test_renames_are_followed_and_the_prices_and_rules_follow_them(run):
    retagged("old.csv", {"fraud": "Scam", "billing": "money"})
    run(f"train old.csv {QUICK} --param C=1 --cost hamming -o old.lcm")
    new = lc.load("model.lcm")
    lc.save(type(new).of(replace(new.pipeline, renames={"scam": "fraud", "money": "billing"})), "renamed.lcm")
    result = run("evaluate renamed.lcm new.csv --against old.lcm --json")
    assert result.json["against"]["changed_rows"] == [] and not result.stderr
    with_old_names = run("evaluate renamed.lcm old.csv --json").json
    assert with_old_names == run("evaluate renamed.lcm tickets.csv --json").json
    assert "is the newer one" in run("evaluate old.lcm new.csv --against renamed.lcm", 2).stderr

    unrelated = run("evaluate model.lcm new.csv --against old.lcm --json")
    assert 'does not know "billing", "fraud"' in unrelated.stderr and "only the old model has" in unrelated.stderr
    assert unrelated.json["against"]["gain"] > 0


def test_two_models_that_share_no_tag_are_refused(run):
    retagged("old.csv", {name: f"x_{name}" for name in lc.load("model.lcm").label_names_})
    run(f"train old.csv {QUICK} --param C=1 -o old.lcm")
    assert "share no tag" in run("evaluate model.lcm new.csv --against old.lcm", 2).stderr


def test_a_model_that_cannot_change_its_cost_keeps_its_answers(run):
    result = run("evaluate model.lcm new.csv --against tree.lcm --json")
    assert result.json["against"]["cost"] == approx(bill(*sets(run, "tree.lcm")))
    assert "the old model was trained for" in result.stderr


def test_a_report_quotes_rows_only_when_asked(run):
    run(WEAK)
    table = pd.read_csv("new.csv")
    command = "evaluate model.lcm new.csv --against weak.lcm --by channel --report r.html"
    for flag, is_quoted in ("", False), ("--quote-rows", True):
        run(f"{command} {flag}")
        page = Path("r.html").read_text(encoding="utf-8")
        for column in "ticket_id", "text":
            assert any(cell[:25] in page for cell in table[column]) == is_quoted
    assert "--report" in run("evaluate model.lcm new.csv --quote-rows", 2).stderr


def test_a_model_that_cannot_certify_the_targets_still_takes_the_prices_and_the_review(run):
    settings = Path("costs.toml").read_text() + "[review]\nprice = 3\n"
    Path("review.toml").write_text(settings)
    Path("target.toml").write_text(settings + "[labels.billing]\nmin_recall = 0.5\n")
    run(WEAK)
    run(f"train tickets.csv {QUICK} --param C=1 --cost target.toml -o m.lcm")
    result = run("evaluate m.lcm new.csv --against weak.lcm --json")
    alone = run("evaluate weak.lcm new.csv --cost review.toml --json").json
    assert "cannot certify" in result.stderr and result.json["against"]["cost"] == approx(alone["cost"])
    assert sum(row["gain"] for row in result.json["against"]["changed_rows"]) == approx(
        60 * result.json["against"]["gain"]
    )


def test_an_update_that_merges_and_adds_tags_is_judged_fairly_on_rows_that_are_older_than_it(run):
    for source, path in ("tickets.csv", "old.csv"), ("new.csv", "older.csv"):
        table = pd.read_csv(source)
        table["tags"] = ["|".join(sorted({*tags.split("|")} - {"shipping"})) for tags in table.tags]
        table.to_csv(path, index=False)
    pd.DataFrame(make_tickets(200, 3)).to_csv("later.csv", index=False)
    run(f"train old.csv {QUICK} --param C=1 --cost fn+fp -o old.lcm")
    run("train old.csv later.csv --from old.lcm --rename login=bug --holdout 0 -o m.lcm")

    def mistakes(model, tables, left_out):
        truth = pd.read_csv(tables, keep_default_na=False).tags.str.split("|")
        answers = [row["labels"] for row in run(f"predict {model} {tables} --json").json]
        today = [
            [{"bug" if tag == "login" else tag for tag in tags} - left_out for tags in side]
            for side in (truth, answers)
        ]
        return np.mean([len(y ^ p) for y, p in zip(*today, strict=True)])

    for path, left_out in ("older.csv", {"", "shipping"}), ("new.csv", set()):
        result = run(f"evaluate m.lcm {path} --against old.lcm --json")
        expected = [mistakes(model, path, left_out) for model in ("m.lcm", "old.lcm")]
        assert [result.json["cost"], result.json["against"]["cost"]] == approx(expected)
        assert ("may have been labelled before" in result.stderr) == bool(left_out)
