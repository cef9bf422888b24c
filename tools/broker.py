"""Run one real Apache Kafka broker on loopback: python -m tools.broker [--port N] [--data FOLDER].

It needs Java 17 and, once, Maven, which fetches the jars that pom.xml names.
"""

import argparse
import hashlib
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

POM = Path(__file__).with_name("pom.xml")
CACHE = POM.parent.parent / ".kafka"
CLUSTER_ID = "Y29yZXdhdGNoLWxvY2FsIQ"
START_TIMEOUT_S = 180
JAVA = ["java", "-Xms64m", "-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
JAVA += ["-Xss512k", "-XX:-UsePerfData", "-Djava.net.preferIPv4Stack=true", "-Dlog4j2.level=WARN"]
SETTINGS = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "auto.create.topics.enable": "false",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "log.cleaner.dedupe.buffer.size": 8 << 20,
    "log.index.size.max.bytes": 1 << 20,
    "log.retention.bytes": 1 << 30,
    "log.segment.bytes": 128 << 20,
    "num.network.threads": 2,
    "num.io.threads": 2,
}
REPLICATED: dict[str, object] = {
    "default.replication.factor": 3,
    "min.insync.replicas": 2,
    "offsets.topic.replication.factor": 3,
    "offsets.topic.num.partitions": 3,
    "transaction.state.log.replication.factor": 3,
    "transaction.state.log.min.isr": 2,
    "transaction.state.log.num.partitions": 3,
}


def _run(*command: str) -> None:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise OSError(f"{command[0]} failed:\n{done.stdout}{done.stderr}")


def _certify(certificate: Path, key: Path) -> None:
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes"]
    identity = ["-subj", f"/CN={key.stem}", "-addext", "subjectAltName=IP:127.0.0.1"]
    _run(*request, *identity, "-out", str(certificate), "-keyout", str(key))


