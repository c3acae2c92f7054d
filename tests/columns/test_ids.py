"""An id is an id however often it repeats."""

import pickle
import uuid

import numpy as np
import pandas as pd
import pytest

from labelcost.features.reading import read_training
from labelcost.io.options import ReadOptions

N_ROWS = 200
OWNER = np.random.default_rng(0).permutation(np.arange(N_ROWS) % 40)


def table(**columns):
    rng = np.random.default_rng(1)
    tags = rng.choice(["a", "b", "a|b", "c"], 40)[OWNER]
    return pd.DataFrame({**columns, "x": rng.normal(size=N_ROWS), "tags": tags})


def same_partition(first, second):
    return len(set(zip(first, second, strict=True))) == len(set(first)) == len(set(second))


@pytest.mark.parametrize("as_file", [False, True])
@pytest.mark.parametrize(
    ("name", "spell"),
    [
        ("patient_id", int),
        ("customerId", "c{}".format),
        ("userid", int),
        ("MRN", lambda i: 1000 + 7 * i),
        ("ISBN", lambda i: 9780000000000 + 7919 * i * i % 10**9),
        ("ISBN-13", lambda i: 9780000000000 + 7919 * i * i % 10**9),
        ("account_no", int),
        ("Customer Name", "Firm {}".format),
        ("patient", int),
        ("who", "P-{:04}".format),
        ("who", "user_{}".format),
        ("who", lambda i: str(uuid.uuid5(uuid.NAMESPACE_OID, str(i)))),
        ("who", lambda i: uuid.uuid5(uuid.NAMESPACE_OID, str(i)).hex[:10]),
        ("who", lambda i: 48_000_001 + 7919 * i),
        ("sender", "name{}@example.org".format),
    ],
)
def test_a_repeated_id_gives_groups_and_no_features(write, as_file, name, spell):
    frame = table(**{name: [spell(int(i)) for i in OWNER]})
    training = read_training(write(frame.to_csv(index=False)) if as_file else frame, "tags")
    encoded = training.with_features()
    assert encoded.X.shape[1] == 1
    assert encoded.schema.ids == encoded.schema.groups == (name,)
    assert same_partition(encoded.metadata.groups, OWNER)


@pytest.mark.parametrize(
    ("name", "spell", "role"),
    [
        ("zip", lambda i: f"0{2100 + i}", "category"),
        ("error_code", lambda i: f"E{400 + i}", "category"),
        ("dose", lambda i: f"{100 + 5 * i}mg", "category"),
        ("season", lambda i: f"{2000 + i // 4}-Q{1 + i % 4}", "category"),
        ("has_id", lambda i: ["yes", "no"][i % 2], "category"),
        ("key", lambda i: "ABCDEFG"[i % 7], "category"),
        ("week_number", int, "number"),
        ("price", lambda i: 100_001 + 997 * i, "number"),
        ("paid", lambda i: i * i, "number"),
    ],
)
def test_codes_of_kinds_and_measurements_stay_features(write, name, spell, role):
    frame = table(**{name: [spell(int(i)) for i in OWNER]})
    training = read_training(write(frame.to_csv(index=False)), "tags")
    assert training.table.roles[name] == role
    assert training.groups is None


def test_an_id_is_stored_only_if_its_role_says_so():
    frame = table(patient_id=pd.Categorical([f"zq{i}" for i in OWNER]))
    assert b"zq17" not in pickle.dumps(read_training(frame, "tags").with_features().schema)
    kept = read_training(frame, "tags", ReadOptions(roles={"patient_id": "category"}))
    assert kept.with_features().X.shape[1] == 41
    assert read_training(frame, "tags", ReadOptions(roles={"patient_id": "ignore"})).groups is None


def test_nested_ids_give_the_wider_groups():
    training = read_training(table(patient_id=OWNER, household_id=OWNER // 2), "tags")
    assert same_partition(training.groups, OWNER // 2)


def test_of_two_ids_that_cross_the_one_that_tells_the_labels_gives_the_groups():
    crossing = np.random.default_rng(2).integers(0, 60, N_ROWS)
    training = read_training(table(doctor_id=crossing, patient_id=OWNER), "tags")
    assert training.with_features().schema.groups == ("patient_id",)
    assert same_partition(training.groups, OWNER)
    assert list(training.values) == ["x"]


def test_an_id_with_too_few_values_to_split_is_still_no_feature():
    training = read_training(table(site_id=OWNER % 2, patient_id=OWNER), "tags")
    assert list(training.values) == ["x"]
    assert same_partition(training.groups, OWNER)


def test_an_id_that_stands_for_the_labels_gives_no_groups():
    frame = table(queue_id=OWNER % 8).assign(tags=[f"tag{i % 8}" for i in OWNER])
    training = read_training(frame, "tags")
    assert training.table.roles["queue_id"] == "id"
    assert training.groups is None


def test_a_named_group_is_joined_with_the_ids():
    frame = table(ward=[f"w{i // 4}" if i < 20 else "" for i in OWNER], patient_id=OWNER)
    assert same_partition(read_training(frame, "tags", group="ward").groups, np.where(OWNER < 20, OWNER // 4, OWNER))
