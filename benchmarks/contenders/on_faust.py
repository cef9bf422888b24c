"""Faust, one message at a time: on_faust BROKER PREFIX FOLDER plain|ceiling"""

import gc
import pickle
import sys
from pathlib import Path
from typing import Any

import faust

from monitor.kafka.connection import Connection

MODELS = "papers.pickle"  # in FOLDER, written by the benchmark that starts this program


def main(broker: str, prefix: str, folder: str, kind: str) -> None:
    connection, serializer = Connection(broker, prefix), "json" if kind == "plain" else "raw"
    app = faust.App(
        prefix,
        broker=f"kafka://{broker}",
        datadir=Path(folder, prefix),
        key_serializer="raw",
        value_serializer=serializer,
        # With the defaults, back-pressure makes Faust sleep for a second at a time.
        broker_max_poll_records=1000,
        stream_buffer_maxsize=32768,
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
    )
    answer = _with_papers(Path(folder, MODELS)) if kind == "plain" else lambda record: record
    assessments = app.topic(connection.topic("assessments"))

    @app.agent(app.topic(connection.topic("snapshots")))
    async def assess(snapshots: Any) -> None:
        async for key, snapshot in snapshots.items():
            await assessments.send(key=key, value=answer(snapshot))

    gc.freeze()  # as a worker does
    gc.set_threshold(100_000, 20, 20)
    faust.Worker(app, loglevel="warning").execute_from_commandline()


def _with_papers(path: Path) -> Any:
    papers = pickle.loads(path.read_bytes())

    def answer(snapshot: dict[str, Any]) -> dict[str, Any]:
        unit = snapshot["unit"]
        return {"unit": unit, "time": snapshot["time"]} | papers.assess(unit, snapshot["values"])

    return answer


if __name__ == "__main__":
    main(*sys.argv[1:])
