"""The records on the topics. docs/messages.md describes them for other clients."""

from contextlib import suppress
from datetime import datetime, timedelta
from enum import StrEnum
from hashlib import blake2b
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

FORMAT = 1
NORMAL = "normal"
UNKNOWN = "unknown"
# The subjects of feed alerts.
SILENT, SET_ASIDE, FROZEN, RIVALS, FAILED = "silent", "set-aside", "frozen", "rivals", "failed"
MAX_TIME_S = 1e11  # 3,000 years. A time beyond it is in milliseconds, or something finer
SYNTHETIC = "synthetic-"  # starts a drill's run or unit, so the mark is in every message

Priority = Literal["low", "medium", "high"]
AlertKind = Literal["scenario", "prognosis", "safety-function", "sensor", "feed"]
SensorState = Literal["missing", "out-of-range", "stuck", "suspect"]
SafetyStatus = Literal["green", "yellow", "orange", "red", "unknown"]
Verb = Literal["acknowledge", "shelve", "unshelve", "note", "diagnose"]

URGENCY: dict[Priority | None, int] = {None: 0, "low": 1, "medium": 2, "high": 3}


class Inject(Struct, gc=False):
    """What an exercise did to a unit. It is for the debrief: no engine reads it."""

    time: float
    kind: Literal["fault", "power", "failure", "cut"]
    subject: str  # the scenario or the instrument
    text: str


class Snapshot(Struct, gc=False, omit_defaults=True):
    """One unit's readings at one moment. A null, NaN or absent value is a lost reading."""

    unit: str
    time: float
    values: dict[str, float | None]
    run: str | None = None
    last: bool = False
    date: str | None = None  # `time` as an ISO 8601 date and time of day, where that is known
    injects: list[Inject] | None = None  # those since the snapshot before
    changes: bool = False  # an absent value is one that has not changed
    recorded: bool = False  # from a file or a drill, which may rightly stand still


class SetAside(StrEnum):
    """Why a well-formed snapshot got no assessment."""

    REPEATED = "repeated"
    LATE = "late"
    TOO_FREQUENT = "too-frequent"
    CLOCK_JUMP = "clock-jump"
    FORMER_RUN = "former-run"
    MERGED = "merged"
    NOT_SECONDS = "not-seconds"
    FAILED = "failed"

    @property
    def explanation(self) -> str:
        return _EXPLANATIONS[self]

    @property
    def harmless(self) -> bool:
        """Whether its readings go into the next assessment."""
        return self in (SetAside.TOO_FREQUENT, SetAside.MERGED)


_EXPLANATIONS = {
    SetAside.REPEATED: "It was sent before, or its time is that of the one before.",
    SetAside.LATE: "It is older than one that has been assessed.",
    SetAside.TOO_FREQUENT: "It came within one period of the one before; its readings are kept.",
    SetAside.CLOCK_JUMP: "Its time steps back, and the next ones have yet to bear that out.",
    SetAside.FORMER_RUN: "It belongs to a run that has ended, or that another has replaced.",
    SetAside.MERGED: "It adds tags to the one before, which has its time; its readings are kept.",
    SetAside.NOT_SECONDS: f"Its time is beyond {MAX_TIME_S:g}: send seconds, not milliseconds.",
    SetAside.FAILED: "The engine failed on it.",
}


class Alert(Struct, gc=False):
    """A change of an alarm. A raise and its clear share an id."""

    id: str
    unit: str
    run: str | None
    time: float
    kind: AlertKind
    subject: str
    state: Literal["raised", "cleared"]
    priority: Priority
    message: str
    first_out: bool = False  # the first process alarm on a unit that had none
    cause: str | None = None  # the id of the alarm that this one is a consequence of
    format: int = FORMAT
    date: str | None = None
    grade: str = ""  # tells apart the alarms on one subject, such as orange and red
    disputed: bool = False  # it rests on a reading that validation doubts


class Hypothesis(Struct, gc=False):
    label: str
    probability: float


class Scenario(Struct, gc=False):
    label: str
    probability: float
    ranked: list[Hypothesis]  # likeliest first
    onset: float | None  # on the plant's clock


class Size(Struct, gc=False):
    """A severity in physical terms."""

    mean: float
    low: float
    high: float
    unit: str


class Severity(Struct, gc=False):
    """The fault's size in points, with a 90% interval."""

    mean: float
    low: float
    high: float
    physical: Size | None = None
    restore: str | None = None  # the lost instrument that would narrow the interval most


