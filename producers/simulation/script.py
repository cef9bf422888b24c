"""An exercise's script: what is done to one unit, and when. docs/exercises.md is the reference."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct
from msgspec.structs import replace

from monitor.errors import InputError
from monitor.messages import Inject, Snapshot
from monitor.plant import Name, Plant, ScenarioKind, read_toml
from producers.simulation.faults import Fault

FULL_POWER = 100.0
MAX_STEPS = 200  # of each kind

Seconds = Annotated[float, Meta(ge=0, le=1e7)]
Growth = Annotated[float, Meta(ge=0, le=86_400)]
Power = Annotated[float, Meta(ge=0, le=FULL_POWER)]
Rate = Annotated[float, Meta(gt=0, le=100)]
FEW = Meta(max_length=MAX_STEPS)

FAILURE_WORDS: dict[Fault, str] = {
    "drop": "goes dead",
    "stick": "sticks",
    "zero": "reads zero",
    "step": "jumps",
    "drift": "drifts",
    "spike": "spikes",
}


class Step(Struct, forbid_unknown_fields=True):
    at_s: Seconds


class FaultStep(Step):
    scenario: str
    size: float | None = None  # in the scenario's own unit
    grow_s: Growth = 0


class PowerStep(Step):
    to: Power
    per_minute: Rate = 2


class Outage(Step, kw_only=True):
    for_s: Seconds | None = None  # None: to the end

    @property
    def until_s(self) -> float:
        return float("inf") if self.for_s is None else self.at_s + self.for_s


class FailureStep(Outage):
    tag: str
    kind: Fault


class Script(Struct, forbid_unknown_fields=True):
    format: Literal[1]
    unit: Name = "exercise"
    duration_s: Seconds = 1800
    power: Power = FULL_POWER
    field: bool = False  # delivered as a site would: its offsets, noise, lags and historian
    every_s: Seconds = 0  # between snapshots, if that is to be more than the plant's period
    faults: Annotated[list[FaultStep], FEW] = []
    power_changes: Annotated[list[PowerStep], FEW] = []
    failures: Annotated[list[FailureStep], FEW] = []
    cuts: Annotated[list[Outage], FEW] = []

    @property
    def steps(self) -> list[Step]:
        every = [*self.faults, *self.power_changes, *self.failures, *self.cuts]
        return sorted(every, key=lambda step: step.at_s)


class FeedStyle(NamedTuple):
    """How a command's options ask for every drill to be delivered."""

    field: bool = False
    every_s: float = 0

    def over(self, script: Script) -> Script:
        field, every_s = script.field or self.field, self.every_s or script.every_s
        return replace(script, field=field, every_s=every_s)


IDEAL = FeedStyle()


def load_script(path: Path) -> Script:
    script = read_toml(path, Script)
    if late := [step.at_s for step in script.steps if step.at_s >= script.duration_s]:
        raise InputError(
            f"{path}: expected every at_s under duration_s ({script.duration_s:g}), got {late[0]:g}"
        )
    return script


def kind_of(plant: Plant, scenario: str) -> ScenarioKind:
    for kind in plant.scenarios:
        if kind.name == scenario:
            return kind
    raise InputError(f"no drill for {scenario!r}: expected one of {', '.join(plant.labels[1:])}")


def inject(step: Step, plant: Plant) -> Inject:
    """The step in words, for the instructor and the debrief."""
    if isinstance(step, FaultStep):
        kind = kind_of(plant, step.scenario)
        size = "" if step.size is None else f", {step.size:g} {kind.size_unit or 'points'}"
        growth = f", reached over {step.grow_s:g} s" if step.grow_s else ""
        return Inject(step.at_s, "fault", kind.name, kind.description + size + growth)
    if isinstance(step, PowerStep):
        text = f"Power to {step.to:g}%, at {step.per_minute:g}% a minute"
        return Inject(step.at_s, "power", "power", text)
    assert isinstance(step, Outage)
    lasting = "" if step.for_s is None else f" for {step.for_s:.0f} s"
    if isinstance(step, FailureStep):
        text = f"{step.tag} {FAILURE_WORDS[step.kind]}{lasting}"
        return Inject(step.at_s, "failure", step.tag, text)
    return Inject(step.at_s, "cut", "feed", f"The feed is cut{lasting}")


def tell(snapshot: Snapshot, injects: Iterable[Inject], told: list[Inject]) -> Snapshot:
    """Give the snapshot the injects that have come and are not yet told, or have changed."""
    news = [each for each in injects if each.time <= snapshot.time and each not in told]
    told += news
    snapshot.injects = news or None
    return snapshot
