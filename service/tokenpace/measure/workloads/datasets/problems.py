"""The errors of a dataset. No message contains prompt text, which may be private."""

from pathlib import Path

from tokenpace.errors import UsageError


class MalformedEntryError(Exception):
    """An entry is so wrong that the file is refused. The message gives the cause and the fix."""


class UnsendableEntryError(Exception):
    """A valid entry cannot be sent and is dropped. Dropped entries are counted by message."""


def dataset_error(path: Path, place: str, problem: object) -> UsageError:
    return UsageError(f"{path}, {place}: {problem}.")
