"""The compose file's services as processes on loopback. Only addresses and paces differ."""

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

import yaml
from aiohttp import web

from tests.board.running import call, corewatch, process, threaded
from tests.needs import program
from tools.broker import free_port

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


class Stack(ExitStack):
    def __init__(self, folder, broker=None):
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
        settings["global"]["scrape_interval"] = "1s"
        settings["rule_files"] = [str(DEPLOY / "prometheus" / n) for n in settings["rule_files"]]
        (job,), (manager,) = settings["scrape_configs"], settings["alerting"]["alertmanagers"]
        (found,) = job.pop("dns_sd_configs")
        assert found["names"] == ["worker"]
        for section, port in ((job, str(found["port"])), (manager, "9093")):
            section["static_configs"] = [{"targets": [f"127.0.0.1:{self.ports[port]}"]}]
        limits = [each for each in SERVICES["prometheus"]["command"] if "retention" in each]
        options = [f"--storage.tsdb.path={self.folder}/data", *limits]
        self._daemon("prometheus", "9090", settings, options)

    def _daemon(self, name, port, settings, options):
        (path := self.folder / f"{name}.yml").write_text(yaml.safe_dump(settings))
        listen = f"--web.listen-address=127.0.0.1:{self.ports[port]}"
        self.start(name, [program(name), f"--config.file={path}", listen, *options])

    def query(self, expr):
        status, answer = call(self.url("9090", f"api/v1/query?{urlencode({'query': expr})}"))
        assert status == 200, (expr, answer)
        return answer["data"]["result"]


def queries(name, choices):
    """A dashboard's queries by panel and legend, with its variables filled in as by Grafana."""
    text = (DEPLOY / "grafana" / "dashboards" / f"{name}.json").read_text()
    choices = choices | {"__rate_interval": "1m", "__all": "$__all"}
    dashboard = json.loads(re.sub(r"\$(\w+)", lambda match: choices[match[1]], text))
    found = {
        (panel["type"], panel["title"], target["legendFormat"]): target["expr"]
        for panel in dashboard["panels"]
        for target in panel["targets"]
    }
    assert len(found) == sum(len(panel["targets"]) for panel in dashboard["panels"])
    for variable in dashboard["templating"].get("list", ()):
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        chosen = f"count by ({label}) ({{{label}={choices[variable['name']]!r}}})"
        found["variable", variable["name"], ""] = f"count by ({label}) ({series}) and {chosen}"
    return found
