"""`tokenpace verify`."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from tokenpace.cli.options import AsJson, SiteAddress, print_json
from tokenpace.errors import TokenpaceError, UsageError
from tokenpace.text import printable

if TYPE_CHECKING:
    from tokenpace.snapshots.verify import Verification

_SHOWN_PROBLEMS = 30

Expect = Annotated[
    str | None, typer.Option(metavar="HASH", help="The manifest's SHA-256, from a citation.")
]


def verify(site: SiteAddress, expect: Expect = None, as_json: AsJson = False) -> None:
    """Check a published snapshot's hashes, and compute its figures again from the raw samples."""
    root, result = verified(site, expect)
    if as_json:
        print_json(_document(root, result, expected=bool(expect)))
    else:
        for line in _lines(root, result, expected=bool(expect)):
            print(printable(line) if not line.startswith("  ") else f"  {printable(line)}")
    if result.problems:
        raise typer.Exit(1)


def verified(site: str, expect: str | None) -> tuple[str, "Verification"]:
    """The site's root, and what was found."""
    from tokenpace.snapshots import verify as verifying
    from tokenpace.snapshots.source import open_site

    if expect is not None:
        expect = expect.strip().lower().removeprefix("sha256:").removesuffix(".")
        if not re.fullmatch(r"[0-9a-f]{64}", expect):
            raise UsageError("--expect: give the whole hash, which has 64 hexadecimal digits.")
    with open_site(site) as source:
        try:
            return source.root, verifying.verify(source.read, source.snapshot, expect)
        except TokenpaceError as error:
            result = verifying.Verification()
            result.add(source.root, str(error).rstrip("."))
            return source.root, result


def _document(root: str, result: "Verification", *, expected: bool) -> dict[str, object]:
    listed, manifest = result.listed, result.manifest
    return {
        "ok": not result.problems,
        "site": root,
        "snapshot": listed and listed.id,
        "manifest_sha256": listed and listed.sha256,
        "expected": expected,
        "formula": manifest and manifest.formula,
        "simulated": manifest and manifest.simulated,
        "checked": _counts(result),
        "problems": [{"file": p.path, "problem": p.problem} for p in result.problems],
        "notes": result.notes,
        "corrections": [item.model_dump(mode="json") for item in result.corrections],
    }


def _counts(result: "Verification") -> dict[str, int]:
    return {
        "files": len(result.manifest.hashes) + 1 if result.manifest else 0,
        "runs": len(result.runs),
        "samples": sum(len(run.measured) for run in result.runs),
        "page_figures": result.marks,
    }


def _lines(root: str, result: "Verification", *, expected: bool) -> Iterator[str]:
    if result.listed:
        simulated = " (simulated data)" if result.manifest and result.manifest.simulated else ""
        yield f"Snapshot {root}/{result.listed.page}{simulated}"
        yield f"Manifest SHA-256 {result.listed.sha256}"
    if result.problems:
        yield f"FAILED, with {len(result.problems):,} problem(s):"
        yield from (f"  {problem}." for problem in result.problems[:_SHOWN_PROBLEMS])
        if result.problems[_SHOWN_PROBLEMS:]:
            yield "  --json lists them all."
        return
    for entry in result.latest["targets"]:
        figures = (
            f"{metric} " + ("withheld" if f["p50"] is None else f"{f['p50']:,.1f} (n={f['n']})")
            for metric, f in entry["headline"].items()
        )
        place = "" if entry["vantage"] == "default" else f" from {entry['vantage']}"
        yield f"  {entry['id']}{place}, {entry['side']}-side p50: {', '.join(figures)}"
    for sweep in result.sweeps.values():
        total = sweep["goodput"]["total_tps"]
        goodput = "unknown" if total is None else f"{total:,.1f} tok/s from all streams"
        yield f"  {sweep['target']}, {sweep['workload']}, client-side SLO goodput: {goodput}"
    yield (
        "Verified: {files:,} files match their hashes, and the figures follow from "
        "{samples:,} sample(s) in {runs:,} run(s)."
    ).format(**_counts(result))
    yield "Only the index and the data are checked, and no other page, chart or badge."
    yield from result.notes
    for item in result.corrections:
        yield f"CORRECTED on {item.time:%Y-%m-%d}, for {', '.join(item.targets)}: {item.reason}"
    yield (
        "It is the snapshot that the expected hash was taken from."
        if expected
        else "A forgery of samples, figures and hashes together shows only against a hash that "
        "was kept earlier: pass it as --expect."
    )
