"""What can be wrong with a dataset. No message holds prompt text, which may be private."""

from pathlib import Path

from tokenpace.errors import UsageError


class Malformed(Exception):
    """An entry that stops the whole file. Gives the cause and the next step."""


class Unsendable(Exception):
    """A well-formed entry that is dropped. Gives the reason that it is counted under."""


def fault(path: Path, place: str, problem: object) -> UsageError:
    return UsageError(f"{path}, {place}: {problem}.")
