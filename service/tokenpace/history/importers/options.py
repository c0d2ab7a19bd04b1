"""What an import is told, and what it gathers on the way."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from functools import cache
from pathlib import Path
from typing import Literal

from tokenpace.config.model import Config
from tokenpace.records import ID_PATTERN, IMPORTED_API, Method, Origin, Run, Setup

DateOrder = Literal["dmy", "mdy"]
Decimal = Literal["point", "comma"]


@dataclass(frozen=True)
class Options:
    target: str | None = None
    workload: str | None = None
    vantage: str | None = None
    date: str | None = None
    zone: tzinfo = UTC
    date_order: DateOrder | None = None
    decimal: Decimal | None = None


@dataclass
class ImportContext:
    config: Config
    options: Options
    headers: list[Run] = field(default_factory=list)  # one for each series, without samples
    runs: list[Run] = field(default_factory=list)  # from whole run files
    skipped: Counter[str] = field(default_factory=Counter)  # rows, by the reason
    remarks: list[str] = field(default_factory=list)
    read: set[Path] = field(default_factory=set)  # a pair's files may both be named
    _numbers: dict[tuple[object, ...], int] = field(default_factory=dict)

    def target_for(self, name: str) -> str:
        """The configured target of that id, model or name, or else an id made from it."""
        if self.options.target:
            return self.options.target
        targets, plain = self.config.targets, _plain(name)
        alike = [
            key for key, t in targets.items() if plain in map(_plain, (t.model, t.name or key))
        ]
        if len(alike) > 1 and plain not in targets:
            raise ValueError(f"{name[:70]!r} fits the targets {', '.join(alike)}")
        return alike[0] if alike and plain not in targets else as_id(name)

    def series(
        self,
        name: str,
        workload: str,
        vantage: str,
        method: Method,
        origin: Origin = "imported",
        *,
        private: bool = False,
    ) -> int:
        """Its number among the headers. Raises ValueError for a name that gives no id."""
        try:
            target = self.target_for(name)
        except ValueError as error:
            raise ValueError(f"{error}. Pass --target") from None
        workload = self.options.workload or as_id(workload or "standard")
        vantage = self.options.vantage or as_id(vantage or self.config.vantage)
        key = (target, workload, vantage, method.hash, origin)
        if key not in self._numbers:
            self._numbers[key] = len(self.headers)
            never = datetime.fromtimestamp(0, UTC)  # each run has its own id and times
            declared = self.config.targets.get(target)
            model = declared.model if declared else target if self.options.target else name[:200]
            header = Run(
                id="imported",
                target=target,
                workload=workload,
                vantage=vantage,
                origin=origin,
                status="complete",
                started=never,
                ended=never,
                method=method,
                setup=Setup(base_url="", model=model, requests=0, warmup=0, timeout_s=0),
                private=self.is_private(target),
            )
            self.headers.append(header)
        number = self._numbers[key]
        if private:
            self.headers[number] = self.headers[number].model_copy(update={"private": True})
        return number

    def is_private(self, target: str) -> bool:
        if target in self.config.targets:
            return not self.config.is_public(target)
        return self.config.site.providers is not None  # nobody knows whose it is


@cache
def _plain(name: str) -> str:
    letters = (c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    return re.sub(r"[^\w.-]+", "-", "".join(letters).casefold().replace("+", " plus ")).strip("._-")


def as_id(name: str) -> str:
    """Nothing that tells two names apart is dropped, or their rows would be pooled."""
    if not re.fullmatch(ID_PATTERN, made := _plain(name)):
        raise ValueError(f"{name[:70]!r} gives no id of up to 64 Latin letters and digits")
    return made


def imported_method(source: str, sizes: tuple[int, int] = (0, 0), concurrency: int = 0) -> Method:
    """Zero means that the file does not say."""
    return Method(
        api=IMPORTED_API,
        prompts=source,
        input_tokens=sizes[0],
        output_tokens=sizes[1],
        concurrency=concurrency,
    )
