"""Loads a prompt file whole, so that every fault shows before anything is sent."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import orjson

from tokenpace.errors import UsageError
from tokenpace.garbage_collection import gc_paused
from tokenpace.measure.workloads.datasets.conversation import sendable
from tokenpace.measure.workloads.datasets.images import Images
from tokenpace.measure.workloads.datasets.layouts import entries_of
from tokenpace.measure.workloads.datasets.problems import Malformed, Unsendable, fault
from tokenpace.measure.workloads.datasets.shapes import read_entry
from tokenpace.measure.workloads.datasets.text import read_dataset_text
from tokenpace.protocols.base import Image, Message


@dataclass(frozen=True)
class Row:
    messages: tuple[Message, ...]  # an optional system message, then from user to user in turn
    output_tokens: int | None  # the row's own cap


@dataclass(frozen=True)
class Dataset:
    rows: tuple[Row, ...]
    form: str  # a few words for the user
    dropped: dict[str, int]  # by reason
    duplicates: int  # rows that equal an earlier one, and are kept
    digest: str  # of the rows, however they were saved


@gc_paused()
def load_dataset(path: Path) -> Dataset:
    text, encoding = read_dataset_text(path)
    entries, images = entries_of(path, text), Images(path)
    rows: list[Row] = []
    shapes: set[str] = set()
    dropped: Counter[str] = Counter()
    for number, entry in entries.numbered:
        try:
            request = read_entry(entry, images)
            rows.append(Row(sendable(request.turns), request.output_tokens))
            shapes.add(request.shape or entries.layout)
        except Unsendable as reason:
            dropped[str(reason)] += 1
        except Malformed as problem:
            raise fault(path, f"{entries.unit} {number}", problem) from None
    if not rows:
        raise _no_rows(path, dropped)
    form = " and ".join(sorted(shapes))
    if encoding == "cp1252":  # a guess, so the user is told
        form += " in Windows-1252"
    duplicates = len(rows) - len(set(rows))
    return Dataset(tuple(rows), form, dict(dropped.most_common()), duplicates, _digest(rows))


def _no_rows(path: Path, dropped: Counter[str]) -> UsageError:
    counts = "; ".join(f"{reason}: {count:,}" for reason, count in dropped.most_common())
    found = f"no row that can be sent ({counts})" if dropped else "no rows"
    return UsageError(f"{path} has {found}. Add a row with a prompt.")


def _digest(rows: Iterable[Row]) -> str:
    @cache  # many rows may share one large image
    def image_digest(image: Image) -> str:
        return hashlib.sha256(image.base64.encode()).hexdigest()

    digest = hashlib.sha256()
    for row in rows:
        turns = [(one.role, one.text, [*map(image_digest, one.images)]) for one in row.messages]
        digest.update(orjson.dumps([turns, row.output_tokens]))
    return digest.hexdigest()[:12]
