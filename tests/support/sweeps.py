"""Levels and sweeps with known figures."""

from datetime import timedelta

from tests.support.history import NOW, make_run
from tokenpace.failures import failure
from tokenpace.history.run_files import RunFiles
from tokenpace.records import Sample, Slo, SweepStep
from tokenpace.simulator.demo.invented import invented_level

SLO = Slo(percentile=99, ttft_ms=2_000, tpot_ms=50)


def make_level(streams=4, ttft=1_000, tps=111, requests=100, errors=(), edit=None, **fields):
    """By default a request takes 10 s for its 1,000 tokens, so a stream gives 100 tok/s."""
    like = make_run(**{"workload": "capacity", "slo": SLO} | fields)
    run = invented_level(like, like.started, streams, [(ttft, tps)] * requests)
    samples = [edit(n, sample) if edit else sample for n, sample in enumerate(run.samples)]
    samples += [Sample(time=like.started, error=failure(kind, kind)) for kind in errors]
    return run.model_copy(update={"samples": samples, "origin": like.origin})


def add_sweep(project, ttfts, at=NOW - timedelta(hours=1), final=True, **options):
    """`ttfts` has the TTFT for each number of streams."""
    runs = [
        make_level(streams, ttft, at=at + timedelta(seconds=streams), **options)
        for streams, ttft in ttfts.items()
    ]
    for run in runs:
        step = SweepStep(id=runs[0].id, final=final and run is runs[-1])
        RunFiles(project.data).save(run.model_copy(update={"sweep": step}), durable=False)
    return runs
