"""`corewatch study`: the three papers' analyses, as tables and a page."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from corewatch.extras import extra
from corewatch.options import BundleFolder, Seed
from monitor.errors import InputError

if TYPE_CHECKING:
    from export.studies.findings import StudyReport
    from export.studies.runs import StudyData

command = typer.Typer(
    help="Run one of the three published analyses.", no_args_is_help=True, rich_markup_mode=None
)


def _count(help: str, low: int = 1, high: int | None = None) -> Any:
    return typer.Option(min=low, max=high, help=help)


Data = Annotated[Path, typer.Argument(help="An NPPAD folder, or a manifest of runs.")]
Out = Annotated[Path, typer.Option(help="The folder for the page and the tables.")]
Profile = Annotated[Path | None, typer.Option(help="A profile. Default: the bundle's.")]
Names = list[str] | None
Scenarios = Annotated[Names, typer.Option(help="A scenario to study. Repeat it for more.")]
Protocol = Annotated[
    Literal["paper", "held-out", "both"],
    typer.Option(help="Rows split at random, as in the paper; or whole runs, instruments only."),
]
Noise = Annotated[bool, typer.Option(help="Add the profile's noise, where runs are held out.")]


@command.command()
def forecast(
    data: Data,
    out: Out,
    scenario: Scenarios = None,
    target: Annotated[Names, typer.Option(help="An instrument to forecast.")] = None,
    feature: Annotated[Names, typer.Option(help="An input that screening must keep.")] = None,
    model: Annotated[
        Names, typer.Option(help="ARIMAX, LSTM, GRU, GRUS or bundle. Default: all.")
    ] = None,
    exact: Annotated[
        bool, typer.Option("--exact", help="The paper's network and training. Hours to days.")
    ] = False,
    steps: Annotated[int | None, _count("The most training steps for each network.")] = None,
    window: Annotated[int, _count("Rows in a window.", 2, 1000)] = 50,
    screened: Annotated[int, _count("Features that pass the screening.")] = 25,
    keep: Annotated[int, _count("Features that GRUS keeps, by SHAP.")] = 12,
    protocol: Protocol = "both",
    noise: Noise = True,
    plant: Profile = None,
    bundle: BundleFolder = None,
    seed: Seed = 0,
) -> None:
    """One-step forecasts: ARIMAX, LSTM, GRU and GRUS, with screening and SHAP."""
    source = _source(data, plant, bundle, protocol, noise, seed)
    _check_writable(out)
    with extra("train"):
        from export.studies.forecast.networks import BUDGET, EXACT
        from export.studies.forecast.study import MODELS, ForecastSettings, study

        recipe = EXACT if exact else BUDGET
        recipe = replace(recipe, window=window, steps=steps or recipe.steps)
        settings = ForecastSettings(recipe, model or MODELS, feature or (), screened, keep, seed)
        _write(study(source, scenario or (), target or (), settings), out)


@command.command()
def tree(
    data: Annotated[
        Path, typer.Argument(help="A table, with --label. Otherwise an NPPAD folder or a manifest.")
    ],
    out: Out,
    label: Annotated[str | None, typer.Option(help="The table's column of classes.")] = None,
    group: Annotated[
        str | None, typer.Option(help="The table's column of runs, which no split may divide.")
    ] = None,
    feature: Annotated[
        Names, typer.Option(help="A column; for runs, an instrument or 'time'. Repeat it for more.")
    ] = None,
    scenario: Scenarios = None,
    max_leaf: Annotated[int, _count("Sweep the leaf size from 1 to this.", 1, 1000)] = 30,
    max_trees: Annotated[int, _count("Sweep forests of 1, 6, 11... trees to this.", 0, 1000)] = 96,
    finalists: Annotated[int, _count("Trees, and forests, that go on from the sweep.")] = 3,
    folds: Annotated[int, _count("Random splits that choose among them.", 2, 1000)] = 30,
    repeats: Annotated[int, _count("Random splits that measure the chosen tree.", 2, 1000)] = 50,
    levels: Annotated[int, _count("Levels of the tree to read as rules.", 1, 6)] = 4,
    max_rows: Annotated[int, _count("The most rows to train on.", 20)] = 10_000,
    protocol: Protocol = "both",
    noise: Noise = True,
    plant: Profile = None,
    bundle: BundleFolder = None,
    seed: Seed = 0,
) -> None:
    """Scenarios by decision tree, and the tree's reliable paths as rules."""
    if label is None and group is not None:
        raise InputError("--group names a column of a table, and so needs --label")
    if label is not None and (scenario or data.is_dir()):
        raise InputError("--label needs one table, and goes with neither a folder nor --scenario")
    _check_writable(out)
    with extra("train"):
        from export.studies.tree.study import TreeSettings, on_runs, on_table

        settings = TreeSettings(
            max_leaf, max_trees, finalists, folds, repeats, levels, max_rows, seed
        )
        if label is not None:
            _write(on_table(data, label, feature or (), group, settings), out)
        else:
            source = _source(data, plant, bundle, protocol, noise, seed)
            _write(on_runs(source, scenario or (), feature or (), settings), out)


@command.command()
def network(
    data: Data,
    out: Out,
    scenario: Scenarios = None,
    graph: Annotated[Path | None, typer.Option(help="A TOML file of each node's parents.")] = None,
    levels: Annotated[int, _count("Levels of each variable.", 2, 100)] = 10,
    cut: Annotated[
        Literal["even", "quantile"], typer.Option(help="Levels of equal width, or of equal rows.")
    ] = "even",
    with_age: Annotated[
        bool, typer.Option("--with-age", help="Make severity and age each sensor's parents.")
    ] = False,
    from_s: Annotated[float, _count("Use rows from so long after the onset.", 0)] = 0,
    until_s: Annotated[float | None, _count("Use rows until so long after it.", 0)] = None,
    protocol: Protocol = "both",
    noise: Noise = True,
    plant: Profile = None,
    bundle: BundleFolder = None,
    seed: Seed = 0,
) -> None:
    """Severity by Bayesian network, with lost sensors, sensitivity and backward diagnosis."""
    source = _source(data, plant, bundle, protocol, noise, seed)
    _check_writable(out)
    with extra("train"):
        from export.studies.network.study import NetworkSettings, study

        settings = NetworkSettings(graph, levels, cut, with_age, from_s, until_s, seed)
        _write(study(source, scenario or (), settings), out)


def _source(
    data: Path, profile: Path | None, folder: Path | None, protocol: str, noise: bool, seed: int
) -> "StudyData":
    """A profile with no bundle is another plant's, so the built-in models stay out of it."""
    from export.studies.runs import HELD_OUT, PAPER, StudyData
    from monitor.bundle import load_bundle
    from monitor.plant import load_plant
    from producers.files.recordings import with_aliases

    bundle = None if profile and not folder else load_bundle(folder)
    plant = with_aliases(bundle.plant, profile) if bundle else load_plant(profile or Path())
    protocols = (PAPER, HELD_OUT) if protocol == "both" else (protocol,)
    return StudyData(data, plant, bundle, protocols, noise, seed)


def _check_writable(out: Path) -> None:
    """Before the work, not after it."""
    out.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=out).close()


def _write(findings: "StudyReport", out: Path) -> None:
    from corewatch.frames import to_csv

    for name, text in findings.files(lambda frame: to_csv(frame, header=True)).items():
        (out / name).write_text(text, encoding="utf-8")
    print(*findings.headlines, f"Wrote {out / findings.study}.html", sep="\n")
