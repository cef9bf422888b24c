"""What can be said of the deployment's files without running them."""

import json
import re
import shutil
import subprocess
from pathlib import Path
from typing import get_args

import yaml

from deploy.grafana.generate import FOLDER, generate
from monitor.messages import AlertKind
from tests.deploy.stack import SERVICES
from tests.needs import need, program
from tools.broker import SETTINGS

ROOT = Path(__file__).parents[2]


def test_compose_accepts_the_file_and_it_keeps_to_loopback():
    command = (
        ["docker-compose"] if shutil.which("docker-compose") else [program("docker"), "compose"]
    )
    found = subprocess.run([*command, "version"], capture_output=True)
    need(found.returncode == 0, "Docker Compose is not installed")
    done = subprocess.run([*command, "config", "--format=json"], cwd=ROOT, capture_output=True)
    assert done.returncode == 0, done.stderr
    for name, service in json.loads(done.stdout)["services"].items():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ())), name
        assert "build" in service or re.search(r":v?\d+\.\d+\.\d+$", service["image"]), name
        assert "healthcheck" in service or name == "replay", name
        binds = [each for each in service.get("volumes", ()) if each["type"] == "bind"]
        assert all(Path(each["source"]).exists() and each["read_only"] for each in binds), name


def test_kafka_has_the_size_limit_that_the_tests_broker_runs_with():
    for name in ("log.retention.bytes", "log.segment.bytes"):
        variable = "KAFKA_" + name.upper().replace(".", "_")
        assert SERVICES["kafka"]["environment"][variable] == SETTINGS[name]


def test_the_image_is_not_root_and_has_what_it_installs_from():
    dockerfile, kept = (ROOT / "Dockerfile").read_text(), (ROOT / ".dockerignore").read_text()
    assert re.search(r"^USER [1-9]\d*$", dockerfile, re.MULTILINE) and "[train]" not in dockerfile
    for name in re.findall(r"^!(.*)", kept, re.MULTILINE):
        assert (ROOT / name).exists(), name


def test_promtool_passes_the_configuration_and_the_rules():
    folder, promtool = ROOT / "deploy" / "prometheus", program("promtool")
    subprocess.run([promtool, "check", "config", folder / "prometheus.yml"], check=True)
    subprocess.run([promtool, "test", "rules", folder / "rules_test.yml"], check=True)


def test_every_kind_of_alert_has_a_rule():
    rules = (ROOT / "deploy" / "prometheus" / "rules.yml").read_text()
    assert set(re.findall(r'alert_standing{kind="(.*?)"', rules)) == set(get_args(AlertKind))


def test_the_dashboards_have_the_schema_of_the_pinned_grafana():
    saved_as = {"grafana/grafana:12.1.1": 41}[SERVICES["grafana"]["image"]]
    assert {json.loads(text)["schemaVersion"] for text in generate().values()} == {saved_as}


def test_the_dashboards_are_what_the_generator_writes():
    assert {path.name: path.read_text() for path in FOLDER.iterdir()} == generate()


def test_the_dashboards_serve_any_bundle_from_the_provisioned_source(plant):
    text = "".join(generate().values())
    assert not set(re.findall(r"\w+", text)) & {*plant.tags, *plant.labels[1:]}
    provisioned = FOLDER.parent / "provisioning" / "datasources" / "prometheus.yml"
    (source,) = yaml.safe_load(provisioned.read_text())["datasources"]
    assert set(re.findall(r'"uid": "(?!corewatch)(.*?)"', text)) == {source["uid"]}
