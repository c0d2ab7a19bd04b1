"""`verify`."""

import os
import re
from collections.abc import Iterator

from tokenpace.analysis.result import Result
from tokenpace.api._arguments import FilePath, invalid
from tokenpace.api._errors import converts_os_errors
from tokenpace.api._reports import VerifyReport
from tokenpace.errors import TokenpaceError
from tokenpace.snapshots.source import open_site
from tokenpace.snapshots.verify import Verification
from tokenpace.snapshots.verify import verify as verify_snapshot


@converts_os_errors
def verify(site: FilePath, *, expect: str | None = None) -> VerifyReport:
    """Checks a published snapshot's hashes, and recomputes its figures from the raw samples.

    `site` is the URL or folder of a snapshot, or of a site to check its newest snapshot. Problems
    with the snapshot are listed in the report.
    """
    root, found = verify_site(site, expect)
    snapshot, manifest = found.listed, found.manifest
    document = {
        "ok": not found.problems,
        "site": root,
        "snapshot": snapshot and snapshot.id,
        "manifest_sha256": snapshot and snapshot.sha256,
        "expected": bool(expect),
        "formula": manifest and manifest.formula,
        "simulated": manifest and manifest.simulated,
        "checked": {
            "files": len(manifest.hashes) + 1 if manifest else 0,
            "runs": len(found.runs),
            "samples": sum(len(run.measured) for run in found.runs),
            "page_figures": found.marks,
        },
        "problems": [{"file": p.path, "problem": p.problem} for p in found.problems],
        "notes": found.notes,
        "corrections": [correction.model_dump(mode="json") for correction in found.corrections],
    }
    return VerifyReport(
        ok=not found.problems,
        snapshot=snapshot.id if snapshot else None,
        problems=[str(problem) for problem in found.problems],
        _figures=list(_describe_figures(found.result))
        if found.result and not found.problems
        else [],
        _page=f"{root}/{snapshot.page}" if snapshot else None,
        _document=document,
    )


def verify_site(site: FilePath, expect: str | None) -> tuple[str, Verification]:
    """Returns the address of the site's root, and the result of verifying the snapshot."""
    if expect is not None:
        expect = expect.strip().lower().removeprefix("sha256:").removesuffix(".")
        if not re.fullmatch(r"[0-9a-f]{64}", expect):
            raise invalid("expect", "give the whole hash, which has 64 hexadecimal digits.")
    with open_site(os.fspath(site)) as source:
        try:
            return source.root, verify_snapshot(source.read, source.snapshot, expect)
        except TokenpaceError as error:
            failed = Verification()
            failed.add(source.root, str(error).rstrip("."))
            return source.root, failed


def _describe_figures(result: Result) -> Iterator[str]:
    for target in result.targets:
        figures = (
            f"{metric} " + ("withheld" if f.p50 is None else f"{f.p50:,.1f} (n={f.n})")
            for metric, f in target.headline.items()
        )
        vantage = "" if target.vantage == "default" else f" from {target.vantage}"
        yield f"{target.id}{vantage}, {target.side}-side p50: {', '.join(figures)}"
    for sweep in result.sweeps:
        total = sweep.goodput.total_tps
        goodput = "unknown" if total is None else f"{total:,.1f} tok/s from all streams"
        yield f"{sweep.target}, {sweep.workload}, client-side SLO goodput: {goodput}"
