"""The commands and the Python API as a user calls them, start-up included, and the page."""

import asyncio
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.rig import ROOT, Rig, Table
from producers.files.recordings import find, read
from producers.simulation.faults import with_noise

ONE = "LOCA/53.csv"
WEEK_S = 7 * 86_400
REPEATS, REPEAT_BELOW_S = 3, 2.5  # a quick command's time is the median of several runs
API = "import sys, corewatch; corewatch.assess(sys.argv[1])"


async def measure(rig: Rig) -> Table:
    rows = [[name, *timed(*arguments)] for name, arguments in _cases(rig).items()]
    return Table("Commands", ["Command", "Seconds", "CPU-seconds"], rows)


def _cases(rig: Rig) -> dict[str, list[object]]:
    run, page = ["-m", "corewatch"], rig.folder / "report.html"
    tables = rig.library.entries[0].path.parents[1]
    one, files = tables / ONE, list(find([tables]).values())[:: round(1 / rig.scale)]
    week, last_s = _week(rig, one)
    connection = rig.connection()
    replay = ["replay", "--speed", "max", "--noise", "--broker", connection.broker]
    replay += ["--topic-prefix", connection.topic_prefix]
    cases: dict[str, list[object]] = {"--help": [*run, "--help"]}
    for name, path, at_s in [("one recording", one, 300), ("a week", week, last_s)]:
        cases[f"assess, {name}"] = [*run, "assess", path]
        cases[f"Python API, {name}"] = ["-c", API, path]
        cases[f"explain, {name}"] = [*run, "explain", path, "--at", at_s]
        cases[f"report, {name}"] = [*run, "report", path, "--out", page]
        cases[f"replay, {name}"] = [*run, *replay, path]
    for name, rows in [("a day", 8640), ("a week", 60_480)]:
        normal = rig.folder / f"{rows}.csv"
        pl.read_csv(week, n_rows=rig.scaled(rows)).write_csv(normal)
        cases[f"learn, {name}"] = [*run, "learn", normal, "--out", rig.folder / "bundle"]
    name = f"assess, {len(files):,} recordings"
    cases[name] = [*run, "assess", *files]
    cases[f"{name}, one process"] = [*cases[name], "--jobs", 1]
    return cases


def _week(rig: Rig, accident: Path) -> tuple[Path, float]:
    """A noisy file that holds the accident's first row for a week, and then plays the accident."""
    plant, path = rig.bundle.plant, rig.folder / "week.csv"
    values, calm = read(accident, plant).values, rig.scaled(round(WEEK_S / plant.period_s))
    rows = np.maximum(np.arange(-calm, len(values)), 0)
    frame = pl.DataFrame(
        with_noise(plant, values[rows], np.random.default_rng(0)), list(plant.tags)
    )
    times = pl.Series("TIME", plant.period_s * np.arange(len(rows)))
    frame.insert_column(0, times).write_csv(path, float_precision=5)
    return path, plant.period_s * calm + 300


def timed(*arguments: object) -> list[str]:
    runs = [_run(*arguments)]
    if runs[0][0] < REPEAT_BELOW_S:
        runs += [_run(*arguments) for _ in range(REPEATS - 1)]
    return [f"{statistics.median(each):.2f}" for each in zip(*runs, strict=True)]


def _run(*arguments: object) -> tuple[float, float]:
    """Wall and processor time."""
    began, spent = time.perf_counter(), _children_s()
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if done.returncode:
        raise ChildProcessError(f"{command[:5]} exited with {done.returncode}: {done.stderr}")
    return time.perf_counter() - began, _children_s() - spent


def _children_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


async def page(rig: Rig) -> Table:
    """tools.board_timing prints lines of the form `name: figure`."""
    sizes, columns = [10, rig.scaled(1000)], []
    for units in sizes:
        command = [sys.executable, "-m", "tools.board_timing", "--units", str(units)]
        printed = await asyncio.to_thread(subprocess.check_output, command, cwd=ROOT, text=True)
        lines = printed.replace(", redraw", "\nredraw").splitlines()
        columns.append(dict(line.split(": ") for line in lines))
    rows = [[name, *(each[name] for each in columns)] for name in columns[0]]
    return Table("The page, in processor time", ["Work", *(f"{n:,} units" for n in sizes)], rows)
