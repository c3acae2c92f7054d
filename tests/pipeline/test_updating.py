import re
import warnings

import numpy as np
import polars as pl
import pytest

import labelcost as lc
from labelcost.io.options import ReadOptions
from labelcost.pipeline.training import TrainOptions, read_for_training, train
from labelcost.pipeline.updating import Update
from tests.store.damage import VERSION_1
from tests.synthetic import quick

pytestmark = pytest.mark.filterwarnings("ignore::labelcost.LabelcostWarning")


def table(n_rows, seed, tags="abc", noise=0.0):
    """The columns x0, x1, x2 and x3 decide the tags a, b, c and d. Ids differ from seed to seed."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4)).round(3)
    Y = X + noise * rng.normal(size=X.shape) > 0.3
    cells = ["|".join(tag for tag, is_true in zip("abcd", row, strict=True) if is_true and tag in tags) for row in Y]
    columns = {"ticket_id": [f"T{seed}-{row}" for row in range(n_rows)]} | {f"x{j}": X[:, j] for j in range(4)}
    return pl.DataFrame(columns | {"tags": cells})


def picked(rows, how):
    marked = pl.when(pl.col("tags") == "").then(pl.lit("-")).otherwise("tags").alias("tags")
    return rows.with_row_index("row", 1).with_columns(marked, suggested=pl.col("tags"), picked=pl.Series(how))


def indicators(rows, tags):
    return rows.with_columns(pl.col("tags").str.contains(tag).cast(int).alias(tag) for tag in tags).drop("tags")


def estimator(method):
    return quick(method) if method == "auto" else quick(method, C=10)


def fit(tables, labels="tags", cost=None, method="br", **options):
    return lc.Tagger(cost, estimator=estimator(method)).fit(tables, labels, **options)


def read(tables, labels="tags", old=None, rename=None, **reading):
    update = old and Update(old.pipeline)
    options = TrainOptions(labels, ReadOptions(**reading), rename=rename, update=update).with_old_choices()
    return read_for_training(tables, quick("br"), options)


def cells(batch):
    """Each row's labels as text, by its id, with "?" after an unknown one."""
    names = batch.labels.names
    rows = (
        "".join(name + "?" * int(cell < 0) for name, cell in zip(names, row, strict=True) if cell)
        for row in batch.labels.cells
    )
    return dict(zip(batch.ids["ticket_id"].values, rows, strict=True))


def notes(batch):
    return " ".join(batch.table.notes)


@pytest.fixture(scope="module")
def old():
    return fit(table(200, 0))


# Several tables.


def test_tables_in_any_format_give_the_model_of_their_rows_in_one(tmp_path):
    first, second, third, new = table(80, 0), table(40, 1), table(2, 2), table(30, 3)
    first.write_csv(tmp_path / "first.csv")
    resaved = second.rename({"x0": "X0"})[:, ::-1].with_columns(pl.col("tags").str.replace_all("|", ", ", literal=True))
    resaved.write_csv(tmp_path / "second.csv", separator=";", decimal_comma=True)
    several = fit([tmp_path / "first.csv", tmp_path / "second.csv", third.to_dicts()])
    assert np.allclose(several.predict_proba(new), fit(pl.concat([first, second, third])).predict_proba(new), atol=1e-5)


def test_a_later_row_with_the_same_id_replaces_the_earlier_one():
    rows = table(60, 0)
    fixes = rows[[3, 4, 5]].with_columns(tags=pl.Series(["c|a", "", "?"]))
    again = rows[[3]].with_columns(tags=pl.lit("b"), x0=99.0)
    batch = read([rows, fixes, again])
    assert cells(batch) == cells(read(rows)) | {"T0-3": "b", "T0-4": ""} and len(batch) == 60
    assert batch.values["x0"][-1] == 99 and batch.groups is None


def test_an_id_that_a_spreadsheet_has_made_a_number_still_matches():
    rows = table(60, 0).with_columns(ticket_id=pl.Series([f"{row:05}" for row in range(60)]))
    assert len(read([rows, rows[[7]].with_columns(ticket_id=7)])) == 60


