"""Programs that were written against a release run unchanged."""

import subprocess
import sys

import pytest

from tests.promises.differences import assert_kept

pytestmark = pytest.mark.promises

# Defaults of 0.1.0 that departed from the method's paper. A corrected result is no break.
CORRECTED = {
    "/names/CondensedFilterTree/()/n_rounds/default was '8' and is \"'auto'\"",
    "/names/UniformFilterTree/()/n_rounds/default was '8' and is \"'auto'\"",
    "/names/FaIE/()/alpha/default was '1.0' and is '0.1'",
}


def test_names_parameters_attributes_flags_and_their_defaults_are_kept(then, now, tmp_path):
    assert_kept(then.run("list_interface", tmp_path), now.run("list_interface", tmp_path), CORRECTED)


def test_the_examples_in_the_manual_of_the_release_run_and_print_what_it_says(release, now):
    """By the release's own test of its pages, which here finds the working tree installed."""
    pages = "tests/test_docs.py::test_examples_run_and_print_what_the_page_says"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", pages]
    done = subprocess.run(command, cwd=release / "source", env=now.environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
