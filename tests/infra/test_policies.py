"""The policies that Terraform attaches, as session policies on MinIO."""

from pathlib import Path
from string import Template
from types import SimpleNamespace
from uuid import uuid4

import boto3
import pytest
from botocore.exceptions import ClientError

from tests.support.command_line import tokenpace
from tests.support.history import Project
from tokenpace.history.run_files import RunFiles

INFRA = Path(__file__).parents[2] / "infra"
SMALL = "[workloads.standard]\ninput_tokens = 100\noutput_tokens = 20\nrequests = 1\nwarmup = 0\n"


@pytest.fixture
def store(minio, _aws_models_read_once):
    root, sts = (boto3.Session().client(name, endpoint_url=minio) for name in ("s3", "sts"))
    buckets = {name: f"{name}-{uuid4().hex}" for name in ("site", "private")}
    for name in buckets.values():
        root.create_bucket(Bucket=name)

    def act_as(role, monkeypatch):
        template = Template((INFRA / f"terraform/policies/{role}.json").read_text())
        keys = sts.assume_role(
            RoleArn=f"arn:aws:iam::123456789012:role/{role}",
            RoleSessionName=role,
            Policy=template.substitute(buckets, vantage="tokyo"),
        )["Credentials"]
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", keys["AccessKeyId"])
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", keys["SecretAccessKey"])
        monkeypatch.setenv("AWS_SESSION_TOKEN", keys["SessionToken"])

    def keys(bucket):
        listed = root.list_objects_v2(Bucket=buckets[bucket])
        return [found["Key"] for found in listed.get("Contents", [])]

    return SimpleNamespace(url=minio, buckets=buckets, act_as=act_as, keys=keys)


def machine(folder, role, store, simulator):
    """The example config, with the addresses of this test."""
    folder.mkdir()
    project, text = Project(folder), (INFRA / f"kubernetes/{role}/tokenpace.toml").read_text()
    for old, new in {
        "/var/lib/tokenpace/": "",
        "https://api.acme.example/v1": simulator.url,
        "ACME_API_KEY": "TEST_KEY",
        'region = "eu-central-1"': f'endpoint_url = "{store.url}"',
        **{f"acme-perf-{key}": name for key, name in store.buckets.items()},
    }.items():
        text = text.replace(old, new)
    project.file.write_text(text + SMALL)
    return project


def succeed(project, *arguments):
    """In this process, since no timing matters here."""
    result = tokenpace(*arguments, "--config", project.file)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_roles_allow_all_that_the_commands_do(store, simulator, tmp_path, monkeypatch):
    store.act_as("probe", monkeypatch)
    probe = machine(tmp_path / "probe", "probe", store, simulator)
    succeed(probe, "run", "--vantage", "tokyo")
    assert [key.rpartition("/")[0] for key in store.keys("private")] == ["inbox/tokyo"]

    store.act_as("publisher", monkeypatch)
    publisher = machine(tmp_path / "publisher", "publisher", store, simulator)
    for command in ("check", "run", "backup"):
        succeed(publisher, command)
    assert "site/index.html" in store.keys("site")
    assert "site/data/publish.lock" not in store.keys("site")
    assert {key.partition("/")[0] for key in store.keys("private")} == {"backup"}

    successor = machine(tmp_path / "successor", "publisher", store, simulator)
    succeed(successor, "restore")
    assert len(list(RunFiles(successor.data).listing())) == 2


REFUSED = {
    "probe": [
        ("put_object", "private", "inbox/virginia/a.json.gz"),
        ("put_object", "private", "inbox/tokyo-2/a.json.gz"),
        ("put_object", "private", "inbox/tokyo/a.html"),
        ("put_object", "private", "backup/runs/a.json.gz"),
        ("put_object", "site", "site/index.html"),
        ("get_object", "private", "inbox/tokyo/a.json.gz"),
        ("delete_object", "private", "inbox/tokyo/a.json.gz"),
        ("list_objects_v2", "private", "inbox/tokyo/"),
    ],
    "publisher": [
        ("delete_object", "private", "backup/runs/a.json.gz"),
        ("delete_object", "private", "backup/tokenpace-backup.json"),
        ("put_object", "private", "inbox/tokyo/a.json.gz"),
        ("put_object", "site", "index.html"),
        ("list_objects_v2", "private", ""),
    ],
}


@pytest.mark.parametrize("role", REFUSED)
def test_the_roles_allow_no_more(store, role, monkeypatch):
    store.act_as(role, monkeypatch)
    client = boto3.Session().client("s3", endpoint_url=store.url)
    for action, bucket, path in REFUSED[role]:
        where = {"Prefix" if action.startswith("list") else "Key": path}
        with pytest.raises(ClientError, match="AccessDenied"):
            getattr(client, action)(Bucket=store.buckets[bucket], **where)
