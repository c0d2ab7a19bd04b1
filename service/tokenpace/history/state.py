"""Small files that are rewritten, unlike the history. Losing one loses no measurement."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, TypeVar

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from tokenpace.errors import TokenpaceError
from tokenpace.files import read_if_there, write_whole
from tokenpace.records import Moment

M = TypeVar("M", bound=BaseModel)
TaskName = Literal["publish", "backup", "inbox", "upload"]
TASKS: tuple[TaskName, ...] = ("publish", "backup", "inbox", "upload")


def lock_on(data_dir: Path, name: str, timeout: float = -1) -> FileLock:
    """The system lets go of it when its holder dies."""
    (data_dir / "locks").mkdir(parents=True, exist_ok=True)
    return FileLock(data_dir / "locks" / f"{name}.lock", timeout=timeout)


def load_state(data_dir: Path, name: str, kind: type[M]) -> M:
    try:
        return kind.model_validate_json(read_if_there(data_dir / "state" / f"{name}.json") or b"{}")
    except ValidationError:
        return kind()


def save_state(data_dir: Path, name: str, state: BaseModel) -> None:
    write_whole(data_dir / "state" / f"{name}.json", state.model_dump_json().encode(), durable=True)


def remove_state(data_dir: Path, name: str) -> None:
    with suppress(OSError):
        (data_dir / "state" / f"{name}.json").unlink()


class TaskState(BaseModel):
    """How a chore has gone."""

    succeeded: Moment | None = None  # when the last good attempt began
    failures: int = 0  # since then
    error: str | None = None
    detail: str | None = None  # of the last good attempt


def note_failure(data_dir: Path, chore: TaskName, error: str) -> None:
    state = load_state(data_dir, chore, TaskState)
    state.failures, state.error = state.failures + 1, error
    with suppress(OSError):  # a full disk may be the very cause
        save_state(data_dir, chore, state)


@contextmanager
def attempt(data_dir: Path, chore: TaskName) -> Iterator[TaskState]:
    """Notes how the block went. It may set `detail`."""
    state = TaskState(succeeded=datetime.now(UTC))
    try:
        yield state
    except Exception as error:
        expected = isinstance(error, TokenpaceError | OSError)
        note_failure(data_dir, chore, str(error) if expected else type(error).__name__)
        raise
    save_state(data_dir, chore, state)
