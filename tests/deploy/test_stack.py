"""The compose file's commands, with real Kafka, Prometheus and Alertmanager, on loopback.

Only the addresses differ from the files in the repository.
"""

import json
import re
import shlex
import shutil
import subprocess
import sys
import uuid
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlencode

import pytest
import yaml
from aiohttp import web

from tests.board.running import call, corewatch, printed_address, process, threaded, wait_for
from tests.needs import program
from tools.broker import free_port

pytestmark = pytest.mark.long

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
CHOICES = {"$unit": "drill-LOCA-70", "$tag": "P", "$horizon": "60", "$instrument": "TRB"}


class Stack(ExitStack):
    def __init__(self, folder, broker):
        super().__init__()
        self.folder, self.delivered = folder, []
        self.ports = {port: str(free_port()) for port in ("8000", "8080", "9090", "9093")}
        self.places = {"kafka:19092": broker, "0.0.0.0": "127.0.0.1", "${COREWATCH_TOKEN:-}": ""}
        self.prefix = f"test-{uuid.uuid4().hex[:8]}"

    def local(self, text):
        return self.places.get(text, re.sub(r"\b80[08]0\b", lambda m: self.ports[m[0]], text))

    def url(self, port, path):
        return f"http://127.0.0.1:{self.ports[port]}/{path}"

    def start(self, name, command, **variables):
        return self.enter_context(process(self.folder / f"{name}.log", command, **variables))

    def service(self, name, *more):
        command, settings = SERVICES[name]["command"], SERVICES[name]["environment"]
        words = shlex.split(command) if isinstance(command, str) else command
        variables = {key: self.local(value) for key, value in settings.items()}
        command = corewatch(*map(self.local, words), *more)
        return self.start(name, command, COREWATCH_TOPIC_PREFIX=self.prefix, **variables)

    def healthy(self, name):
        _, _, *check = SERVICES[name]["healthcheck"]["test"]
        command = [sys.executable, *map(self.local, check)]
        return subprocess.run(command, capture_output=True).returncode == 0

    def alertmanager(self):
        async def receive(request):
            self.delivered += (await request.json())["alerts"]
            return web.Response()

        app = web.Application()
        app.router.add_post("/", receive)
        settings = yaml.safe_load((DEPLOY / "alertmanager" / "alertmanager.yml").read_text())
        settings["receivers"][0]["webhook_configs"] = [{"url": self.enter_context(threaded(app))}]
        name = "alertmanager" if shutil.which("alertmanager") else "prometheus-alertmanager"
        options = [f"--storage.path={self.folder}", "--cluster.listen-address="]
        self._daemon(name, "9093", settings, options)

    def prometheus(self):
        settings = yaml.safe_load((DEPLOY / "prometheus" / "prometheus.yml").read_text())
        settings["rule_files"] = [str(DEPLOY / "prometheus" / n) for n in settings["rule_files"]]
        (job,), (manager,) = settings["scrape_configs"], settings["alerting"]["alertmanagers"]
        (found,) = job.pop("dns_sd_configs")
        assert found["names"] == ["worker"]
        for section, port in ((job, str(found["port"])), (manager, "9093")):
            section["static_configs"] = [{"targets": [f"127.0.0.1:{self.ports[port]}"]}]
        self._daemon("prometheus", "9090", settings, [f"--storage.tsdb.path={self.folder}/data"])

    def _daemon(self, name, port, settings, options):
        (path := self.folder / f"{name}.yml").write_text(yaml.safe_dump(settings))
        listen = f"--web.listen-address=127.0.0.1:{self.ports[port]}"
        self.start(name, [program(name), f"--config.file={path}", listen, *options])

    def query(self, expr):
        status, answer = call(self.url("9090", f"api/v1/query?{urlencode({'query': expr})}"))
        assert status == 200, (expr, answer)
        return answer["data"]["result"]


@pytest.fixture(scope="module")
def stack(broker, tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("stack"), broker) as stack:
        stack.alertmanager()
        stack.prometheus()
        stack.service("worker")
        stack.board = stack.service("board")
        wait_for(lambda: stack.healthy("worker") and stack.healthy("board"), "the health checks")
        stack.service("replay", "--fault=drop:CNH2@0")  # so that the fault panels have data
        wait_for(lambda: loca_alerts(stack), "a LOCA alert at the webhook")
        yield stack


def loca_alerts(stack):
    return [each for each in stack.delivered if each["labels"].get("subject") == "LOCA"]


def test_alertmanager_delivers_the_loss_of_coolant(stack):
    alert = loca_alerts(stack)[0]
    assert (alert["status"], alert["labels"]["priority"]) == ("firing", "high")
    assert alert["annotations"]["summary"] == "drill-LOCA-70: scenario LOCA"


def test_the_board_shows_the_replay(stack):
    address = printed_address(stack.board, stack.folder / "board.log")
    units = call(address + "api/v1/fleet")[1]["units"]
    assert {each["unit"] for each in units} == {"drill-LOCA-70", "drill-SGATR-70", "drill-normal"}


def test_promtool_passes_the_metrics(stack):
    text = call(stack.url("8000", "metrics"))[1]
    subprocess.run([program("promtool"), "check", "metrics"], input=text, text=True, check=True)


@pytest.mark.parametrize("name", ["fleet", "unit", "service"])
def test_every_query_of_a_dashboard_returns_data(stack, name):
    text = (DEPLOY / "grafana" / "dashboards" / f"{name}.json").read_text()
    for variable, value in (CHOICES | {"$__rate_interval": "1m"}).items():
        text = text.replace(variable, value)
    dashboard = json.loads(text)
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    for variable in dashboard["templating"].get("list", ()):
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        chosen = CHOICES["$" + variable["name"]]
        queries.append(
            f"count by ({label}) ({series}) and count by ({label}) ({{{label}={chosen!r}}})"
        )
    assert len(queries) > 10
    for expr in queries:
        wait_for(lambda expr=expr: stack.query(f"last_over_time(({expr})[5m:1s])"), expr)


def test_the_rules_read_only_metrics_that_exist(stack):
    names = set(re.findall(r"corewatch_\w+", (DEPLOY / "prometheus" / "rules.yml").read_text()))
    assert len(names) > 5 and [name for name in names if not stack.query(name)] == []
