"""Bytes become the same text for every kind of file, whatever the library would guess."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tokenpace import decoding
from tokenpace.decoding import ANY_ENCODING, TextFile, decode
from tokenpace.errors import UsageError
from tokenpace.files import read_text

WESTERN = ["Größe", "é", "€", "µs", "–", "“hi”", "Ü", "a,1", "½"]
WORLD = [*WESTERN, "語", "😀", "Привет", "\x1b[0m"]
SAVED = [(WESTERN, "cp1252")] + [
    (WORLD, name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
]


@pytest.mark.parametrize(("words", "encoding"), SAVED)
@given(data=st.data())
def test_a_short_text_reads_back(words, encoding, data):
    text = " ".join(data.draw(st.lists(st.sampled_from(words), min_size=1, max_size=6)))
    text = f"id {text}" if encoding.endswith(("le", "be")) else text
    assert decode(text.encode(encoding), ANY_ENCODING)[0] == text


@pytest.mark.parametrize(("words", "encoding"), SAVED)
def test_a_large_file_reads_back_wherever_its_first_accent_is(
    tmp_path, monkeypatch, words, encoding
):
    monkeypatch.setattr(decoding, "_BLOCK_BYTES", 1_024)
    for plain_chars in (*range(500, 515), *range(3_060, 3_075)):
        text = "a" * plain_chars + f"{' '.join(reversed(words))},100\n" * 100
        (tmp_path / "a").write_bytes(text.encode(encoding))
        with TextFile(tmp_path / "a").open() as file:
            assert file.read() == text


@pytest.mark.parametrize(
    "content", [b"ab\0cde", "text".encode("utf-32"), "text".encode("utf-16")[:-1], b"\x81\x8d"]
)
def test_bytes_that_are_not_text_are_refused(content):
    assert decode(content, ANY_ENCODING) is None


def test_a_settings_file_in_windows_1252_is_refused_at_its_line(tmp_path):
    (tmp_path / "a").write_bytes("é\n".encode() + "é\n".encode("cp1252"))
    with pytest.raises(UsageError, match="line 2, is not UTF-8"):
        read_text(tmp_path / "a")
