"""A plant of four instruments, and a short way to read a text as its recording."""

import msgspec
import numpy as np

from monitor.plant import Plant
from producers.files.hints import Hints
from producers.files.recordings import read

PROFILE = """
format = 1
name = "small"
period_s = 10
scenarios = [{ name = "LOCA", description = "" }]
forecast = { tags = ["P"], horizons_s = [10] }

[[instruments]]
tag = "P"
description = ""
unit = "bar"
low = 1
high = 175
noise = 0.1
aliases = [{ tag = "PT-455", unit = "psig" }]

[[instruments]]
tag = "TAVG"
description = ""
unit = "°C"
low = 100
high = 340
noise = 0.1
aliases = [{ tag = "TE-412", unit = "°F" }]

[[instruments]]
tag = "W"
description = ""
unit = "t/h"
low = -2000
high = 23000
noise = 60
aliases = [{ tag = "FT-1", unit = "kg/s" }, { tag = "flow" }]

[[instruments]]
tag = "SCM"
description = ""
unit = "Δ°C"
low = -30
high = 120
noise = 0.2
"""
PLANT = msgspec.toml.decode(PROFILE, type=Plant)
NAN = np.nan


def read_text(folder, text, name="run.csv", **options):
    (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return read(folder / name, PLANT, Hints(**options))


def same(actual, expected):
    np.testing.assert_allclose(actual, np.array(expected, float), rtol=1e-9, atol=1e-9, strict=True)
