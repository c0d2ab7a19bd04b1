"""The main job: `serve` measures llama.cpp and uploads to MinIO, and Chromium reads the page."""

import json
import subprocess

import duckdb
import pytest

from tests.support.processes import TOKENPACE, running, tokenpace

pytestmark = pytest.mark.timed

CONFIG = """
[site]
title = "A real server"
[providers.local]
preset = "llama.cpp"
base_url = "{llama}"
api_key_env = "TEST_KEY"
ignore_eos = true
[targets.smol]
provider = "local"
model = "smol"
[workloads.standard]
input_tokens = 512
output_tokens = 48
requests = 3
[schedules.headline]
every = "5s"
[publish]
to = "s3://{bucket.name}/perf"
endpoint_url = "{bucket.endpoint}"
"""


def test_the_uploaded_page_shows_what_the_history_holds(project, llama, bucket, browser):
    project.file.write_text(CONFIG.format(llama=llama, bucket=bucket))
    page = browser.new_page()
    with running(
        [*TOKENPACE, "serve", "--config", project.file], stderr=subprocess.PIPE
    ) as service:
        published = 0
        while published < 2:
            event = json.loads(service.stderr.readline())
            assert event["level"] != "error", event
            published += event["event"] == "site published"
        service.terminate()
        assert service.wait(20) == 0

    failed = []
    page.on("response", lambda response: response.ok or failed.append(response.url))
    page.goto(f"{bucket.url}/perf/index.html")
    last = page.locator("time").first.get_attribute("datetime")
    assert tokenpace("export", "--config", project.file).returncode == 0
    with duckdb.connect(project.data / "history.duckdb", read_only=True) as history:
        n, *medians = history.execute(
            """SELECT count(*), median(server_output_tps), median(server_ttft_ms),
                median(server_e2e_ms) / 1000, median(output_tps)
            FROM samples WHERE NOT warmup AND date_trunc('second', run_started) <= ?""",
            [last],
        ).fetchone()

    card = page.locator('[data-target="smol"]')
    shown = [float(text.replace(",", "")) for text in card.locator("data").all_inner_texts()]
    assert shown == pytest.approx(medians[:3], rel=0.005)
    assert medians[3] == pytest.approx(medians[0], rel=0.05)
    assert n == 6
    card.get_by_text("Details").click()
    for words in ("Server-side median", "512 tokens in, 48 out", "6 of 6 samples", "2 runs"):
        assert words in card.inner_text()
    assert "simulated" not in page.inner_text("body").lower()
    card.get_by_role("link").first.click()
    assert page.locator(".range .lead .line").first.get_attribute("d").count(" ") == 3
    assert failed == []