def test_rows_of_one_customer_are_no_corrections_and_stay_together():
    customers = pl.Series("customer_id", [f"C{row % 10}" for row in range(40)])
    first, second = (table(40, seed).drop("ticket_id").with_columns(customers) for seed in (0, 1))
    batch = read([first, second, first[[0]].with_columns(tags=pl.lit("b"))])
    assert len(batch) == 80 and len(set(batch.groups)) == 10


def test_tables_that_each_number_their_own_rows_are_refused_with_a_way_out():
    tables = [table(40, seed).with_columns(ticket_id=pl.int_range(1, 41)) for seed in (0, 1)]
    with pytest.raises(lc.InputError, match=r'table 2: many rows have the same "ticket_id".*"ticket_id": "ignore"'):
        read(tables)
    assert len(read(tables, roles={"ticket_id": "ignore"})) == 80
    assert len(read([each.rename({"ticket_id": "index"}) for each in tables])) == 80


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda rows: rows.drop("x1"), 'table 2 has no column "x1", which table 1 has'),
        (lambda rows: rows.drop("ticket_id"), 'table 2 has no column "ticket_id"'),
        (lambda rows: rows.with_columns(comment=pl.lit("fine")), 'table 1 has no column "comment", which table 2 has'),
        (lambda rows: rows.drop("tags"), 'table 2: no column "tags"'),
        (lambda rows: rows.with_columns(x1=pl.lit("red")), 'table 2, row 1, column "x1"'),
        (lambda rows: rows.with_columns(x1=pl.col("x1") * 1000), '"x1".*another unit'),
        (lambda rows: rows.with_columns(tags=pl.lit("")), "table 2.*rows are blank"),
    ],
)
def test_tables_that_disagree_are_refused(change, message):
    with pytest.raises(lc.InputError, match=message):
        read([table(200, 0), change(table(40, 1))])


def test_a_column_that_is_ignored_need_not_be_in_every_table():
    tables = [table(40, 0), table(10, 1).with_columns(comment=pl.lit("fine"))]
    assert len(read(tables, roles={"comment": "ignore"})) == 50
    with pytest.raises(lc.InputError, match='no column "coment"'):
        read(tables, roles={"coment": "ignore"})


def test_a_label_whose_column_a_table_lacks_is_unknown_there_or_comes_from_the_corrected_row():
    first, second = table(40, 0, "abcd"), table(40, 1, "abcd")
    tables = [indicators(first, "abc"), indicators(second, "abcd"), indicators(second[:5], "ad")]
    found = cells(read(tables, list("abcd")))
    assert all(found[name].endswith("d?") for name in first["ticket_id"])
    assert {name: found[name] for name in second["ticket_id"]} == cells(read(second))
    with pytest.raises(lc.InputError, match='no column "e"'):
        read(tables, list("abcde"))


# New labels.


def test_a_new_tag_is_unknown_in_the_tables_that_never_use_it_also_in_the_next_update(old):
    tables = [table(200, 0), table(40, 1, "abcd")]
    new = fit(tables, None, from_model=old)
    test = table(300, 2, "d")
    has_tag = np.array(["d" in labels for labels in new.predict(test, cost="hamming")])
    assert np.mean(has_tag == (test["tags"] == "d").to_numpy()) > 0.85
    assert new.pipeline.choices.late_labels == ("d",)
    assert read([tables[0][:12], tables[1]], None, new).labels.n_unknown == 12
    assert read([tables[0][:12], tables[1]]).labels.n_unknown == 0  # With no model, that may be chance.
    assert read(tables).labels.n_unknown == 200


def test_a_correction_takes_a_new_tag_away_though_its_table_never_uses_that(old):
    second = table(40, 1, "abcd")
    fix = second.filter(pl.col("tags").str.contains("d"))[:1].with_columns(tags=pl.lit("a"))
    found = cells(
        read([table(50, 0), second, pl.concat([fix, table(50, 0)[:1].with_columns(tags=pl.lit("b"))])], None, old)
    )
    assert (found[fix["ticket_id"][0]], found["T0-0"]) == ("a", "bd?")


