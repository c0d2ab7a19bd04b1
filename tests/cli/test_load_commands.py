import json
import re
import resource
import signal
import subprocess

import pytest

from tests.support import command_line
from tests.support.history import NOW
from tests.support.processes import TOKENPACE, running, tokenpace, wait_for
from tests.support.servers import serving
from tests.support.streams import DONE, delta

SMALL = ("--input-tokens", 300, "--output-tokens", 25)


@pytest.mark.timed
def test_sweep_finds_the_servers_limit(simulator, tmp_path):
    model = "slots=3+ttft_ms=20+tps=100"  # a fourth stream waits for 0.09 s or more
    flags = ["--slo", "ttft_ms=70,percentile=60", "--requests", 6, "--max-level", 6, "--json"]
    flags += ["--gpus", 2, "--out", tmp_path, *SMALL]
    result = tokenpace("sweep", "--base-url", simulator.url, "--model", model, *flags)
    document = json.loads(result.stdout)
    verdicts = {level["level"]: level["verdict"] for level in document["levels"]}
    assert [verdicts[level] for level in (1, 2, 6)] == ["met", "met", "missed"]
    goodput = document["goodput"]
    assert (goodput["level"] in (3, 4), goodput["at_least"]) == (True, False)
    assert goodput["total_tps"] == pytest.approx(3 * 25 / 0.262, rel=0.1)
    assert document["derived"]["tps_per_gpu"] == pytest.approx(goodput["total_tps"] / 2)
    assert (result.returncode, document["interrupted"]) == (0, False)
    assert len(list(tmp_path.glob("*/*.json.gz"))) == len(document["runs"])


def test_levels_survive_a_kill_and_the_sweep_shows_as_interrupted(simulator, project):
    flags = ["--levels", "1,2,3,4,5,6,7,8", "--requests", 8, "--out", project.folder, *SMALL]
    command = [*TOKENPACE, "sweep", "--base-url", simulator.url, "--model", "m", *flags]
    with running(command, stderr=subprocess.DEVNULL) as process:
        wait_for(lambda: len(list(project.folder.glob("*/*.json.gz"))) >= 2)
        process.send_signal(signal.SIGKILL)
    files = list(project.folder.glob("*/*.json.gz"))
    imported = command_line.tokenpace("import", *files, "--target", "a", "--config", project.file)
    assert imported.returncode == 0
    project.build(NOW.replace(year=2999))
    (sweep,) = json.loads(project.page("data/latest.json"))["sweeps"]
    assert (sweep["interrupted"], len(sweep["levels"])) == (True, len(files))
    assert "This load test was interrupted" in project.page("targets/a/index.html")


def test_sweep_in_the_terminal_says_when_requests_are_too_few(simulator, tmp_path):
    flags = ["--by", "rate", "--levels", "20", "--requests", 5, "--out", tmp_path, *SMALL]
    result = tokenpace("sweep", "--base-url", simulator.url, "--model", "m", *flags)
    text = " ".join(result.stdout.split())
    for words in ("(simulated)", "All streams", "One user", "5 requests are too few for a p99"):
        assert words in text


def test_a_sweep_of_a_dead_endpoint_stops_at_once(simulator, tmp_path):
    flags = ["--model", "bad-key", "--out", tmp_path, "--json"]
    result = tokenpace("sweep", "--base-url", simulator.url, *flags)
    document = json.loads(result.stdout)
    assert (result.returncode, len(document["runs"])) == (1, 1)
    assert document["goodput"]["total_tps"] is None


def test_workloads_of_every_kind_run_from_the_config(simulator, project):
    (project.folder / "own.txt").write_text("A confidential question\nAnother confidential one")
    small = "input_tokens = 300\noutput_tokens = 25\nrequests = 4\n"
    tables = {
        "mix": 'like = "chat"',
        "seen": 'like = "vision"',
        "own": 'dataset = "own.txt"',
        "paced": 'rate = 30\narrivals = "poisson"',
        "busy": "concurrency = 2",
        "cached": "shared_prefix = 0.8",
        "capacity": "sweep = { levels = [1, 2], search = false }",
    }
    project.configure(rest="".join(f"[workloads.{n}]\n{small}{t}\n" for n, t in tables.items()))
    project.file.write_text(
        project.file.read_text().replace("http://127.0.0.1:1/v1", simulator.url)
    )
    assert tokenpace("run", "--config", project.file).returncode == 0
    page = project.page("targets/a/index.html") + project.page("targets/a/workloads/index.html")
    titles = ("Mixed lengths", "With an image", "Our own prompts", "At a fixed load")
    for title in (*titles, "At a request rate", "Shared prefix", "Under load"):
        assert page.count(f"<h2>{title}</h2>") == 1
    assert not [name for name, content in project.files().items() if b"confidential" in content]
    assert command_line.tokenpace("verify", project.site).returncode == 0
    exported = command_line.tokenpace("export", "--config", project.file, "--format", "jsonl")
    rows = list(map(json.loads, exported.stdout.splitlines()))
    assert {row["load_level"] for row in rows if row["sweep"]} == {1, 2}


