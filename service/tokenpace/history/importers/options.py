"""The options of one import, and the series and notes that it collects from its files."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from functools import cache
from typing import Literal

from tokenpace.config.model import Config
from tokenpace.frontend import argument
from tokenpace.history.visibility import is_import_private
from tokenpace.records import ID_PATTERN, IMPORTED_API, Method, Origin, Run, Setup
from tokenpace.times import DateOrder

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
    skipped: Counter[str] = field(default_factory=Counter)  # the number of rows for each reason
    remarks: list[str] = field(default_factory=list)  # notes for the user
    unknown_flags: set[str] = field(default_factory=set)
    _header_indexes: dict[tuple[object, ...], int] = field(default_factory=dict)

    def target_for(self, name: str) -> str:
        """Finds the configured target with this id, model or name, or else makes a new id."""
        if self.options.target:
            return self.options.target
        targets, slug = self.config.targets, _slug(name)
        matching = [
            key for key, t in targets.items() if slug in map(_slug, (t.model, t.name or key))
        ]
        if len(matching) > 1 and slug not in targets:
            raise ValueError(f"{name[:70]!r} matches the targets {', '.join(matching)}")
        return matching[0] if matching and slug not in targets else as_id(name)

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
        """Returns the series' index in `headers`. Raises ValueError if a name cannot be an id."""
        try:
            target = self.target_for(name)
        except ValueError as error:
            raise ValueError(f"{error}. Pass {argument('target')}") from None
        workload = self.options.workload or as_id(workload or "standard")
        vantage = self.options.vantage or as_id(vantage or self.config.vantage)
        key = (target, workload, vantage, method.hash, origin)
        if key not in self._header_indexes:
            self._header_indexes[key] = len(self.headers)
            placeholder = datetime.fromtimestamp(0, UTC)  # each run gets its own id and times
            declared = self.config.targets.get(target)
            model = declared.model if declared else target if self.options.target else name[:200]
            header = Run(
                id="imported",
                target=target,
                workload=workload,
                vantage=vantage,
                origin=origin,
                status="complete",
                started=placeholder,
                ended=placeholder,
                method=method,
                setup=Setup(base_url="", model=model, requests=0, warmup=0, timeout_s=0),
                private=is_import_private(self.config, target),
            )
            self.headers.append(header)
        index = self._header_indexes[key]
        if private:
            self.headers[index] = self.headers[index].model_copy(update={"private": True})
        return index


@cache
def _slug(name: str) -> str:
    letters = (c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    return re.sub(r"[^\w.-]+", "-", "".join(letters).casefold().replace("+", " plus ")).strip("._-")


def as_id(name: str) -> str:
    """Refuses a name that would lose letters as an id, since two models could then be pooled."""
    if not re.fullmatch(ID_PATTERN, slug := _slug(name)):
        raise ValueError(
            f"{name[:70]!r} cannot be made into an id of up to 64 Latin letters and digits"
        )
    return slug


def imported_method(source: str, sizes: tuple[int, int] = (0, 0), concurrency: int = 0) -> Method:
    """A size or concurrency of 0 means that the file does not state it."""
    return Method(
        api=IMPORTED_API,
        prompts=source,
        input_tokens=sizes[0],
        output_tokens=sizes[1],
        concurrency=concurrency,
    )
