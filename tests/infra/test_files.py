"""What the deployment files must agree on with tokenpace, and no tool of their own can see."""

import re
import tomllib
from pathlib import Path

import pytest
import yaml

from tests.support.command_line import tokenpace
from tokenpace.config.load import load_config

ROOT = Path(__file__).parents[2]
INFRA = ROOT / "infra"


def config_of(role):
    return load_config(INFRA / "kubernetes" / role / "tokenpace.toml")


def pod_of(role):
    documents = yaml.safe_load_all((INFRA / "kubernetes" / role / f"{role}.yaml").read_text())
    spec = next(one["spec"] for one in documents if one["kind"] in ("Deployment", "CronJob"))
    return (spec["jobTemplate"]["spec"] if "jobTemplate" in spec else spec)["template"]["spec"]


def mount_of(pod, kind):
    name = next(volume["name"] for volume in pod["volumes"] if kind in volume)
    return next(m["mountPath"] for m in pod["containers"][0]["volumeMounts"] if m["name"] == name)


@pytest.mark.parametrize("role", ["publisher", "probe"])
def test_the_history_is_on_the_disk_that_lasts(role):
    state = re.search(r"StateDirectory=(.*)", (INFRA / "systemd/tokenpace.service").read_text())[1]
    volume = re.search(r"VOLUME (.*)", (INFRA / "Dockerfile").read_text())[1]
    for folder in (f"/var/lib/{state}", volume, mount_of(pod_of(role), "persistentVolumeClaim")):
        assert config_of(role).data_dir.is_relative_to(folder)


@pytest.mark.parametrize("role", ["publisher", "probe"])
def test_a_pod_finds_its_command_and_config(role):
    pod = pod_of(role)
    assert tokenpace(*pod["containers"][0]["args"], "--help").returncode == 0
    workdir = re.findall(r"WORKDIR (.*)", (INFRA / "Dockerfile").read_text())[-1]
    assert mount_of(pod, "configMap") == workdir


def test_the_kubelet_reaches_the_listener():
    (port,) = pod_of("publisher")["containers"][0]["ports"]
    assert config_of("publisher").service.listen == ("0.0.0.0", port["containerPort"])


def test_the_configs_name_the_places_that_terraform_prints():
    outputs = (INFRA / "terraform/outputs.tf").read_text()
    outputs = re.sub(r"\$\{local\.buckets\.(\w+)\}", r"acme-perf-\1", outputs)
    places, publisher = dict(re.findall(r'(\w+) += "(s3://.*)"', outputs)), config_of("publisher")
    assert places == {name: getattr(publisher, name).to for name in ("publish", "backup", "inbox")}
    assert config_of("probe").probe.to == places["inbox"]


def test_the_image_gets_all_that_the_wheel_needs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel, about = project["tool"]["hatch"]["build"]["targets"]["wheel"], project["project"]
    paths = [*wheel["packages"], *wheel["force-include"], about["readme"], *about["license-files"]]
    needed = {path.partition("/")[0] for path in paths} | {"pyproject.toml", "requirements.lock"}
    copies = re.findall(r"^COPY (?!--from)(.*) \S+$", (INFRA / "Dockerfile").read_text(), re.M)
    assert set(" ".join(copies).split()) == needed
    assert set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M)) == needed


def test_the_page_names_files_that_exist():
    paths = re.findall(r"infra/[\w/.-]*\w", (ROOT / "docs/deployment.md").read_text())
    missing = {path for path in paths if not (ROOT / path).exists()}
    assert missing <= {"infra/terraform/terraform.tfvars"}  # the reader writes it
