import re

import numpy as np
import pytest
from click.testing import CliRunner

import labelcost as lc
from labelcost.cli import main
from labelcost.pipeline.pipeline import Pipeline
from labelcost.pipeline.training import TrainOptions, read_for_training
from labelcost.pipeline.updating import Update
from tests.pretrained import tiny

pytestmark = pytest.mark.filterwarnings("ignore::labelcost.LabelcostWarning")
NAMES = list(tiny.TOPICS)


def texts(*arguments, **options):
    """Without the filler words that happen to lie near a topic, which only labelled rows could tell from it."""
    rows = tiny.texts(*arguments, **options)
    return [row | {"text": "we and the " + re.sub(r"\b(a|was|saw2) ?", "", row["text"])} for row in rows]


TEST = texts(80, seed=9, words=slice(1, None))  # No text holds a label's own name.


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return tiny.text_model(tmp_path_factory.mktemp("models") / "words")


def unlabelled(n_rows=60):
    return [{"text": row["text"]} for row in texts(n_rows)]


def tagger(encoder, cost="hamming", **options):
    return lc.Tagger(
        cost, **{"estimator": lc.AutoClassifier(effort="fast"), "random_state": 0} | options, encoder=encoder
    )


def recall(model, label, rows=TEST):
    answers = zip(rows, model.predict(rows), strict=True)
    return np.mean([label in given for row, given in answers if label in row["tags"]])


def test_names_alone_tag_texts_and_the_command_says_what_is_unknown(encoder, tmp_path, write):
    table = tiny.write_rows(tmp_path / "texts.jsonl", unlabelled())
    path = tmp_path / "first.lcm"
    names = write("\n".join(NAMES), "tags.txt")
    result = CliRunner().invoke(main, f"train {table} --label-names {names} --encoder {encoder} -o {path}")
    assert result.exit_code == 0 and "no held-out cost" in result.output and "No labels are named" not in result.output
    model = lc.load(path)
    assert not hasattr(model.estimator_, "held_out_cost_") and Pipeline.read(path).provenance.n_rows == 0
    assert model.evaluate(TEST, cost="micro_f1", report=tmp_path / "report.html")["micro_f1"] > 0.85
    assert len(lc.pick(table, 60, model=path)) == 60
    assert len(model.decide(TEST[:3], rules=lc.Rules(at_most=1), explain=True)) == 3
    with pytest.raises(lc.InputError, match="need held-out labelled rows"):
        model.predict(TEST, cost=write("min_recall = 0.9", "costs.toml"))


def test_the_update_of_a_first_model_names_the_unread_columns_and_misses_no_old_rows(encoder):
    rows = [row | {"channel": ["mail", "chat"][number % 2]} for number, row in enumerate(texts(60))]
    first = tagger(encoder).fit([row | {"tags": ""} for row in rows], "tags", label_names=[*NAMES, "weather"])
    options = TrainOptions(update=Update(first.pipeline)).with_old_choices()
    notes = " ".join(read_for_training(rows, lc.AutoClassifier(), options).table.notes)
    assert 'did not read the columns "channel"' in notes and "old model" not in notes


def test_a_rare_label_is_not_given_to_many_rows_because_the_list_is_short(encoder):
    rows = [row for number, row in enumerate(texts(300)) if "tool" not in row["tags"] or number % 8 == 0]
    model = tagger(encoder, "micro_f1").fit([{"text": row["text"]} for row in rows], label_names=["tool"])
    assert model.evaluate([row | {"tags": ["tool"] * ("tool" in row["tags"])} for row in rows])["micro_f1"] > 0.7


def test_the_order_of_the_rows_and_an_empty_column_of_tags_change_nothing(encoder):
    rows = unlabelled()
    first = tagger(encoder).fit(rows, label_names=NAMES).predict_proba(TEST)
    with_column = [row | {"topics": ""} for row in rows[::-1]]
    assert np.array_equal(tagger(encoder).fit(with_column, "topics", label_names=NAMES).predict_proba(TEST), first)


@pytest.mark.parametrize(
    "content",
    [
        "label,description\nT1,apple plum\nT2,horse wolf\nT3,hammer drill\n",
        "Tag;Name;Description\r\nT1;fruit;apple\r\nT2;;horse wolf\r\nT3;tool;\r\n",
        "T1\tapple plum\nT2\thorse wolf\nT3\thammer drill\n",
        {"T1": "apple plum", "T2": "horse wolf", "T3": "hammer drill"},
    ],
)
def test_descriptions_say_what_codes_mean(encoder, write, content):
    names = write(content, "tags.txt") if isinstance(content, str) else content
    model = tagger(encoder).fit(unlabelled(), label_names=names)
    coded = [row | {"tags": [f"T{NAMES.index(tag) + 1}" for tag in row["tags"]]} for row in TEST]
    assert model.label_names_ == ["T1", "T2", "T3"] and model.evaluate(coded)["micro_f1"] > 0.85


def test_a_description_adds_to_what_the_name_says(encoder):
    descriptions = {"fruit": "hammer drill", "animal": ""}
    rows = [row for row in TEST if row["tags"] == ["tool"]]
    with_it, without = (
        tagger(encoder).fit(unlabelled(), label_names=each) for each in (descriptions, list(descriptions))
    )
    assert with_it.predict_proba(rows)[:, 0].mean() > without.predict_proba(rows)[:, 0].mean() + 0.15


@pytest.mark.parametrize("way", ["list", "table", "update"])
def test_a_listed_label_with_no_example_is_given(encoder, write, way):
    rows = [row for row in texts(70) if "tool" not in row["tags"]]
    options = {
        "list": lambda: {"label_names": NAMES},
        "table": lambda: {"label_names": write("label,name\nfruit,\nanimal,\ntool,hammer\n")},
        "update": lambda: {"from_model": tagger(encoder).fit(unlabelled(), label_names=NAMES)},
    }[way]()
    with pytest.warns(
        lc.LabelcostWarning, match='No row has the labels "tool", so the model predicts them from their names'
    ):
        model = tagger(encoder).fit(rows, "tags", **options)
    assert recall(model, "tool") > 0.8 and model.evaluate(TEST)["micro_f1"] > 0.9
    assert not any("tool" in given for given in model.predict(rows))


@pytest.mark.parametrize(
    "settings, options, message",
    [
        ({"cost": "targets"}, {}, "targets .* must be tested on labelled rows"),
        ({"estimator": lc.BinaryRelevance()}, {}, "only the default method"),
        ({"encoder": None}, {}, "For a first model from the labels' names alone, add `encoder="),
        ({}, {"rename": {"fruit": "food"}}, "rename|No labels"),
        ({}, {"label_names": ["1", "2"]}, "are not words"),
        ({}, {"label_names": ["fruit: an apple or a plum", "tool: a saw or a drill"]}, "a label and its description"),
        ({}, {"label_names": [f"tag {row}" for row in range(1001)]}, "takes at most 1,000"),
        ({}, {"table": unlabelled(4) * 9, "roles": {"text": "text"}}, "at least 10 different texts"),
        ({}, {"table": [{"amount": row / 7} for row in range(30)]}, "needs a column of text"),
    ],
)
def test_what_cannot_be_done_without_labels_is_refused(encoder, write, settings, options, message):
    if "cost" in settings:
        settings = {"cost": write("min_recall = 0.9", "costs.toml")}
    with pytest.raises(lc.InputError, match=message):
        tagger(**{"encoder": encoder} | settings).fit(**{"table": unlabelled(), "label_names": NAMES} | options)