def test_too_low_a_limit_on_open_files_is_refused_with_the_remedy():
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, 256))

    flags = ["--base-url", "http://127.0.0.1:1/v1", "--concurrency", 300, "--requests", 300]
    result = tokenpace("measure", "--model", "m", *flags, preexec_fn=limit)
    assert (result.returncode, "limit of 256. Raise it with `ulimit -n" in result.stderr) == (
        2,
        True,
    )


def test_chat_keeps_the_conversation_and_times_each_reply(simulator):
    flags = ["--base-url", simulator.url, "--model", "strict", "--output-tokens", 30]
    result = tokenpace("chat", *flags, input="one\n\ntwo\n/reset\nthree\n/exit\nfour\n")
    assert (result.returncode, result.stdout.count("made up by the simulator")) == (0, 3)
    assert len(re.findall(r"client \(simulated\): TTFT .*, speed .*, latency", result.stdout)) == 3
    first, second, third = (entry["input_tokens"] for entry in simulator.sent("strict")[-3:])
    assert first == third < second - 25


def test_chat_forgets_a_failed_turn_and_keeps_text_as_text():
    def respond(request):
        if request.body["messages"][-1]["content"] == "bad":
            return request.reply(500, {"error": "down"})
        return request.reply(200, delta(content="a\x1b[2J\nb") + DONE)

    with serving(respond) as server:
        flags = ["--base-url", server.url, "--model", "m", "--system", "Rules"]
        result = tokenpace("chat", *flags, input="bad\ngood\n")
    assert [turn["content"] for turn in server.seen[-1].body["messages"]] == ["Rules", "good"]
    for words in ("a[2J\nb", "server_error: HTTP 500: down", "server: not reported"):
        assert words in result.stdout


def test_estimate_is_labelled_as_one():
    flags = ["--params-b", 13, "--bits", 16, "--bandwidth-gbs", 3350, "--batch", 16]
    document = json.loads(command_line.tokenpace("estimate", *flags, "--json").stdout)
    assert (round(document["total_tps"], 1), round(document["per_user_tps"])) == (1360.1, 85)
    assert (document["estimate"], document["inputs"]["exponent"]) == (True, 0.85)
    text = command_line.tokenpace("estimate", *flags, "--exponent", 1).stdout
    for words in ("An estimate, not a measurement", "2,061.5", "16^1.", "needs --tflops"):
        assert words in text


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("sweep --slo ttft=1", "Did you mean 'ttft_ms'?"),
        ("sweep --slo ttft_ms", "write it like ttft_ms=500"),
        ("sweep --slo ttft_ms=0", "--slo ttft_ms: it should be greater than 0"),
        ("sweep --slo ttft_ms=false,tpot_ms=false", "keep at least one"),
        ("sweep --levels 1,x", "--levels: write a number"),
        ("sweep --levels 1.5", "whole numbers"),
        ("sweep --concurrency 4", "sets the load itself"),
        ("sweep --gpus 0", "--gpus: it should be greater"),
        ("measure --rate 0", "--rate: it should be greater"),
        ("measure --rate nan", "--rate: it should be a finite number"),
        ("measure --arrivals poisson", "arrivals are for a rate"),
        ("measure --requests 5 --duration 5", "not both"),
        ("measure --rate 1000 --duration 1h", "at most 100,000 requests"),
        ("measure --workload chats", "--workload: unknown value 'chats'. Did you mean 'chat'?"),
        ("measure --workload chat --shared-prefix 0.8", "prompts of one length"),
        ("measure --input-stddev 9000", "at most half"),
        ("measure --dataset missing.jsonl", "missing.jsonl"),
        ("measure --dataset x --image-size 100", "brings its own prompts"),
        ("estimate --params-b 7 --bandwidth-gbs 0", "--bandwidth-gbs: it should be greater"),
        ("estimate --params-b 7 --bandwidth-gbs 9 --active-params-b 8", "as many as are active"),
    ],
)
def test_wrong_usage_is_one_clear_line(arguments, expected):
    endpoint = ["--model", "m", "--base-url", "http://127.0.0.1:1/v1"] * (
        "estimate" not in arguments
    )
    result = command_line.tokenpace(*arguments.split(), *endpoint)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert expected in result.stderr
