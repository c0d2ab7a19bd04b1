import json
from datetime import timedelta

import numpy as np
import pytest

from tests.support import command_line
from tests.support.history import TO_FOLDER, make_run
from tests.support.processes import tokenpace
from tests.support.servers import serving
from tests.support.streams import DONE, delta
from tokenpace import api
from tokenpace.history.run_files import RunFiles

SMALL = {"input_tokens": 300, "output_tokens": 25}


def keys_of(document):
    """The document's shape, without the values that differ from run to run."""
    if isinstance(document, dict):
        return {key: keys_of(value) for key, value in document.items() if key != "flags"}
    return None


def test_measure_returns_the_document_of_the_command(simulator, tmp_path):
    out = tmp_path / "new" / "run.json.gz"
    report = api.measure(base_url=simulator.url, model="m", requests=2, out=str(out), **SMALL)
    flags = ["--model=m", "--requests=2", "--input-tokens=300", "--output-tokens=25", "--json"]
    printed = json.loads(tokenpace("measure", "--base-url", simulator.url, *flags).stdout)
    document = report.to_dict()
    assert (document.keys(), document["method"]) == (printed.keys(), printed["method"])
    assert keys_of(document["server"]) == keys_of(printed["server"])
    assert repr(report) == "MeasureReport(ok=True, succeeded=2, failed=0, simulated=True)"
    assert report.p50("ttft_ms", "server") == document["server"]["ttft_ms"]["p50"]
    assert len(RunFiles(tmp_path).load(out).measured) == 2
    document["requests"].clear()
    assert report.to_dict()["requests"] == {"ok": 2, "failed": 0}
    with pytest.raises(api.UsageError, match="Did you mean 'ttft_ms'"):
        report.p50("ttft")


def test_failed_requests_are_a_result(simulator):
    report = api.measure(base_url=simulator.url, model="bad-key", **SMALL)
    assert (report.ok, report.failed, report.p50("ttft_ms", "server")) == (False, 3, None)


@pytest.mark.parametrize(
    "options",
    [
        {"header": "X-Tier: fast", "body": '{"stop": ["a"]}', "slo": "ttft_ms=500,tpot_ms=false"},
        {"header": ["X-Tier: fast"], "slo": ["ttft_ms=500", "tpot_ms=false"], "timeout": "1m30s"},
        {"header": {"X-Tier": "fast"}, "slo": {"ttft_ms": 500, "tpot_ms": None}},
        {"timeout": timedelta(seconds=90), "requests": np.int64(1)},
    ],
)
def test_text_and_python_values_mean_the_same(options):
    usual = {"header": {"X-Tier": "fast"}, "body": {"stop": ("a",)}, "timeout": 90, "requests": 1}
    usual |= {"slo": {"ttft_ms": 500, "tpot_ms": False}, "warmup": 0, **SMALL}
    with serving(lambda request: request.reply(200, delta(content="a") + DONE)) as server:
        document = api.measure(base_url=server.url, model="m", **usual | options).to_dict()
    request = server.seen[-1]
    assert (request.headers["x-tier"], request.body["stop"]) == ("fast", ["a"])
    assert document["slo"] == {"percentile": 99, "ttft_ms": 500, "tpot_ms": None, "e2e_ms": None}
    assert document["setup"]["timeout_s"] == 90


def test_a_sweep_saves_files_only_if_asked(simulator, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = {"base_url": simulator.url, "model": "m", "requests": 2, "no_search": True, **SMALL}
    report = api.sweep(levels=range(1, 3), gpus=2, **options)
    assert [run.to_dict()["method"]["concurrency"] for run in report.runs] == [1, 2]
    assert (report.ok, report.to_dict()["saved"], list(tmp_path.iterdir())) == (True, None, [])
    assert report.to_dict()["hardware"]["gpus"] == 2
    saved = api.sweep(levels="1", out="levels", **options).to_dict()["saved"]
    assert len(list((tmp_path / saved).iterdir())) == 1


def test_workers_share_the_load(simulator):
    options = {"workers": 2, "concurrency": 2, "requests": 4, **SMALL}
    assert api.measure(base_url=simulator.url, model="m", **options).succeeded == 4


def test_estimate_returns_the_document_of_the_command():
    report = api.estimate(params_b=13, bandwidth_gbs=3350, batch=16)
    flags = ["--params-b", 13, "--bandwidth-gbs", 3350, "--batch", 16, "--json"]
    assert report.to_dict() == json.loads(command_line.tokenpace("estimate", *flags).stdout)
    assert (round(report.total_tps, 1), report.ttft_ms) == (1360.1, None)


def test_reproduce_asks_nothing_and_writes_a_report_only_if_asked(project, simulator, monkeypatch):
    monkeypatch.chdir(project.folder)
    project.configure(rest=TO_FOLDER)
    RunFiles(project.data).save(make_run(method=SMALL, ok=3, ttft=5_000))
    project.publish()
    options = {"target": "a", "base_url": simulator.url, "model": "via-api", "runs": 1}
    with pytest.raises(api.UsageError, match="Nothing was sent"):
        api.reproduce("public", yes=False, **options)
    assert simulator.sent("via-api") == []
    report = api.reproduce(project.public, **options)
    assert (report.ok, report.verdict, report.to_dict()["report"]) == (False, "different", None)
    assert list(project.folder.glob("*.html")) == []
    api.reproduce("public", report="mine.html", yes=True, **options)
    assert "different" in (project.folder / "mine.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        ("measure", {"base_url": None}, "pass base_url or preset"),
        ("measure", {"base_url": "host/v1"}, "^base_url: write a whole URL"),
        ("measure", {"input_tokens": 1.5}, "^input_tokens: write a whole number"),
        ("measure", {"body": {"a": object()}}, "^body: write a JSON object"),
        ("measure", {"header": 5}, "^header: write it as"),
        ("measure", {"slo": {"ttft_ms": 0}}, "^slo ttft_ms: it should be greater"),
        ("measure", {"out": "."}, "^out: . is not a regular file"),
        ("measure", {"out": f"{__file__}/run.json.gz"}, "Cannot write .* as out"),
        ("sweep", {"levels": ["x"]}, "^levels: write a number"),
        ("sweep", {"hourly_price": -1}, "^hourly_price: it should be greater"),
    ],
)
def test_a_wrong_argument_is_named_as_a_keyword_and_nothing_is_sent(function, options, message):
    with serving() as server, pytest.raises(api.TokenpaceError, match=message) as raised:
        getattr(api, function)(**{"model": "m", "base_url": server.url} | options)
    assert ("--" in str(raised.value), server.seen) == (False, [])


def test_other_wrong_arguments(tmp_path):
    with pytest.raises(TypeError, match="reqests"):
        api.measure(model="m", reqests=3)
    with pytest.raises(api.UsageError, match=r"^batch: write a whole number from 1"):
        api.estimate(params_b=1, bandwidth_gbs=1, batch=0)
    with pytest.raises(api.UsageError, match="needs both params_b and bandwidth_gbs"):
        api.estimate(params_b=None, bandwidth_gbs=1)
    with pytest.raises(api.UsageError, match=r"^runs: write a whole number from 1 to 20"):
        api.reproduce(tmp_path, target="a", runs=21)
    with pytest.raises(api.UsageError, match=r"^expect: give the whole hash"):
        api.verify(tmp_path, expect="abc")
