"""What the board holds of one unit: its latest runs, and its alarms.

Snapshots, assessments and alerts come on separate topics, so in any order among them. Each is
filed under its run, and which run to show is decided only when someone looks.
"""

import copy
from dataclasses import dataclass

from monitor.board.runs import RunView
from monitor.engine.runs import Runs
from monitor.messages import URGENCY, Alert, Assessment, SetAside, Snapshot
from monitor.site import Site

MAX_RUNS = 3
MAX_ALARMS = 200  # cleared ones give way first
SLACK_S = 1  # by which the records of one batch may be written apart


@dataclass
class Raised:
    alert: Alert
    at: float
    cleared: bool = False


class UnitView:
    def __init__(self, name: str, site: Site, capacity: int) -> None:
        self.name, self.site, self.capacity = name, site, capacity
        self.runs: dict[str | None, RunView] = {}
        self.alarms: dict[str, Raised] = {}
        self.touched_at = 0.0
        self.refusal: tuple[str, float] | None = None  # why a snapshot was last set aside, and when
        self.taken_at = 0.0  # when one last was not
        self._placing = Runs(site.plant, site.hold_s)
        self._read: RunView | None = None  # the run of the latest record of each topic
        self._assessed: RunView | None = None
        self._alarmed: str | None = None

    def read(self, snapshot: Snapshot, at: float) -> None:
        placed = self._placing.admit(snapshot)
        if not isinstance(placed, SetAside):
            self._read, self.taken_at = self._run(placed.run.name), at
            if placed.begins:
                self._read.begin(at)
            self._read.readings.append(snapshot.time, at, placed.values)
        elif not placed.harmless:
            self.refusal = placed.explanation, at
        if self._read and self._read.end is None and self._placing.ended:
            self._read.end = snapshot.time

    def assess(self, assessment: Assessment, at: float) -> None:
        before = self._assessed and self._assessed.assessment
        # An engine of 0.1.0 took the repeat of an ending for a run with no alarm.
        ended_then = before and before.last and before.time == assessment.time
        if before and ended_then and assessment.last and assessment.run in (None, before.run):
            return
        self._assessed = self._run(assessment.run)
        self._assessed.assess(assessment, at)

    def alert(self, alert: Alert, at: float) -> None:
        if alert.state == "raised":
            self.alarms[alert.id], self._alarmed = Raised(alert, at), alert.run
        elif alert.id in self.alarms:
            self.alarms[alert.id].cleared = True
        if len(self.alarms) > MAX_ALARMS:
            spare = min(
                self.alarms.values(), key=lambda e: (not e.cleared, e.alert.run == self._alarmed)
            )
            del self.alarms[spare.alert.id]

    def _run(self, name: str | None) -> RunView:
        run = self.runs.pop(name, None) or RunView(name, self.site.plant, self.capacity)
        self.runs[name] = run
        if len(self.runs) > MAX_RUNS:
            del self.runs[
                next(n for n, r in self.runs.items() if r not in (self._read, self._assessed))
            ]
        return run

    def shown(self) -> RunView:
        """The run that was last assessed, unless it has ended and another's snapshots have come."""
        assessed, read = self._assessed, self._read
        if assessed and not (
            assessed.ended and read and read.began_at > assessed.assessed_at + SLACK_S
        ):
            return self._worst_beside(assessed)
        if read is None:
            return RunView(self._alarmed, self.site.plant, self.capacity)
        waiting = copy.copy(read)
        waiting.forget_findings()
        waiting.again_at = read.began_at if assessed else 0
        return waiting

    def _worst_beside(self, latest: RunView) -> RunView:
        """Of two runs that send at once, the one with the worse alarm, or else the older."""
        since = max(latest.first_assessed_at, latest.assessed_at - latest.pace.limit_s)
        rivals = [run for run in self.runs.values() if run.assessed_at > since and not run.ended]

        def rank(run: RunView) -> tuple[int, float]:
            own = (
                e.alert for e in self.alarms.values() if e.alert.run == run.name and not e.cleared
            )
            worst = max((URGENCY[each.priority] for each in own if each.kind != "feed"), default=0)
            return worst, -run.first_assessed_at

        return max(rivals, key=rank) if len(rivals) > 1 else latest

    def stands(self, alarm: Raised, shown: RunView) -> bool:
        """An ended run's alarms get no clear, so the assessment has the last word."""
        alert, assessment = alarm.alert, shown.assessment
        if alarm.cleared or (assessment and alert.id in assessment.standing):
            return not alarm.cleared
        if not self.belongs(alarm, shown):
            return alarm.at > max(shown.assessed_at, shown.began_at) > 0
        if assessment is None or alert.kind == "feed":
            return True
        return alert.time > assessment.time and alarm.at >= shown.assessed_at - SLACK_S

    def belongs(self, alarm: Raised, shown: RunView) -> bool:
        if self._assessed is None:
            return alarm.alert.run == self._alarmed
        return alarm.alert.run == shown.name and alarm.at >= shown.again_at - SLACK_S

    def awaits_worker(self, shown: RunView) -> bool:
        read = self._read
        return shown.is_ahead or bool(read and read.name != shown.name and read.is_ahead)
