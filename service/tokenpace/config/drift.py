"""The [drift] and [comparisons] tables."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from tokenpace.config.fields import ConfigTable, Identifier, Line


def share(value: object) -> float:
    """Reads 0.05 or "5%"."""
    text = str(value).strip()
    try:
        number = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        number = 0
    if not 0 < number < 1:
        raise ValueError('write a share between 0 and 1, like 0.05 or "5%"')
    return number


class DriftConfig(ConfigTable):
    threshold: Annotated[float, BeforeValidator(share)] = 0.05
    error_threshold: Annotated[float, BeforeValidator(share)] = 0.01  # a difference of two rates


class ComparisonConfig(ConfigTable):
    title: Line
    text: Line | None = None
    baseline: Line
    candidates: list[Line] = Field(min_length=1, max_length=20)
    workload: Identifier | None = None
    vantage: Identifier | None = None
