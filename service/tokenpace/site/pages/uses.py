"""The section "By use": which model is best for what."""

from dataclasses import dataclass

from tokenpace.config.layout import UseConfig
from tokenpace.metrics import MetricName
from tokenpace.site.boards import Board
from tokenpace.site.leaders import Leader
from tokenpace.site.text.language import Language

_DEFAULT_USES = [UseConfig(metric=name) for name in ("ttft_ms", "output_tps", "e2e_ms")]


@dataclass(frozen=True)
class Use:
    title: str
    text: str | None
    metric: MetricName
    leader: Leader | None


def uses_of(board: Board, language: Language) -> list[Use]:
    """A leaderboard has uses only if its config names some."""
    site = board.site
    default = _DEFAULT_USES if site.mode == "vendor" else []
    return [_use(one, board, language) for one in (default if site.uses is None else site.uses)]


def _use(declared: UseConfig, board: Board, language: Language) -> Use:
    metric = declared.metric
    group = "use" if language.has(f"use.{metric}") else "metric"
    title = declared.title or language(f"{group}.{metric}")
    return Use(title, declared.text, metric, board.leader(metric, declared.workload))
