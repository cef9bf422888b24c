"""The models of a bundle, in their order of work. Each needs only those before it.

detection or normal    is something wrong, and which instruments show it?
validator              which readings are false, and what should they be?
tagger, network        what is it, how large, and since when?
forecaster, inference  what comes next, and what does no instrument read?
"""

from typing import Protocol

import numpy as np

from monitor.alarms.rules import TRUE, Rules
from monitor.bundle import Bundle
from monitor.engine.batch import Batch
from monitor.engine.detection import Detection
from monitor.engine.diagnosis import Diagnosis
from monitor.engine.findings import Findings
from monitor.models.forecast.forecaster import Forecaster
from monitor.models.validation import by_range
from monitor.models.windows import Scaling
from monitor.plant import Plant


class Examiner(Protocol):
    """The models that judge the present, and remember a unit's past."""

    @property
    def fields(self) -> dict[str, np.ndarray]:
        """Their part of a unit's state, as it is before the first snapshot."""

    def __call__(self, batch: Batch) -> Findings:
        """This also brings `batch.state` up to date."""


class NoModels:
    """Only the end stops judge the readings, and nothing can be called normal."""

    def __init__(self, plant: Plant) -> None:
        self.plant, self.fields = plant, dict[str, np.ndarray]()

    def __call__(self, batch: Batch) -> Findings:
        plant, rows = self.plant, len(batch.values)
        states = by_range(plant, batch.values)
        found = Findings.of(batch, states, np.ones(rows, bool), [None] * rows, len(plant.labels))
        found.abnormal[:] = False
        return found


class Models:
    def __init__(self, bundle: Bundle) -> None:
        self.plant = plant = bundle.plant
        self.examiner: Examiner = NoModels(plant)
        if bundle.has("detection"):
            self.examiner = Detection(bundle)
        elif bundle.has("normal"):
            self.examiner = Diagnosis(bundle)
        self.scaling = Scaling.of(bundle.arrays("normal")) if bundle.has("normal") else None
        self.forecaster = Forecaster(bundle) if bundle.has("forecaster") else None
        self.inference = bundle.model("inference") if bundle.has("inference") else None
        self._events = Rules([plant.rule(event.when) for event in plant.events])

    def __call__(self, batch: Batch) -> Findings:
        found = self.examiner(batch)
        if found.features and self.forecaster:
            found.outlook = self.forecaster(found.features, found.quirks)
            known = np.where(np.isnan(found.values), found.estimates, found.values)
            found.implied = self._events(known) == TRUE
        else:
            found.trusted[:] = False
        if found.features and self.inference:
            bands = self.inference(found.features.planes)[0]
            found.inferred = bands.swapaxes(1, 2).astype(float, "C")
        return found
