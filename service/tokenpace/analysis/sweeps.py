"""A sweep as JSON. `sweep --json` prints this, the site publishes it and `verify` checks it."""

from collections.abc import Sequence
from typing import Any

from tokenpace.analysis.goodput import derived, goodput_of, standing
from tokenpace.analysis.load import Level
from tokenpace.analysis.published import Json, iso
from tokenpace.records import Run


def sweep_key(sweep: Json) -> str:
    return "{target}/{vantage}/{workload}/sweep".format(**sweep)


def sweep_json(runs: Sequence[Run], levels: Sequence[Level]) -> Json:
    """Both in the order in which they were measured. The runs need no samples."""
    last, goodput = runs[-1], goodput_of(levels)
    run_of = {level.level: run for run, level in zip(runs, levels, strict=True)}
    finished = bool(last.sweep and last.sweep.final)
    return {
        "id": last.sweep and last.sweep.id,
        "target": last.target,
        "vantage": last.vantage,
        "workload": last.workload,
        "time": iso(runs[0].started),
        "origin": last.origin,
        "interrupted": not finished,
        "slo": last.slo and last.slo.model_dump(),
        "goodput": _rounded(
            {
                "total_tps": goodput.total_tps,
                "level": goodput.best and goodput.best.level,
                "per_user_tps": goodput.best and goodput.best.per_user_tps,
                "at_least": goodput.at_least,
                "provisional": goodput.provisional,
                "next_level": goodput.above and goodput.above.level,
            }
        ),
        "hardware": last.hardware and last.hardware.model_dump(),
        "derived": _rounded(derived(goodput.total_tps, last.hardware)),
        "levels": [
            level_json(level) | {"run": (run := run_of[level.level]).id, "method": run.method.hash}
            for level in standing(levels)
        ],
    }


def level_json(level: Level) -> Json:
    return _rounded(level.model_dump(mode="json"))


def _rounded(values: dict[str, Any]) -> Json:
    """To digits enough for a cost too, and few enough that every machine agrees."""
    return {k: float(f"{v:.7g}") if isinstance(v, float) else v for k, v in values.items()}