def jars() -> Path:
    folder = CACHE / f"jars-{hashlib.sha256(POM.read_bytes()).hexdigest()[:8]}"
    if not folder.is_dir():
        CACHE.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            fetched = Path(scratch, "jars")
            goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
            _run("mvn", "-q", "-B", "-f", str(POM), goal, f"-DoutputDirectory={fetched}")
            with suppress(OSError):  # another process got there first
                fetched.rename(folder)
    return folder


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Broker:
    """A broker that keeps its data in `folder`, and can be stopped and started again.

    Given `users` (name: password), it also listens with TLS and the self-signed `certificate`:
    for SASL at `secure_address`, and at `mutual_address` for clients that present
    `client_certificate` with `client_key`. That needs OpenSSL's command. They may do anything.
    An unsigned OAUTHBEARER token logs in whomever it names, with the rights that ACLs give.
    """

    def __init__(
        self,
        folder: Path,
        port: int = 0,
        users: dict[str, str] | None = None,
        settings: dict[str, object] | None = None,
    ) -> None:
        self.folder, self.users, self.settings = folder.resolve(), users or {}, settings or {}
        self.controller_address = f"127.0.0.1:{free_port()}"
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.secure_address = f"127.0.0.1:{free_port()}"
        self.mutual_address = f"127.0.0.1:{free_port()}"
        self.certificate = self.folder / "certificate.pem"
        self.client_certificate = self.folder / "client.pem"
        self.client_key = self.folder / "client.key"
        self.log = self.folder / "broker.log"
        self._properties = self.folder / "server.properties"
        self._java = [*JAVA, "-cp", str(jars() / "*")]

    def __enter__(self) -> Self:
        self.folder.mkdir(parents=True, exist_ok=True)
        settings = SETTINGS | self._listeners() | (self._security() if self.users else {})
        settings |= self.settings
        self._properties.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        command = ["format", "--ignore-formatted", "-t", CLUSTER_ID, "-c", str(self._properties)]
        for name, password in self.users.items():
            command += ["--add-scram", f"SCRAM-SHA-512=[name={name},password={password}]"]
        _run(*self._java, "kafka.tools.StorageTool", *command)
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        socket.create_server(("127.0.0.1", self.port)).close()  # or another's answer would pass
        with self.log.open("a") as log:
            command = [*self._java, "kafka.Kafka", str(self._properties)]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        deadline = time.monotonic() + START_TIMEOUT_S
        while not self._answers():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.process.kill()
                raise OSError(f"the broker did not start:\n{self.log.read_text()[-2000:]}")
            time.sleep(0.2)

    def stop(self) -> None:
        self.process.send_signal(signal.SIGCONT)
        self.process.terminate()
        try:
            self.process.wait(30)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def _answers(self) -> bool:
        api_versions = bytes.fromhex("0000000a 0012 0000 00000001 0000")
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), 1) as link:
            link.sendall(api_versions)
            return bool(link.recv(4))
        return False

    def _listeners(self) -> dict[str, str]:
        controller, clients = self.controller_address, f"PLAINTEXT://{self.address}"
        if self.users:
            clients += f",SASL_SSL://{self.secure_address},SSL://{self.mutual_address}"
        return {
            "listeners": f"{clients},CONTROLLER://{controller}",
            "advertised.listeners": clients,
            "listener.security.protocol.map": (
                "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL,CONTROLLER:PLAINTEXT"
            ),
            "controller.quorum.voters": f"1@{controller}",
            "log.dirs": (self.folder / "topics").as_posix(),
        }

    def _security(self) -> dict[str, str]:
        key, store = self.folder / "broker.key", self.folder / "broker.pem"
        _certify(self.certificate, key)
        _certify(self.client_certificate, self.client_key)
        store.write_bytes(key.read_bytes() + self.certificate.read_bytes())
        users = " ".join(f'user_{name}="{password}"' for name, password in self.users.items())
        modules = "org.apache.kafka.common.security"
        return {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": store.as_posix(),
            "listener.name.ssl.ssl.client.auth": "required",
            "listener.name.ssl.ssl.truststore.type": "PEM",
            "listener.name.ssl.ssl.truststore.location": self.client_certificate.as_posix(),
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512,OAUTHBEARER",
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": ";".join(f"User:{n}" for n in ("ANONYMOUS", "CN=client", *self.users)),
            "listener.name.sasl_ssl.oauthbearer.sasl.jaas.config": (
                f"{modules}.oauthbearer.OAuthBearerLoginModule required "
                'unsecuredLoginStringClaim_sub="broker";'
            ),
            "listener.name.sasl_ssl.plain.sasl.jaas.config": (
                f"{modules}.plain.PlainLoginModule required {users};"
            ),
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
                f"{modules}.scram.ScramLoginModule required;"
            ),
        }


@contextmanager
def three_brokers(
    folder: Path, settings: dict[str, object] | None = None
) -> Iterator[list[Broker]]:
    """A cluster with three replicas of everything, which needs two brokers to write."""
    brokers = [Broker(folder / str(node)) for node in (1, 2, 3)]
    voters = ",".join(f"{n}@{each.controller_address}" for n, each in enumerate(brokers, 1))
    for node, each in enumerate(brokers, 1):
        each.settings = REPLICATED | (settings or {})
        each.settings |= {"node.id": node, "controller.quorum.voters": voters}
    try:
        with ThreadPoolExecutor() as pool:  # none is up until they have elected a controller
            list(pool.map(Broker.__enter__, brokers))
        yield brokers
    finally:
        for each in brokers:
            if hasattr(each, "process"):  # the last ones would wait in vain for a controller
                each.process.kill()
                each.process.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=9092)
    parser.add_argument("--data", type=Path, help="keep the topics here (default: discard them)")
    options = parser.parse_args()
    if missing := [name for name in ("java", "mvn") if not shutil.which(name)]:
        sys.exit(f"The broker needs Java 17 and Maven. Not on PATH: {', '.join(missing)}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        folder = options.data or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        try:
            broker = stack.enter_context(Broker(folder, options.port))
        except OSError as error:
            sys.exit(f"Cannot run a broker on port {options.port}: {error}")
        print(f"Kafka is ready at {broker.address}. Ctrl-C stops it.", flush=True)
        broker.process.wait()
        sys.exit(f"The broker stopped:\n{broker.log.read_text()[-2000:]}")


if __name__ == "__main__":
    main()