def test_a_tag_that_has_only_yeses_is_not_given_to_every_row(old):
    batch = read([table(200, 0), table(3, 1).with_columns(tags=pl.lit("z"))], None, old)
    assert batch.labels.n_unknown == 0 and "too few negative examples" in " ".join(batch.table.notes)


def test_tables_on_different_subjects_say_no_to_each_others_tags():
    assert read([table(100, 0, "ab"), table(100, 1, "cd")]).labels.n_unknown == 0


# What an update takes over.

SETTINGS = """
miss = 2
budget = 50
[labels.a]
miss = "abs(x3) + 1"
hit = 0.5
spend = 2
max_rows = 30
[labels.b]
miss = 7
max_rows = 12
[rules]
at_most = 2
implies = { c = ["a"] }
"""


def test_an_update_on_the_same_rows_gives_the_same_model(write, tmp_path):
    rows = table(150, 0).with_columns(
        w=pl.int_range(150) % 3 + 1, zip=pl.int_range(150) % 4, shop=pl.int_range(150) % 3
    )
    rows = rows.with_columns(pl.col("tags").str.replace_all("|", "/", literal=True), city=pl.lit("Київ"))
    source = write(rows.write_csv(separator="~").encode("cp1251"))
    reading = {"separator": "~", "encoding": "cp1251", "tag_separator": "/", "missing": ["-1"]}
    roles = {"zip": "category", "x2": "ignore"}
    cost = write(SETTINGS, "costs.toml")
    first = fit(source, cost=cost, method="pcc", weight="w", group="shop", roles=roles, **reading)
    lc.save(first, tmp_path / "first.lcm")
    for table_again in source, write(rows.write_csv(), "as UTF-8.csv"):
        second = lc.Tagger(random_state=0).fit(table_again, from_model=tmp_path / "first.lcm")
        assert second.pipeline.describe() == first.pipeline.describe()
        assert second.pipeline.predictor.describe_settings() == first.pipeline.predictor.describe_settings()
        assert second.decide(rows, probabilities=True).equals(first.decide(rows, probabilities=True))


def test_a_cost_is_laid_over_the_old_settings_and_may_name_a_new_tag(write):
    first = fit(table(100, 0), cost=write(SETTINGS, "costs.toml"))
    tables = [table(100, 0), table(60, 1, "abcd")]
    lines = fit(
        tables, None, write("[rules]\nnever = ['d']", "more.toml"), from_model=first
    ).pipeline.predictor.describe_settings()
    assert "miss = 7 for b" in lines[1] and "at_most = 2" in lines[2] and 'never = ["d"]' in lines[2]
    fresh = fit(tables, None, write("inherit = false\ncost = 'hamming'", "fresh.toml"), from_model=first)
    assert fresh.pipeline.predictor.describe_settings() == ["Cost: hamming"]


def test_prices_and_rules_by_position_stay_with_their_labels():
    tagger = lc.Tagger(lc.Prices([2, 4, 9]), rules=lc.Rules(never=[0]), estimator=quick("br")).fit(table(80, 0), "tags")
    new = fit(table(80, 0), None, from_model=tagger, rename={"a": "z"})
    assert {name: each["miss"] for name, each in new.pipeline.describe()["prices"].items()} == {"b": 4, "c": 9, "z": 2}
    assert new.pipeline.predictor.rules == lc.Rules(never=["z"])


def test_a_hierarchy_is_taken_over_and_renamed():
    first = fit(table(80, 0), hierarchy=[{"label": "a", "parent": "top"}, {"label": "b", "parent": "top"}])
    new = fit(table(80, 0), None, from_model=first, rename={"a": "z", "top": "root"})
    assert new.pipeline.describe()["hierarchy"] == {"b": ["root"], "z": ["root"]}


def test_an_update_refuses_a_missing_column_and_asks_about_a_new_column_of_flags(old):
    with pytest.raises(lc.InputError, match='no column "x1", which the old model learnt from'):
        read(table(40, 0).drop("x1"), None, old)
    assert "x1" not in read(table(40, 0).drop("x1"), None, old, roles={"x1": "ignore"}).values
    flags = fit(indicators(table(40, 0), "abc"), list("abc"))
    with pytest.raises(lc.InputError, match='the column "d" is new'):
        read(indicators(table(40, 0, "abcd"), "abcd"), None, flags)


