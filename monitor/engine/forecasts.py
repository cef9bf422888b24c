"""Fills in assessments' forecasts, which are four fifths of them, as their taker wants them."""

from typing import Any, Literal

import msgspec
import numpy as np

from monitor.compiled import exact, inner
from monitor.messages import Assessment, Forecast
from monitor.plant import Plant

Draft = tuple[Assessment, np.ndarray]  # with an empty forecast, and the bands that will fill it
# With `json` the forecast is a `msgspec.Raw`, so the assessment is only fit to be encoded.
Form = Literal["lists", "json", "none"]

MOST_DIGITS = 15  # that a float keeps
ROOM = MOST_DIGITS + 5  # for a number's text, with its sign, zero, point and comma
MINUS, POINT, COMMA, ZERO = b"-.,0"


class Forecasts:
    def __init__(self, plant: Plant, precision: np.ndarray) -> None:
        """`precision` is the power of ten at which each instrument's values are rounded."""
        self._tags = tags = plant.forecast.tags
        self.horizons = [int(h) if h == int(h) else h for h in plant.forecast.horizons_s]
        self._precision = np.tile(precision[plant.forecast_columns], 3)  # of each series
        self._each_precision = self._precision.repeat(len(self.horizons))
        gap: Any = msgspec.Raw(b"\0")  # which JSON never holds
        table = {tag: [gap] for tag in tags}
        blank = msgspec.json.encode(Forecast(self.horizons, table, table, table, gap))
        *joints, last = blank.split(b"\0")
        self._joints = np.frombuffer(b"".join(joints), np.uint8), np.cumsum([0, *map(len, joints)])
        self._endings = {flag: msgspec.json.encode(flag) + last for flag in (False, True)}

    def rounded(self, bands: np.ndarray) -> np.ndarray:
        """Rows x series x horizons."""
        values = bands.reshape(len(bands), -1) * self._each_precision
        np.rint(values, out=values)
        values /= self._each_precision
        return values.reshape(len(bands), len(self._precision), -1)

    def fill(self, drafts: list[Draft], form: Form) -> None:
        drafts = [each for each in drafts if len(each[1])]
        if form == "none" or not drafts or (form == "json" and self._fill_json(drafts)):
            return
        for assessment, bands in drafts:
            forecast, series = assessment.forecast, iter(bands.tolist())
            for table in forecast.median, forecast.low, forecast.high:
                table.update(zip(self._tags, series))  # noqa: B905 (each takes its share)

    def _fill_json(self, drafts: list[Draft]) -> bool:
        """Making the floats and then printing them would take five times as long."""
        bands = np.array([bands for _, bands in drafts])
        text, ends = _spell(bands, self._precision, *self._joints)
        data, start = text.tobytes(), 0
        for (assessment, _), end in zip(drafts, ends.tolist(), strict=False):
            own: Any = msgspec.Raw(data[start:end] + self._endings[assessment.forecast.trusted])
            assessment.forecast, start = own, end
        return bool(start)


@exact
def _spell(
    bands: np.ndarray, precision: np.ndarray, joints: np.ndarray, joint_ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's series between the joints, and where each ends. No row, if one is out of reach."""
    (rows, count, horizons), at = bands.shape, 0
    text = np.empty(bands.size * ROOM + rows * len(joints), np.uint8)
    ends = np.empty(rows, np.int64)
    for row in range(rows):
        for series in range(count + 1):
            for place in range(joint_ends[series], joint_ends[series + 1]):
                text[at], at = joints[place], at + 1
            for horizon in range(horizons if series < count else 0):
                value, scale = bands[row, series, horizon], precision[series]
                if not (abs(value) + 1) * max(scale, 10) < 10.0**MOST_DIGITS:
                    return text[:0], ends[:0]
                text[at] = COMMA
                at = _put_number(text, at + (horizon > 0), value, scale)
        ends[row] = at
    return text[:at], ends


@inner
def _put_number(text: np.ndarray, at: int, value: float, scale: float) -> int:
    """With at least one digit on each side of the point, and no needless zero. Returns the end."""
    text[at] = MINUS
    at, ten = at + np.signbit(value), np.uint64(10)
    number, one = np.uint64(abs(value) * max(scale, 10) + 0.5), np.uint64(max(scale, 10))
    while one > ten and not number % ten:
        number, one = number // ten, one // ten
    end, reach = at + 3, np.uint64(100)
    while reach <= max(number, one):
        end, reach = end + 1, reach * ten
    for place in range(end - 1, at - 1, -1):
        if one == 1:
            text[place] = POINT
        else:
            text[place], number = np.uint64(ZERO) + number % ten, number // ten
        one //= ten
    return end
