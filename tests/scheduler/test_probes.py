import gzip
import json
from datetime import timedelta

import pytest

from tests.scheduler.test_backup import command, in_bucket
from tests.support.history import NOW, TO_FOLDER, Project, make_run
from tests.support.processes import tokenpace, wait_for
from tests.support.service import configure, service, stored
from tokenpace.history.run_files import encode_run
from tokenpace.scheduler.background_tasks import run_task


def test_probes_upload_and_the_publisher_shows_regions_apart(
    project, simulator, bucket, tmp_path_factory
):
    target = {"a": (simulator.url, "m", "")}
    for region in ("tokyo", "oslo"):
        probe = Project(tmp_path_factory.mktemp(region))
        configure(probe, in_bucket(bucket, "probe").replace(bucket.name, "absent"), **target)
        if region == "oslo":  # a run that could not be uploaded goes with the next
            assert tokenpace("run", "--vantage", region, "--config", probe.file).returncode == 1
        configure(probe, in_bucket(bucket, "probe"), **target)
        assert tokenpace("run", "--vantage", region, "--config", probe.file).returncode == 0
        assert not probe.site.exists()
        own = json.loads(command(probe, "status", "--vantage", region, "--json").stdout)
        assert (own["jobs"][0]["last_run"]["ok"], own["publish"]) == (2, None)

    configure(project, TO_FOLDER + in_bucket(bucket, "inbox", "from"), **target)
    with service(project) as (_, events):
        wait_for(lambda: events("site published"))
    entries = json.loads((project.public / "data/latest.json").read_text())["targets"]
    assert {entry["vantage"]: entry["runs"] for entry in entries} == {"oslo": 2, "tokyo": 1}
    assert "Contents" not in bucket.client.list_objects_v2(Bucket=bucket.name)
    assert set(json.loads(command(project, "status", "--json").stdout)["probes"]) == {
        "oslo",
        "tokyo",
    }


@pytest.fixture
def deliver(project):
    project.configure(rest='[inbox]\nfrom = "inbox"')

    def put(run, content=None, folder=None):
        path = project.folder / "inbox" / (folder or run.vantage) / f"{run.id}.json.gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content or encode_run(run))
        return path

    return put


def test_a_run_that_is_delivered_twice_counts_once(project, deliver):
    run = make_run(vantage="oslo")
    for _ in range(2):
        path = deliver(run)
        assert (run_task(project.config, "inbox"), path.exists()) == (True, False)
    assert stored(project) == [run]


def test_a_file_that_cannot_be_trusted_is_set_aside_and_stops_no_other(project, deliver):
    good, cut = make_run(vantage="oslo"), make_run(vantage="oslo")
    deliver(good)
    deliver(cut, encode_run(cut)[:-9])
    deliver(make_run(vantage="tokyo"), folder="oslo")
    deliver(make_run(vantage="oslo", at=NOW + timedelta(days=10**5)))
    assert run_task(project.config, "inbox")
    aside = [path.read_bytes() for path in project.data.glob("set-aside/*")]
    assert (stored(project), len(aside), encode_run(cut)[:-9] in aside) == ([good], 3, True)
    assert not list(project.folder.glob("inbox/*/*"))
    assert "3 damaged file(s)" in command(project, "status").stdout


def test_a_newer_probes_file_waits_for_an_upgrade(project, deliver):
    newer = deliver(make_run(vantage="oslo"), gzip.compress(b'{"format": 999}'))
    deliver(make_run(vantage="oslo"))
    assert (run_task(project.config, "inbox"), newer.exists(), len(stored(project))) == (
        False,
        True,
        1,
    )
    assert "Upgrade tokenpace" in " ".join(command(project, "status").stdout.split())


def test_a_probe_cannot_make_a_target_public(project, deliver):
    deliver(make_run("unreleased", vantage="oslo"))
    run_task(project.config, "inbox")
    assert not [path for path, content in project.build().items() if b"unreleased" in content]


def test_a_probe_that_measured_another_model_is_not_shown_as_the_target(project, deliver):
    run = make_run(vantage="oslo")
    deliver(run.model_copy(update={"setup": run.setup.model_copy(update={"model": "older"})}))
    run_task(project.config, "inbox")
    assert (stored(project), len(list(project.data.glob("set-aside/*")))) == ([], 1)


def test_a_probe_needs_a_name(project):
    project.configure(rest='[probe]\nto = "inbox"')
    assert "A probe needs a name" in command(project, "run").stderr
    assert "--vantage: an id is used in URLs" in command(project, "run", "--vantage", "A B").stderr
