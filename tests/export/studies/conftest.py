"""A toy plant whose answers are known, and a way to run a study."""

import numpy as np
import polars as pl
import pytest

from corewatch.cli import build

PROFILE = """
format = 1
name = "Toy"
period_s = 10
instruments = [
  { tag = "TANK", description = "", unit = "m", low = -1000, high = 1000, noise = 0.001 },
  { tag = "FEED", description = "", unit = "t/h", low = -10, high = 10, noise = 0.001 },
  { tag = "HEAT", description = "", unit = "°C", low = 0, high = 1000, noise = 0.001 },
  { tag = "SUMP LEVEL", description = "", unit = "m", low = -100, high = 100, noise = 0.001 },
  { tag = "IDLE", description = "", unit = "", low = -10, high = 10, noise = 0.001 },
]
[forecast]
tags = ["TANK", "SUMP LEVEL"]
horizons_s = [10]
"""


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """TANK rises by the FEED before it, HEAT tells the scenario, and SUMP LEVEL is the size.

    So is HOLE, which is no instrument. IDLE tells nothing. Returns the arguments that name it all.
    """
    folder, rng = tmp_path_factory.mktemp("toy"), np.random.default_rng(0)
    lines = ["file,scenario,size,onset,test"]
    for scenario, heat in (("leak", 290.0), ("fire", 310.0)):
        for size in (10, 20, 30, 40):
            for copy in range(3):
                feed, name = rng.standard_normal(80), f"{scenario}-{size}-{copy}.csv"
                columns = {"time": np.arange(80) * 10, "TANK": feed.cumsum() - feed, "FEED": feed}
                columns |= {"HEAT": heat, "SUMP LEVEL": size, "HOLE": size, "IDLE": rng.random(80)}
                pl.DataFrame(columns).write_csv(folder / name)
                lines.append(f"{name},{scenario},{size},0,{copy == 2}")
    (folder / "manifest.csv").write_text("\n".join(lines))
    (folder / "plant.toml").write_text(PROFILE, encoding="utf-8")
    return [folder / "manifest.csv", "--plant", folder / "plant.toml"]


@pytest.fixture
def study(tmp_path):
    """Runs the command in this process. The result reads one of its tables."""

    def run(name, *arguments, options=""):
        words = ["study", name, *map(str, arguments), *options.split(), "--out", str(tmp_path)]
        build()(words, standalone_mode=False)
        return lambda table: pl.read_csv(tmp_path / f"{name}-{table}.csv")

    return run
