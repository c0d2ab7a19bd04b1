import json
from datetime import timedelta

import pytest

from tests.support.command_line import tokenpace
from tests.support.history import NOW, TO_FOLDER
from tokenpace.history.exclusions import Exclusion
from tokenpace.publish.review import Approval
from tokenpace.scheduler.background_tasks import build_and_publish

MANUAL = f'{TO_FOLDER}approval = "manual"\n'
HOUR = timedelta(hours=1)


def publish(project, *flags):
    return tokenpace("publish", "--config", project.file, *flags)


def public(project):
    own = ("data/published.json", ".tokenpace.lock")
    return {p: content for p, content in project.files(project.public).items() if p not in own}


def test_only_the_reviewed_bytes_are_published(project):
    project.configure("", MANUAL)
    project.add(at=NOW - HOUR, ok=1)
    build_and_publish(project.config)
    refused = publish(project)
    assert (refused.returncode, "--dry-run" in refused.stderr) == (2, True)
    assert "a, output_tps: not shown -> 713.0 (server)" in publish(project, "--dry-run").stdout
    assert not project.public.exists()
    reviewed = project.files(project.data / "review")

    project.add(tps=555)
    build_and_publish(project.config)
    assert "555" in project.page()
    assert publish(project).returncode == 0
    assert public(project) == reviewed
    build_and_publish(project.config)
    assert "Uploaded 0 files" in publish(project).stdout
    assert public(project) == reviewed
    assert len(Approval.load_all(project.data)) == 1

    changes = json.loads(publish(project, "--dry-run", "--json").stdout)["changes"]
    assert [(c["metric"], c["old"]["p50"], c["new"]["p50"]) for c in changes] == [
        ("output_tps", 713, 555),
        ("e2e_ms", 1789.122, 2188),
    ]
    assert "713.0 (server) -> 555.0 (server), -22.2%" in publish(project).stdout
    assert len(list(project.public.glob("snapshots/*Z"))) == 2
    assert tokenpace("verify", project.public).returncode == 0


def published_since(project, run):
    project.configure("", TO_FOLDER)
    project.add(at=NOW + HOUR)
    project.publish(NOW + HOUR)
    project.configure("", MANUAL)


@pytest.mark.parametrize(
    ("happening", "words"),
    [
        (lambda p, run: (p.data / "review/index.html").write_text("x"), "changed after the review"),
        (lambda p, run: p.configure("", MANUAL, a="private = true"), "private now"),
        (lambda p, run: p.configure("", MANUAL.replace("public", "prod")), "was reviewed for"),
        (lambda p, run: Exclusion(time=NOW, reason="r", runs=[run]).save(p.data), "A correction"),
        (published_since, "A newer site"),
    ],
)
def test_a_review_that_no_longer_holds_is_refused(project, happening, words):
    project.configure("", MANUAL)
    run = project.add()
    publish(project, "--dry-run")
    happening(project, run.id)
    before = public(project)
    result = publish(project)
    assert (result.returncode, public(project)) == (1, before)
    assert words in result.stderr
