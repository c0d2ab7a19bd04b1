"""The length of a day, for the charts."""

from tokenpace.analysis.attempts import DAY_S

__all__ = ["DAY_S"]
