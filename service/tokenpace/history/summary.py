"""Records how much history a site was built from, so that a smaller history cannot replace it."""

from tokenpace.history.queries import Queries
from tokenpace.records import Id, Record, RecordId

HISTORY_SUMMARY = "data/history.json"


class HistorySummary(Record):
    class TargetRuns(Record):
        runs: int
        latest: RecordId

    format: int = 1
    targets: dict[Id, TargetRuns]  # only public targets
    corrections: list[RecordId]


def summary_of(queries: Queries, targets: list[str], corrections: list[str]) -> HistorySummary:
    totals = queries.run_totals()
    known = {name: totals[name] for name in sorted(targets) if name in totals}
    return HistorySummary(
        targets={
            name: HistorySummary.TargetRuns(runs=n, latest=last)
            for name, (n, last) in known.items()
        },
        corrections=sorted(corrections),
    )


def missing_from(queries: Queries, corrections: set[str], summary: HistorySummary) -> list[str]:
    """Describes each part of the summary that our history lacks."""
    totals = queries.run_totals()
    held = queries.known_runs([target.latest for target in summary.targets.values()])
    missing = [f"the correction {name}" for name in summary.corrections if name not in corrections]
    for name, target in summary.targets.items():
        if (short := target.runs - totals.get(name, (0, ""))[0]) > 0:
            missing.append(f"{short:,} of the {target.runs:,} runs of {name}")
        elif target.latest not in held:
            missing.append(f"the latest run of {name}")
    return missing
