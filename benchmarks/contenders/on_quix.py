"""Quix Streams with Corewatch's models: on_quix BROKER PREFIX FOLDER engine|models|batches

engine   The whole engine in a stateful function, with each unit in the state store.
models   The same with only the three ONNX models: no severity, sensor states or alarms.
batches  The whole engine in a batching sink. A sink has no state store, so nothing is saved.
"""

import gc
import sys
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from quixstreams import Application, State
from quixstreams.sinks import BatchingSink, SinkBatch

from monitor.bundle import Bundle, load_bundle
from monitor.engine import Engine
from monitor.engine.diagnosis import Diagnosis
from monitor.kafka.connection import Connection
from monitor.messages import Assessment, Snapshot
from monitor.models.windows import WINDOW

decode, encode = msgspec.json.Decoder(Snapshot).decode, msgspec.json.encode


class Contender:
    def __init__(self, bundle: Bundle, app: Application, connection: Connection) -> None:
        self.plant, self.engine, self.connection = bundle.plant, Engine(bundle), connection
        self.diagnosis = Diagnosis(bundle)
        self.producer = app.get_producer()

    def with_engine(self, value: bytes, state: State) -> bytes:
        snapshot = decode(value)
        # The engine is a cache of the store. Restoring for every message would be unfair.
        if snapshot.unit not in self.engine.units and (saved := state.get_bytes("unit")):
            self.engine.restore(snapshot.unit, saved)
        [result] = self.engine.assess([snapshot])
        state.set_bytes("unit", self.engine.save(snapshot.unit))
        self.announce(result)
        return encode(result)

    def with_models(self, value: bytes, state: State) -> bytes:
        snapshot, models, diagnosis = decode(value), self.engine.models, self.diagnosis
        assert models.forecaster and diagnosis.validator.model
        row = self.plant.to_levels(np.array([snapshot.values[tag] for tag in self.plant.tags]))
        newest = row.astype(np.float32).tobytes()
        stored = (state.get_bytes("window") or newest * WINDOW)[len(newest) :] + newest
        state.set_bytes("window", stored)
        features = diagnosis.scaling.features(
            np.frombuffer(stored, np.float32).reshape(1, WINDOW, -1)
        )
        outputs = {
            "sensors": diagnosis.validator.model(features.planes)[0],
            "scenario": diagnosis.trees(features, [0]),
            "forecast": models.forecaster(features).bands,
        }
        answers = {name: np.asarray(each[0]).tolist() for name, each in outputs.items()}
        return encode({"unit": snapshot.unit, "time": snapshot.time} | answers)

    def announce(self, result: Any) -> None:
        for alert in result.alerts if isinstance(result, Assessment) else ():
            self.producer.produce(self.connection.topic("alerts"), encode(alert), alert.unit)


class Batches(BatchingSink):
    def __init__(self, contender: Contender) -> None:
        super().__init__()
        self.contender = contender

    def write(self, batch: SinkBatch) -> None:
        contender, items = self.contender, list(batch)
        topic = contender.connection.topic("assessments")
        results = contender.engine.assess([decode(item.value) for item in items])
        for item, result in zip(items, results, strict=True):
            contender.producer.produce(topic, encode(result), item.key)
            contender.announce(result)
        contender.producer.flush()


def main(broker: str, prefix: str, folder: str, kind: str) -> None:
    connection = Connection(broker, prefix)
    app = Application(
        broker,
        consumer_group=prefix,
        auto_offset_reset="earliest",
        commit_every=6000 if kind == "batches" else 0,  # a sink is written at each commit
        state_dir=Path(folder, prefix),
        loglevel="WARNING",
    )
    contender = Contender(load_bundle(), app, connection)
    frame = app.dataframe(app.topic(connection.topic("snapshots"), value_deserializer="bytes"))
    if kind == "batches":
        frame.sink(Batches(contender))
    else:
        work = {"engine": contender.with_engine, "models": contender.with_models}[kind]
        assessments = app.topic(connection.topic("assessments"), value_serializer="bytes")
        frame.apply(work, stateful=True).to_topic(assessments)
    gc.freeze()  # as a worker does
    gc.set_threshold(100_000, 20, 20)
    app.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
