"""Turns a dataset file into text, or says why it is none."""

import re
import stat
from pathlib import Path

from tokenpace.errors import UsageError
from tokenpace.files import encoding_of, read_bounded

MAX_FILE_BYTES = 100_000_000

_BINARY = {
    (b"PK\3\4", b"\xd0\xcf\x11\xe0"): "is a workbook or an archive. Save its prompts as CSV",
    (b"PAR1\x15", b"ARROW1\0"): "is Parquet or Arrow. Export its prompts as JSON lines",
    (b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"BZh9"): "is compressed. Unpack it first",
    (b"%PDF-", b"{\\rtf"): "is a PDF or RTF document. Save its prompts as plain text",
}
# Western text has its accents one or two at a time. Longer runs are another alphabet.
_OTHER_CODE_PAGE = re.compile(rb"[\x80-\xff]{5}")


def read_dataset_text(path: Path) -> tuple[str, str]:
    """The text, with every line ending in a line feed alone, and its encoding."""
    _check_file(path)
    content = read_bounded(path, MAX_FILE_BYTES)
    for magic, problem in _BINARY.items():
        if content.startswith(magic):
            raise UsageError(f"{path} {problem}.")
    encoding = encoding_of(path)
    not_text = UsageError(f"{path} is not text in UTF-8 or UTF-16. Save its prompts as UTF-8.")
    try:
        text = content.decode(encoding)
    except UnicodeError:
        raise not_text from None
    if "\0" in text or (encoding == "cp1252" and _OTHER_CODE_PAGE.search(content)):
        raise not_text
    if "\r" in text:
        text = re.sub(r"\r\r*\n|\r", "\n", text)
    # Joined files have a byte-order mark where each began. DOS tools end a file with Ctrl-Z.
    return text.replace("\n\ufeff", "\n").lstrip("\ufeff").removesuffix("\x1a"), encoding


def _check_file(path: Path) -> None:
    """Looks before anything opens the file, since opening a pipe waits for a writer."""
    try:
        status = path.stat()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if not stat.S_ISREG(status.st_mode):
        raise UsageError(f"{path} is a folder, a pipe or a device. Name a file of prompts.")
    if status.st_size > MAX_FILE_BYTES:
        raise UsageError(
            f"{path} is over the limit of {MAX_FILE_BYTES // 10**6} MB. Use a sample of it."
        )