class Fault(Struct, gc=False):
    """One fault that is believed present."""

    label: str
    probability: float
    onset: float | None  # on the plant's clock
    severity: Severity | None


class Estimate(Struct, gc=False):
    """A quantity that no instrument reads, with a 90% band. It is as trusted as the forecast."""

    median: float
    low: float
    high: float


class Barrier(Struct, gc=False, frozen=True):
    status: Literal["intact", "challenged", "lost", "unknown"]
    basis: str = ""  # the readings, estimates or faults behind any status but intact


class Learnt(Struct, gc=False):
    """How one instrument reads on this unit, in its own unit, or as a share where relative."""

    offset: float  # from the plant that the models were trained on
    scatter: float
    correlation_s: float  # how long its noise takes to forget


class Calibration(Struct, gc=False, omit_defaults=True):
    """What the unit has learnt of its own normal."""

    progress: float  # from 0 to 1; under 1 it is still learning
    instruments: dict[str, Learnt] | None = None  # given now and then, since it changes slowly


class Departure(Struct, gc=False, omit_defaults=True):
    """How far the unit is from normal operation."""

    score: float  # over 1, it has left normal operation
    expected: dict[str, float] | None = None  # then, what the instruments that show it should read


class Forecast(Struct, gc=False):
    """For each instrument, one value per horizon. `low` and `high` bound 90% of readings."""

    horizons: list[float]
    median: dict[str, list[float]]
    low: dict[str, list[float]]
    high: dict[str, list[float]]
    trusted: bool


class Prognosis(Struct, gc=False):
    """The chance of an event within the profile's horizon, and the time left if it comes."""

    probability: float
    seconds: float
    low: float
    high: float


class Assessment(Struct, gc=False):
    unit: str
    run: str | None
    time: float
    scenario: Scenario
    severity: Severity | None
    forecast: Forecast
    prognosis: dict[str, Prognosis]
    sensors: dict[str, SensorState]  # only the instruments that are not good
    estimates: dict[str, float]  # what the other instruments imply for those
    safety: dict[str, SafetyStatus]
    stage: str | None  # "unknown" when its instruments are lost; null if the profile has none
    alerts: list[Alert]  # the changes that this snapshot caused
    standing: list[str]  # the ids of the engine's alarms that stand after it
    last: bool = False
    faults: list[Fault] = []  # the most serious that is sure comes first, as `scenario` does
    unexplained: bool = False  # something is happening that no named fault accounts for
    inferred: dict[str, Estimate] = {}
    barriers: dict[str, Barrier] = {}
    calibration: Calibration | None = None
    departure: Departure | None = None
    happened: list[str] = []  # the events that have occurred in this transient
    caveats: dict[str, str] = {}  # by safety function: its lost, absent or disputed instruments
    format: int = FORMAT
    date: str | None = None


class Action(Struct, frozen=True):
    """What a person did or wrote on the board."""

    id: str
    action: Verb
    who: str
    at: float  # seconds since 1970, as are `raised_at` and `until`
    unit: str | None = None  # a note may be for the whole shift
    run: str | None = None
    kind: AlertKind | None = None
    subject: str = ""  # the alarm's, or the scenario that was diagnosed
    priority: Priority | None = None
    alarm: str | None = None
    raised_at: float | None = None  # a second replay repeats an alarm's id, and is answered anew
    until: float | None = None
    reason: str = ""  # for a shelving; or the text of a note
    time: float | None = None  # on the plant's clock
    title: str = ""  # the subject in words
    trainee: bool = False
    format: Literal[1] = 1


def date_of(record: Snapshot | Assessment | Alert, time: float | None = None) -> datetime | None:
    """The record's date and time of day, or that of another time on its clock, such as an onset."""
    with suppress(ValueError, OverflowError):  # any client may have written it
        if record.date:
            later = timedelta(seconds=0 if time is None else time - record.time)
            return datetime.fromisoformat(record.date) + later
    return None


def cleared(alert: Alert, now: Snapshot, why: str) -> Alert:
    message = f"{why}: {alert.message}"
    return replace(alert, state="cleared", time=now.time, date=now.date, message=message)


def is_synthetic(unit: str, run: str | None) -> bool:
    return unit.startswith(SYNTHETIC) or (run or "").startswith(SYNTHETIC)


def alert_id(unit: str, run: str | None, kind: AlertKind, subject: str, *moment: float) -> str:
    """The same for the same input, wherever and however often it is assessed."""
    key = msgspec.json.encode([unit, run, kind, subject, *map(float, moment)])
    return blake2b(key, digest_size=10).hexdigest()
