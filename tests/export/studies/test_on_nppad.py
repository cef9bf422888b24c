"""Each study from one command, on a few of NPPAD's runs, with the built-in bundle beside it."""

import pytest

from export.studies.runs import StudyData
from tests.browser import page  # noqa: F401

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def few(nppad, tmp_path_factory):
    folder = tmp_path_factory.mktemp("nppad")
    for scenario in ("LOCA", "SLBIC"):
        (folder / scenario).mkdir()
        runs = (nppad / "Operation_csv_data" / scenario).glob("*.csv")
        for path in (each for each in runs if int(each.stem) % 7 == 2 or each.stem == "53"):
            (folder / scenario / path.name).symlink_to(path)
    return folder


def test_the_three_studies_and_their_pages(study, few, tmp_path, page, capsys):  # noqa: F811
    read = study(
        "tree", few, options="--max-leaf 2 --max-trees 1 --folds 2 --repeats 2 --max-rows 500"
    )
    assert all(rule.startswith(("TAVG ", "time ")) for rule in read("paper-rules")["if"])
    assert read("held-out-classes")["test f1"].min() > 0.9

    read = study("network", few, options="--scenario LOCA --levels 4")
    nodes = [set(read(f"LOCA-{each}-lost")["lost"]) for each in ("paper", "held-out")]
    assert nodes[0] - nodes[1] == {"WLR", "VOL"}
    assert read("LOCA-held-out-variants").filter(graph="the bundle")["MAE"].item() < 15

    options = "--protocol held-out --scenario LOCA --steps 2 --window 4 --model GRU --model bundle"
    errors = study("forecast", few, options=options)("LOCA-P-held-out-errors")
    assert errors["model"].to_list() == ["persistence", "GRU", "bundle"]
    assert errors["MAE in plant units"].max() < 1  # bar

    assert capsys.readouterr().out.count("The bundle has") == 2
    for name in ("tree", "network", "forecast"):
        page.goto((tmp_path / f"{name}.html").as_uri())
        drawn = page.locator("figure .js-plotly-plot")
        assert drawn.count() == page.locator("figure").count() > 5


def test_the_bundle_is_not_scored_on_its_own_training_runs_under_other_names(
    nppad, bundle, tmp_path
):
    for size in (50, 53):
        (tmp_path / f"{size}.csv").write_bytes(
            (nppad / f"Operation_csv_data/LOCA/{size}.csv").read_bytes()
        )
    (tmp_path / "manifest.csv").write_text("file,scenario,size\n50.csv,LOCA,50\n53.csv,LOCA,53\n")
    source = StudyData(tmp_path / "manifest.csv", bundle.plant, bundle)
    _, (trained, fresh) = source.load(["LOCA"])
    assert source.assessed([trained]) is None
    assert len(source.assessed([fresh])) == len(fresh.values)
