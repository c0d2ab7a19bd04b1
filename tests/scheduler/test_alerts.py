import asyncio
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import pytest
from structlog.testing import capture_logs

from tests.support.command_line import tokenpace
from tests.support.history import NOW
from tests.support.servers import serving
from tokenpace.files import write_whole
from tokenpace.history.state import save_state
from tokenpace.scheduler.alerts import AlertSender
from tokenpace.scheduler.background_tasks import run_task
from tokenpace.scheduler.budget import Refusal
from tokenpace.scheduler.drift_alerts import note_drift
from tokenpace.scheduler.status import status_of


@pytest.fixture
def hook(project):
    with serving(lambda request: request.reply(request.server.status)) as server:
        server.status = 200
        server.table = f'[alerts]\nwebhook_url = "{server.origin}/T0KEN"\n'
        project.configure(rest=server.table)

        def news(now=NOW):
            """What a service that has just restarted sends."""
            before, config = len(server.seen), project.config
            asyncio.run(AlertSender().send_news(config, status_of(config, now)))
            return [request.body for request in server.seen[before:]]

        server.news = news
        yield server


def events(bodies):
    return [body["event"] for body in bodies]


def test_repeated_failure_and_recovery_are_said_once_each(project, hook):
    told = []
    for hour, good in enumerate([0, 0, 1, 0, 0, 0, 0, 1, 1]):
        project.add(at=NOW + timedelta(hours=hour), ok=good, errors=["auth"])
        told.append(events(hook.news()))
    assert told == [[]] * 5 + [["failure"], [], ["recovery"], []]
    body = hook.seen[0].body
    assert "a (standard) failed 3 run(s) in a row: auth, fault: account." in body["text"]
    assert (body["target"], hook.seen[0].headers["content-type"]) == ("a", "application/json")


def test_news_that_the_webhook_refused_is_sent_again_and_its_url_is_never_logged(project, hook):
    project.add_runs(count=3, ok=0, errors=["timeout"])
    hook.status = 500
    with capture_logs() as logs:
        assert events(hook.news()) == ["failure"]
    assert (logs[0]["reason"], "T0KEN" in str(logs)) == ("HTTP 500", False)
    hook.status = 200
    assert (events(hook.news()), hook.news()) == (["failure"], [])


def test_failed_publishing_and_its_recovery(project, hook):
    project.configure('title = "<!channel> & co"', hook.table + '[publish]\nto = "public"')
    project.add()
    project.public.write_text("a file in the way")
    assert not any(run_task(project.config, "publish") for _ in range(2))
    (body,) = hook.news()
    assert body["text"].startswith("&lt;!channel&gt; &amp; co: Publishing failed: ")
    project.public.unlink()
    assert hook.news() == []
    assert run_task(project.config, "publish")
    assert (events(hook.news()), hook.news()) == (["recovery"], [])


def test_a_file_that_was_set_aside_is_said_once(project, hook):
    write_whole(aside := project.data / "set-aside" / "file", b"rot")
    assert (events(hook.news()), hook.news()) == (["warning"], [])
    aside.unlink()
    assert events(hook.news()) == ["recovery"]


def test_run_says_that_it_cannot_store(project, hook):
    with patch("tokenpace.history.safe_store.write_whole", side_effect=OSError("No space left")):
        assert tokenpace("run", "--config", project.file).returncode == 1
    assert "Runs cannot be stored" in hook.seen[0].body["text"]


def test_the_budget_is_said_once_a_period(project, hook):
    for month, expected in ((6, ["budget"]), (6, []), (7, ["budget"])):
        save_state(project.data, "budget", Refusal(period=f"2026-0{month}", reason="spent"))
        assert events(hook.news(NOW.replace(month=month))) == expected


def test_a_shift_is_said_once_and_only_when_it_is_confirmed(project, hook):
    project.configure(rest=hook.table, a="private = true")
    shift = datetime(2026, 5, 20, tzinfo=UTC)
    for day in range(-40, 30):
        slower = 1.2 if day >= 0 else 1
        at = shift + timedelta(days=day, hours=9)
        project.add(at=at, ok=2, tps=713 / slower + day % 3, ttft=388 * slower + day % 3)
    told = {}
    for day in (10, 16, 17, 29):
        note_drift(project.config, shift + timedelta(days=day))
        told[day] = [body["text"] for body in hook.news()]
    assert [len(texts) for texts in told.values()] == [0, 1, 0, 0]
    assert (
        "a (standard), around 2026-05-20: Output speed (server-side) shifted by −16" in told[16][0]
    )


def test_a_quarterly_schedule_says_its_verdict_after_its_eight_runs(project, hook):
    project.configure(rest=hook.table + '[schedules.s]\nevery = "quarterly"')
    ends = [datetime(2026, month, 4, 15, tzinfo=UTC) for month in (1, 4)]
    for end, tps in zip(ends, (713, 500), strict=True):
        project.add_runs(hours=9, end=end, tps=tps, spread=0.002, ok=2)
    told = []
    for now in (ends[1] - timedelta(hours=1), ends[1], NOW):
        note_drift(project.config, now)
        told.append([body["text"] for body in hook.news()])
    assert [len(texts) for texts in told] == [0, 1, 0]
    assert "in 2026-Q2: Output speed (server-side) is worse: −29.9% against 2026-Q1." in told[1][0]


def test_runs_by_hand_do_not_bring_a_quarters_verdict_forward(project, hook):
    project.configure(rest=hook.table + '[schedules.s]\nevery = "quarterly"')
    ends = [datetime(2026, month, 4, 15, tzinfo=UTC) for month in (1, 4)]
    for end, tps in zip(ends, (713, 500), strict=True):
        project.add_runs(hours=9, end=end, tps=tps, spread=0.002, ok=2)
    project.add(at=ends[1] - timedelta(hours=8), tps=500, ok=2)
    told = []
    for now in (ends[1] - timedelta(hours=1), ends[1]):
        note_drift(project.config, now)
        told.append(len(hook.news()))
    assert told == [0, 1]
