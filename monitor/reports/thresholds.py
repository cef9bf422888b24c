"""The lines to draw on an instrument's trend, read from the profile's rules."""

from msgspec import Struct

from monitor.plant import Plant


class Threshold(Struct):
    name: str
    value: float
    above: bool


def thresholds(plant: Plant) -> dict[str, list[Threshold]]:
    """Only comparisons that suffice alone count: one half of an `and` is no limit."""
    rules = [(each.description or each.name, each.when) for each in plant.events + plant.limits]
    rules += [
        (f"{function.name} {colour}", text)
        for function in plant.safety_functions
        for colour in ("red", "orange", "yellow")
        if (text := getattr(function, colour))
    ]
    found: dict[str, dict[float, Threshold]] = {tag: {} for tag in plant.tags}
    for name, text in rules:
        for (column, sign, value), *others in plant.rule(text).alternatives:
            if not others:
                found[plant.tags[column]].setdefault(value, Threshold(name, value, sign > 0))
    return {tag: [lines[value] for value in sorted(lines)] for tag, lines in found.items()}
