import pytest

from labelcost import InputError
from labelcost.io.encodings import decode_text
from labelcost.io.streams import CHUNK_BYTES, numbered_lines


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_common_encodings_are_told_apart(encoding):
    assert decode_text("café = 5 €\r\nb\r".encode(encoding), "f") == "café = 5 €\nb\n"


@pytest.mark.parametrize("raw", ["a\nпривет мир".encode("cp1251"), "é\né é".encode() + b"\xff"])
def test_any_other_encoding_is_asked_for(raw):
    with pytest.raises(InputError, match=r"f, line 2.*--encoding"):
        decode_text(raw, "f")


def test_binary_data_is_refused_and_zero_padding_is_not():
    assert decode_text(b"plain text\0\0\nmore text\n", "f") == "plain text\nmore text\n"
    with pytest.raises(InputError, match="not text"):
        decode_text(b"ELF file\x02\x01\0\0\nmore bytes", "f")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("before", [1, 2, 3])
def test_a_letter_or_a_line_end_may_straddle_two_blocks(tmp_path, encoding, before):
    first = "a" * (CHUNK_BYTES - before) + "é"
    (tmp_path / "f").write_bytes(f"{first}\r\nü".encode(encoding))
    assert list(numbered_lines(tmp_path / "f")) == [(1, first), (2, "ü")]
