from labelcost.io.files import replacing


def test_a_name_that_is_nearly_too_long_in_bytes_can_be_written(tmp_path):
    path = tmp_path / ("語" * 82 + ".csv")
    with replacing(path) as file:
        file.write(b"new")
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"new"]
