"""What the board holds of one run of a unit: its readings, and what the monitor made of them."""

from collections import defaultdict

import numpy as np

from monitor.board.rows import Rows
from monitor.messages import Assessment, Learnt
from monitor.pace import Pace
from monitor.plant import Plant
from monitor.wording import faults_of, own_size


class RunView:
    def __init__(self, name: str | None, plant: Plant, capacity: int) -> None:
        self.name, self.plant, self.capacity = name, plant, capacity
        self.readings = Rows(len(plant.tags), capacity)
        self.began_at = 0.0  # when its first snapshot came
        self.end: float | None = None  # the time of its last snapshot, once that is read
        self.first_assessed_at = self.assessed_at = 0.0
        self.again_at = 0.0  # when it began anew under the same name, if it has
        self.forget_findings()

    def forget_findings(self) -> None:
        self.assessment: Assessment | None = None
        # By kind and name, rows of an estimate, its low and its high.
        self.series: dict[tuple[str, str], Rows] = defaultdict(lambda: Rows(3, self.capacity))
        self.learnt: dict[str, Learnt] = {}
        self.inherited: set[str] = set()  # the alarms that stood before the first one that we read
        self.pace = Pace(self.plant.period_s)
        self.overdue = False  # it has been stale since it was last assessed

    def begin(self, at: float) -> None:
        self.readings.clear()
        self.began_at, self.end = at, None

    def assess(self, assessment: Assessment, at: float) -> None:
        if self.assessment and self.assessment.last:
            self.forget_findings()
            self.again_at = at
        if self.assessment:
            self.pace.step(assessment.time - self.assessment.time)
        else:
            self.first_assessed_at = at
            self.inherited = set(assessment.standing) - {each.id for each in assessment.alerts}
        self.assessment, self.assessed_at, self.overdue = assessment, at, False
        time, calibration = assessment.time, assessment.calibration
        if calibration and calibration.instruments:
            self.learnt = calibration.instruments
        for fault in faults_of(assessment):
            if fault.severity and fault.label in self.plant.labels:
                size = own_size(fault.severity)
                self.series["size", fault.label].append(time, at, (size.mean, size.low, size.high))
        for quantity in self.plant.inferred:
            if each := assessment.inferred.get(quantity.name):
                row = each.median, each.low, each.high
                self.series["inferred", quantity.name].append(time, at, row)
        if assessment.departure:
            self.series["departure", "score"].append(time, at, assessment.departure.score)

    @property
    def ended(self) -> bool:
        """A last snapshot that is set aside ends its run, but gets no assessment to say so."""
        if self.assessment is None or self.assessment.last:
            return self.assessment is not None
        return self.end is not None and self.end - self.assessment.time < self.plant.period_s

    @property
    def time(self) -> float | None:
        """The moment shown: the last one assessed, or else the last one read."""
        if self.assessment:
            return self.assessment.time
        return None if (row := self.readings.latest) is None else float(row["time"])

    @property
    def is_ahead(self) -> bool:
        """Whether a snapshot has come that is due an assessment, and has none."""
        if (latest := self.readings.latest) is None or self.assessment is None:
            return latest is not None
        return bool(latest["time"] - self.assessment.time >= self.plant.period_s)

    def row(self) -> np.void | None:
        """The readings of the moment shown. Of a fast feed they may be half a period off."""
        return None if self.time is None else self.readings.near(self.time, self.plant.period_s / 2)

    def until_now(self, rows: Rows) -> np.ndarray:
        """The rows that led to the moment shown."""
        return rows.between(-np.inf, -np.inf if self.time is None else self.time)

    def age_s(self, now: float) -> float | None:
        """Counted from the snapshot, so that a worker that has fallen behind shows as stale.

        None if there is no assessment, or the snapshot is older than any that the board holds.
        """
        if self.assessment is None:
            return None
        if (row := self.row()) is None:
            row = self.readings.latest  # an assessment may overtake its snapshot
            if row is None or row["time"] > self.assessment.time:
                return None
        return max(0.0, now - min(self.assessed_at, float(row["heard"])))