@pytest.mark.parametrize("name, source", [("sonl", "table.jsonl"), ("arff", "data.arff"), ("svm", "data.svm")])
def test_a_model_of_the_first_release_can_be_updated(name, source):
    path = VERSION_1 / f"tagger-{name}.lcm"
    new = lc.Tagger().fit([VERSION_1 / source] * 2, from_model=path)
    assert new.label_names_ == lc.load(path).label_names_ and new.estimator_.C == 3


# Renames.


def test_a_rename_in_data_and_settings_equals_one_by_hand(write):
    rows = table(150, 0)
    first = fit(rows, cost=write(SETTINGS, "costs.toml"))
    by_hand = rows.with_columns(pl.col("tags").str.replace("a", "z"))
    expected = fit(by_hand, cost=write(SETTINGS.replace("labels.a", "labels.z").replace('"a"', '"z"'), "z.toml"))
    updated = fit(rows, None, from_model=first, rename={"A": "z"})
    assert updated.pipeline.renames == {"a": "z"}
    others = (
        fit(rows, cost=write(SETTINGS, "costs.toml"), rename={"a": "z"}),
        fit([rows[:70], by_hand[70:]], None, from_model=updated),
    )
    for each in updated, *others:
        assert each.decide(rows, probabilities=True).equals(expected.decide(rows, probabilities=True))


def test_merged_labels_get_the_higher_price_both_caps_and_only_the_rules_that_held_for_both(write):
    rows = table(150, 0)
    first = fit(rows, cost=write(SETTINGS + "never = ['b']", "costs.toml"))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        merged = fit(rows, None, from_model=first, rename={"a": "ab", "b": "ab"})
    settings = "\n".join(merged.pipeline.predictor.describe_settings())
    assert '"max(abs(x3) + 1, 7.0)" for ab' in settings and "max_rows = 42 for ab" in settings
    assert '["ab"]' in settings and "never" not in settings
    assert any("The rule never applied to only some" in str(each.message) for each in caught)


def test_a_merged_label_is_true_if_any_is_and_otherwise_unknown_if_any_is():
    rows = table(4, 0).drop("tags").with_columns(a=pl.Series(["1", "0", "0", "1"]), b=pl.Series(["?", "?", "0", "0"]))
    batch = read(rows.with_columns(c=pl.Series([0, 1, 0, 1])), list("abc"), rename={"b": "a"})
    assert list(cells(batch).values()) == ["a", "a?c", "", "ac"]


def test_numbered_tags_keep_their_meaning_after_a_merge():
    rows = table(80, 0)
    numbered = rows.with_columns(pl.col("tags").str.replace_many(list("abc"), list("012")))
    merged = fit(numbered, label_names=list("abc"), rename={"a": "b"})
    assert cells(read(numbered, None, merged)) == cells(read(rows, rename={"a": "b"}))
    assert merged.evaluate(numbered)["f1"] == merged.evaluate(rows)["f1"] > 0.9


def test_a_renamed_label_does_not_lose_its_column_of_scores():
    scores = table(40, 0).rename({"x0": "p_a", "x1": "p_b", "x2": "p_c"})
    with pytest.raises(lc.InputError, match='Name that column "p_z"'):
        lc.Tagger(estimator=lc.Calibrator()).fit(scores, "tags", rename={"a": "z"})


def test_renames_are_followed_through_chains_and_updates(old):
    first = fit(table(80, 0), None, from_model=old, rename={"a": "x", "x": "y"})
    second = fit(table(80, 0), None, from_model=first, rename={"y": "z"})
    assert second.pipeline.renames == {"a": "z", "x": "z", "y": "z"} and second.label_names_ == ["b", "c", "z"]
    assert fit(table(80, 0), None, from_model=second, rename={"z": "a"}).label_names_ == ["a", "b", "c"]
    with pytest.raises(lc.InputError, match='an earlier update renamed "a"'):
        fit(table(80, 0), None, from_model=second, rename={"b": "a"})


