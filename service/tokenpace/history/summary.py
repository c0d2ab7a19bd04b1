"""How much history a site was built from, so that a poorer one can be kept from replacing it."""

from tokenpace.history.queries import Queries
from tokenpace.records import Id, Record, RecordId

HISTORY_SUMMARY = "data/history.json"


class HistorySummary(Record):
    class Target(Record):
        runs: int
        latest: RecordId

    format: int = 1
    targets: dict[Id, Target]  # the public ones
    corrections: list[RecordId]


def summary_of(queries: Queries, targets: list[str], corrections: list[str]) -> HistorySummary:
    totals = queries.run_totals()
    known = {name: totals[name] for name in sorted(targets) if name in totals}
    return HistorySummary(
        targets={
            name: HistorySummary.Target(runs=n, latest=last) for name, (n, last) in known.items()
        },
        corrections=sorted(corrections),
    )


def missing_from(queries: Queries, corrections: set[str], extent: HistorySummary) -> list[str]:
    """What the extent has and our history lacks, in words."""
    totals = queries.run_totals()
    held = queries.holds([target.latest for target in extent.targets.values()])
    missing = [f"the correction {name}" for name in extent.corrections if name not in corrections]
    for name, target in extent.targets.items():
        if (short := target.runs - totals.get(name, (0, ""))[0]) > 0:
            missing.append(f"{short:,} of the {target.runs:,} runs of {name}")
        elif target.latest not in held:
            missing.append(f"the latest run of {name}")
    return missing
