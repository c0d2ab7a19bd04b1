"""Locks, and state files that are rewritten. Losing one of them loses no measurement."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, TypeVar

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from tokenpace.datadir import DataDir
from tokenpace.errors import TokenpaceError
from tokenpace.files import read_if_there, write_whole
from tokenpace.records import Moment

M = TypeVar("M", bound=BaseModel)
TaskName = Literal["publish", "backup", "inbox", "upload"]
TASKS: tuple[TaskName, ...] = ("publish", "backup", "inbox", "upload")


def lock_on(data_dir: Path, name: str, timeout: float = -1) -> FileLock:
    """The operating system releases this lock if its holder dies."""
    path = DataDir(data_dir).lock(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(path, timeout=timeout)


def load_state(data_dir: Path, name: str, kind: type[M]) -> M:
    try:
        return kind.model_validate_json(read_if_there(DataDir(data_dir).state(name)) or b"{}")
    except ValidationError:
        return kind()


def save_state(data_dir: Path, name: str, state: BaseModel) -> None:
    write_whole(DataDir(data_dir).state(name), state.model_dump_json().encode(), durable=True)


def remove_state(data_dir: Path, name: str) -> None:
    with suppress(OSError):
        DataDir(data_dir).state(name).unlink()


class TaskState(BaseModel):
    """The recent results of a background task."""

    succeeded: Moment | None = None  # when the last successful attempt began
    failures: int = 0  # since that attempt
    error: str | None = None
    detail: str | None = None  # what that attempt did


def note_failure(data_dir: Path, task: TaskName, error: str) -> None:
    state = load_state(data_dir, task, TaskState)
    state.failures, state.error = state.failures + 1, error
    with suppress(OSError):  # a full disk may be why the task failed
        save_state(data_dir, task, state)


@contextmanager
def attempt(data_dir: Path, task: TaskName) -> Iterator[TaskState]:
    """Records whether the block succeeded. The block may set `detail` on the state that it gets."""
    state = TaskState(succeeded=datetime.now(UTC))
    try:
        yield state
    except Exception as error:
        expected = isinstance(error, TokenpaceError | OSError)
        note_failure(data_dir, task, str(error) if expected else type(error).__name__)
        raise
    save_state(data_dir, task, state)