@pytest.mark.parametrize(
    "rename, message",
    [
        ({"aa": "z"}, 'there is no label "aa"'),
        ({"a": "b", "b": "c", "c": "a"}, 'forms a cycle: "a" to "b" to "c" to "a"'),
        ({"a": "y", "A": "z"}, "two new names"),
        ({"a": " "}, "needs an old name and a new one"),
        (["a", "z"], "must map old names to new ones"),
    ],
)
def test_a_bad_rename_is_refused(rename, message):
    with pytest.raises(lc.InputError, match=message):
        read(table(40, 0), rename=rename)


# Rows that are no fair sample.


def test_a_table_from_pick_is_read_as_it_is():
    rows = picked(table(40, 0), ["random", "chosen"] * 20)
    rows = rows.with_columns(pl.when(pl.col("row") > 30).then(pl.lit("")).otherwise("tags").alias("tags"))
    for batch in read(rows), read([table(1, 1).with_columns(tags=pl.lit("?|a|b")), rows], label_values={"blank": "no"}):
        assert cells(batch) == cells(read(table(40, 0)[:30])) and list(batch.values) == ["x0", "x1", "x2", "x3"]
        assert batch.is_fair.tolist() == [True, False] * 15
    assert fit(table(100, 1)).evaluate(rows)["rows"] == 30


@pytest.mark.parametrize("dash", ["-", "\N{EN DASH}"])
def test_a_dash_means_no_tags_in_any_table_that_follows_a_model(old, dash):
    rows = table(60, 1)
    with_dashes = rows.with_columns(pl.col("tags").replace("", dash))
    from_pick = picked(with_dashes, ["random"] * 60)
    from_pick[0, "tags"] = ""
    assert cells(read(with_dashes, old=old)) == cells(read(rows))
    assert cells(read(from_pick, old=old)) == cells(read(rows[1:]))
    assert old.evaluate(with_dashes)["cost"] == old.evaluate(rows)["cost"]


def test_blank_rows_beside_dashes_are_refused_once_the_columns_of_pick_are_deleted():
    rows = picked(table(60, 0), ["random"] * 60)
    model = fit(rows)
    plain = rows.drop("row", "suggested", "picked")
    plain[[5, 30], "tags"] = ""
    for use in model.evaluate, lambda rows: read(rows, old=model):
        with pytest.raises(lc.InputError, match='2 of 60 rows are blank, as this one is, while other rows have "-"'):
            use(plain)
    assert len(read(plain, old=model, label_values={"blank": "unknown"})) == 58


def test_remarks_that_a_person_adds_to_a_table_from_pick_are_not_learnt_from(old):
    rows = picked(table(40, 1), ["random"] * 40).with_columns(remark=pl.Series(["not sure", "ask Ann"] * 20))
    for model in None, old:
        batch = read(rows, old=model)
        assert list(batch.values) == ["x0", "x1", "x2", "x3"] and 'are ignored: "remark"' in notes(batch)
    assert "remark" in read(rows, roles={"remark": "category"}).values
    assert "x3" in read(rows.select(pl.exclude("x3"), "x3"), old=old).values


def test_a_row_that_is_left_blank_twice_is_no_repeated_id():
    first, second = (picked(table(30, seed), ["random"] * 30) for seed in range(2))
    skipped = picked(table(8, 2), ["chosen"] * 8).with_columns(tags=pl.lit(""))
    batch = read([pl.concat([first, skipped]), pl.concat([second, skipped])])
    assert batch.groups is None and "8 of 68 rows have no known label" in notes(batch)


def test_an_update_says_how_many_of_the_old_rows_it_was_not_given(old):
    old_rows, new_rows = table(200, 0), table(100, 1)
    assert "are missing" not in notes(read([old_rows[5:], new_rows.with_columns(x0=pl.col("x0") + 0.1)], old=old))
    for n_kept, least in (0, 80), (100, 35):
        said = notes(read(pl.concat([old_rows[:n_kept], new_rows]).with_columns(extra=pl.col("x0") ** 2), old=old))
        percent = int(re.search(r"At least (\d+)% of the rows that the old model learnt from", said)[1])
        assert least <= percent <= 100 - n_kept / 2


