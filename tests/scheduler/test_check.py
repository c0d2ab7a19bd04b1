import json

import pytest

from tests.scheduler.test_backup import in_bucket
from tests.support.command_line import tokenpace
from tests.support.history import TO_FOLDER
from tests.support.processes import free_port
from tests.support.servers import serving
from tests.support.service import configure


def check(project, *flags):
    result = tokenpace("check", "--json", "--config", project.file, *flags)
    document = json.loads(result.stdout)
    found = {one["subject"]: f"{one['outcome']}: {one['text']}" for one in document["checks"]}
    return result.returncode, found, document["forecast"]


def test_each_problem_is_named_in_one_pass(project, simulator, bucket):
    def one_model(request):
        if request.command == "GET":
            return request.reply(200, {"data": [{"id": "llama-70b"}]})
        return request.stream(300) if request.body["model"] == "llama-70b" else request.reply(404)

    with serving(one_model) as server:
        rest = in_bucket(bucket, "publish") + in_bucket(bucket).replace("/x", "/y")
        rest += f'[service]\ncontrol_url = "http://127.0.0.1:{free_port()}"'
        configure(
            project,
            rest,
            good=(simulator.url, "m", ""),
            untimed=(server.url, "llama-70b", ""),
            typo=(server.url, "lama-70b", ""),
            refused=(simulator.url, "bad-key", ""),
            keyless=(simulator.url, "m", 'api_key_env = "NOT_SET"'),
        )
        status, found, _ = check(project)
    expected = {
        "good": "work (simulated). Server timings: sambanova form.",
        "untimed": "work. No server timings.",
        "typo": "Did you mean 'llama-70b'?",
        "refused": "failed: auth",
        "keyless": "failed: The environment variable NOT_SET",
        "publish": "ok: ",
        "backup": "failed: Anyone can read",
        "control URL": "failed: The URL does not answer",
    }
    assert {name: text for name, text in expected.items() if text not in found[name]} == {}
    assert (status, (project.data / "runs").exists()) == (1, False)
    assert "Contents" not in bucket.client.list_objects_v2(Bucket=bucket.name)


def test_the_forecast_counts_warm_ups_and_warns_of_the_budget(project):
    price = "price = { input = 1, output = 10, date = 2026-01-01 }"
    project.configure(
        rest='[schedules.s]\ncron = "0 */3 * * *"\n[budget]\nmonthly_cost = 50', a=price
    )
    status, found, forecast = check(project, "--offline")
    assert (status, forecast["tokens"]) == (0, pytest.approx(243.5 * 11 * 11_000, rel=0.001))
    assert forecast["cost"] == pytest.approx(243.5 * 11 * 0.02, rel=0.001)
    assert found["budget"].startswith("warning: The schedules need 53.5")
    text = " ".join(tokenpace("check", "--offline", "--config", project.file).stdout.split())
    assert "a standard 243.5 29,463,500 53.57 USD" in text


def test_a_sweep_is_forecast_to_its_top_and_a_timed_run_not_at_all(project):
    tables = "[workloads.s]\nsweep = { levels = [1, 10] }\n[workloads.t]\nduration = 60\n"
    project.configure(rest=tables + '[schedules.s]\nevery = "quarterly"\nworkloads = ["s", "t"]')
    forecast = check(project, "--offline")[2]
    assert [job["tokens"] for job in forecast["jobs"]] == [round(8 / 3 * 69 * 11_000), None]
    assert (forecast["tokens"], forecast["cost"]) == (None, None)


@pytest.mark.parametrize(("window", "warned"), [("72h", True), ("24h", False)])
def test_schedules_that_would_outgrow_a_snapshot_are_named(project, window, warned):
    tables = '[workloads.w]\nrequests = 20_000\n[schedules.s]\nevery = "3h"\nworkloads = ["w"]\n'
    project.configure(f'window = "{window}"', tables + TO_FOLDER)
    assert ("480,024 requests" in check(project, "--offline")[1].get("snapshots", "")) == warned


def test_the_webhook_is_tried_only_when_asked(project):
    with serving(lambda request: request.reply(200)) as hook:
        project.file.write_text(f'[alerts]\nwebhook_url = "{hook.origin}"')
        assert (check(project)[0], hook.seen) == (0, [])
        assert check(project, "--alert")[1]["webhook"].startswith("ok")
    assert hook.seen[0].body["event"] == "test"


def test_the_trial_leaves_room_for_thinking_and_a_workload_without_room_fails(project):
    thinking = 'api = "anthropic"\nbody = { thinking = { budget_tokens = 1024 } }'
    with serving(lambda request: request.reply(500)) as server:
        configure(project, a=(server.url, "m", thinking))
        found = check(project)[1]
    assert server.seen[0].body["max_tokens"] == 1124
    assert found["a (standard)"].startswith("failed: The output cap of 40 tokens must be above")
