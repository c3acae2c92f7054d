"""What a release wrote opens now, and gives the answers that the release gives from it."""

import pytest

from tests.promises.differences import assert_kept

pytestmark = pytest.mark.promises


@pytest.fixture(scope="module")
def answers(then, now, tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    then.run("write_files", folder)
    return then.run("read_files", folder), now.run("read_files", folder)


@pytest.mark.parametrize("kind", ["matrix models", "table models", "cost files", "results folders", "data files"])
def test_the_answers_are_the_same(answers, kind):
    assert_kept(*(each[kind] for each in answers))