def test_a_misspelt_tag_gets_a_note_with_its_rename_also_after_it_is_corrected():
    def named(rows, a="billing", b="tier-10"):
        return rows.with_columns(pl.col("tags").str.replace_many(["a", "b"], [a, b]))

    first = named(table(60, 0))
    slips = named(table(20, 1), "biling", "tier-11")
    model = fit([first, slips], from_model=fit(first))
    for batch in read([first, slips], old=fit(first)), read([first, named(table(20, 1))], old=model):
        assert re.findall(r'"(\S+)" is a separate label, but it may be a misspelling of "(\S+)"', notes(batch)) == [
            ("biling", "billing")
        ]
    assert read(first, old=model, label_names=["billing", "c", "tier-10"]).labels.names == ("billing", "c", "tier-10")


def test_a_tag_that_an_update_of_one_table_added_is_not_scored_on_rows_that_never_use_it(old):
    new = fit(table(200, 0, "abcd"), from_model=old)
    with pytest.warns(lc.LabelcostWarning) as caught:
        figures = new.evaluate(table(100, 1), cost="hamming", against=old)
    assert figures["against"]["gain"] == pytest.approx(0, abs=1e-6)
    assert not any("does not know" in str(each.message) for each in caught)
    assert {each.filename for each in caught} == {__file__}


def hard_rows(n_rows, seed):
    """Rows near the boundary of every tag."""
    rows = table(40 * n_rows, seed, noise=0.3)
    return rows.sort(pl.sum_horizontal((pl.col(f"x{j}") - 0.3).abs() for j in range(3)))[:n_rows]


@pytest.mark.parametrize("method, holdout", [("auto", None), ("br", 0.5)])
def test_chosen_rows_do_not_bias_the_held_out_cost(method, holdout):
    tables = [table(300, 0, noise=0.3), picked(hard_rows(300, 1), ["chosen"] * 300)]
    trained = train(tables, estimator(method).set_params(cost="fn + fp"), TrainOptions("tags", holdout=holdout))
    assert trained.estimate.rows == (300 if holdout is None else 150)
    assert trained.estimate.cost == pytest.approx(
        -lc.Tagger.of(trained.pipeline).score(table(3000, 2, noise=0.3)), abs=0.1
    )


def test_only_fair_rows_certify_a_target(write):
    cost = write("cost = 'hamming'\nmin_recall = 0.6", "costs.toml")
    chosen = picked(hard_rows(200, 1), ["chosen"] * 200)
    assert fit([table(300, 0, noise=0.3), chosen], cost=cost).estimator_.held_out_rows_ == 100
    with pytest.raises(lc.InputError, match="fair sample of new rows, and only 0 of 200"):
        fit(chosen, cost=cost)
    assert not hasattr(fit(chosen, method="auto").estimator_, "held_out_cost_")


@pytest.mark.parametrize("has_old_model", [True, False])
def test_a_table_of_corrected_mistakes_is_no_fair_sample_and_a_usual_one_is(has_old_model):
    first, traffic = table(150, 0, noise=0.3), table(500, 1, noise=0.3)
    old = fit(first, cost="hamming")
    mistakes = traffic.filter(pl.Series(["|".join(each) for each in old.predict(traffic)]) != traffic["tags"])
    fixes = first[:20].with_columns(tags=pl.lit("a"))
    options = TrainOptions("tags", holdout=0, update=Update(old.pipeline) if has_old_model else None)
    batch = train([first, mistakes, table(100, 2, noise=0.3), fixes], quick("br"), options).batch
    assert batch.is_fair.tolist() == [not name.startswith("T1-") for name in batch.ids["ticket_id"].values]


def test_a_table_of_reviewed_rows_is_no_fair_sample(write):
    first, traffic = table(150, 0, noise=0.3), table(300, 1, noise=0.3)
    old = fit(first, cost=write("cost = 'fn + fp'\n[review]\nprice = 0.4", "costs.toml"))
    reviewed = traffic.filter(old.decide(traffic)["review"])
    batch = train([first, reviewed], quick("br"), TrainOptions("tags", holdout=0, update=Update(old.pipeline))).batch
    assert batch.is_fair.tolist() == [True] * 150 + [False] * len(reviewed)
