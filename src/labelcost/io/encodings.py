"""Bytes to text: UTF-8, UTF-16, UTF-32 and Windows-1252 are told apart, and any other encoding is asked for."""

import codecs
import re

from labelcost.errors import InputError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
# Western languages have few accented letters in a row. Cyrillic, Greek and East Asian encodings are full of such runs.
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{5}")
_BINARY = re.compile(r"[\x01-\x08]|\0[^\0]\0|\0{256}")


class Decoder:
    """Decodes a stream piece by piece, with every kind of line end as a line feed."""

    def __init__(self, name: str, encoding: str | None = None) -> None:
        self._name = name
        self._asked = encoding
        self._codec: codecs.IncrementalDecoder | None = None
        self._undecided = False
        self._held = ""
        self._line = 1
        self.encoding = ""

    def decode(self, raw: bytes, final: bool) -> str:
        first = self._codec is None
        if first:
            found = self._asked or _evident_encoding(raw)
            self._undecided = found is None
            self._use(found or "utf-8")
        text = self._held + self._text(raw, final)
        if first:
            text = text.lstrip("\ufeff")
        self._undecided = self._undecided and text.isascii()
        # A piece may end between the two characters of a Windows line end.
        self._held = "\r" if text.endswith("\r") and not final else ""
        text = text[: len(text) - len(self._held)]
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        # Fixed-width exports pad text with zero bytes. In anything else that has them, they are not alone.
        if "\0" in text and not _BINARY.search(text) and "\n" in text:
            text = text.replace("\0", "")
        if "\0" in text:
            line = self._line + text.count("\n", 0, text.index("\0"))
            raise InputError(f"{self._name}, line {line}: this is not text (it holds a zero byte).")
        self._line += text.count("\n")
        return text

    def _use(self, encoding: str) -> None:
        try:
            "a".encode(encoding)
            self._codec = codecs.getincrementaldecoder(encoding)()
        except (LookupError, ValueError):
            raise InputError(f'unknown encoding "{encoding}". Try utf-8, utf-16, cp1252 or shift_jis.') from None
        self.encoding = encoding

    def _text(self, raw: bytes, final: bool) -> str:
        assert self._codec is not None
        try:
            return self._codec.decode(raw, final)
        except UnicodeDecodeError as error:
            # All before this piece was ASCII, which reads the same either way, so it is not too late to switch.
            if self._undecided and _looks_western(error.object):
                self._undecided = False
                self._use("cp1252")
                return self._text(error.object, final)
            line = self._line + error.object.count(b"\n", 0, error.start)
        except UnicodeError:
            line = self._line
        raise InputError(
            f"{self._name}, line {line}: the text is not valid {self.encoding}. "
            "Save the file as UTF-8 or, for a table, name its encoding, such as --encoding cp1251."
        )


def decode_text(raw: bytes, name: str) -> str:
    """The text of a small file, whichever way an editor saved it."""
    return Decoder(name).decode(raw, final=True)


def _evident_encoding(head: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    even, odd = head[0:4096:2], head[1:4096:2]
    for zeros, others, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if zeros.count(0) > len(zeros) / 4 and others.count(0) <= len(others) / 20:
            return encoding
    return None


def _looks_western(raw: bytes) -> bool:
    """False too for damaged UTF-8, where most of the bytes above ASCII do form characters."""
    high = len(raw) - len(raw.decode("ascii", "ignore"))
    stray = len(raw) - len(raw.decode("utf-8", "ignore").encode())
    return stray > high / 2 and not _NOT_WESTERN.search(raw)
