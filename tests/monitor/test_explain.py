import json
import subprocess
import sys

import numpy as np
import pytest

from monitor.engine.explain import explain
from monitor.engine.moment import Moment
from monitor.engine.shapley import EXACT_UP_TO, shapley_values
from monitor.errors import InputError
from producers.simulation.drills import drill
from tests.monitor.feeds import blanked, snapshots


@pytest.mark.parametrize(
    ("scenario", "size"), [("LOCA", 40), ("SGBTR", 12), ("TT", None), ("normal", None)]
)
def test_contributions_add_up_to_what_the_engine_said(bundle, engine, plant, scenario, size):
    feed = snapshots(plant, blanked(plant, drill(bundle, scenario, size, duration_s=750), ["THA"]))
    said, explanation = engine.fresh().assess(feed)[-1], explain(bundle, feed, "LVPZ", 60)
    expected = {"forecast": said.forecast.median["LVPZ"][2]}
    expected |= {"severity": said.severity.mean} if size else {}
    values = {part.output: part.value for part in explanation.parts[1:]}
    assert values == pytest.approx(expected, abs=0.03)
    for part in explanation.parts:
        assert sum(part.contributions.values()) == pytest.approx(
            part.value - part.baseline, abs=1e-3
        )
        assert part.contributions["THA"] == pytest.approx(0, abs=1e-3)


def test_the_odds_do_not_saturate_and_each_hypothesis_says_what_it_expected(bundle, plant):
    values = drill(bundle, "SGATR", 50)
    early, late = (explain(bundle, snapshots(plant, values[:n])).contrast for n in (35, 60))
    assert (late.label, late.rival) == ("SGATR", "SGBTR")
    assert 0 < early.log_odds < late.log_odds
    first = late.instruments[0]
    assert abs(first.reading - first.expected) < abs(first.reading - first.rival_expected)


def test_the_instruments_that_give_a_fault_away_lead(bundle, plant):
    feed = snapshots(plant, drill(bundle, "LLB", 10, duration_s=340))
    assert set(list(explain(bundle, feed).parts[0].contributions)[:2]) == {"RM4", "WLD"}


@pytest.mark.parametrize(("players", "tolerance"), [(6, 1e-6), (EXACT_UP_TO + 1, 0.05)])
@pytest.mark.parametrize("output", ["scenario", "severity", "forecast"])
@pytest.mark.long
def test_agreement_with_the_shap_library(bundle, plant, output, players, tolerance):
    import shap

    moment = Moment(bundle)
    moment.assess(snapshots(plant, drill(bundle, "LOCA", 20, duration_s=350)))
    games = {"scenario": moment.log_odds, "severity": moment.severity(20)}
    whole = games.get(output, moment.forecast(0, 2))

    def game(coalitions):
        return whole(np.pad(coalitions > 0, ((0, 0), (0, len(plant.tags) - players))))

    nobody, everybody = np.zeros((1, players)), np.ones((1, players))
    expected = shap.ExactExplainer(game, nobody)(everybody, silent=True).values[0]
    assert shapley_values(game, players) == pytest.approx(
        expected, abs=tolerance * np.abs(expected).sum() + 1e-7
    )


def test_an_instrument_that_is_not_forecast(bundle):
    with pytest.raises(InputError, match=r"among P, TAVG.*got 'RM1'"):
        explain(bundle, [], "RM1")


@pytest.mark.long
def test_the_command_needs_no_train_extra(nppad, tmp_path):
    guard = "import sys; sys.modules.update(dict.fromkeys(['torch', 'shap', 'scipy', 'sklearn']))"
    program = [sys.executable, "-c", f"{guard}; from corewatch.cli import main; main()", "explain"]
    program.append(nppad / "Operation_csv_data/LOCA/53.csv")
    done = subprocess.run(
        [*program, "--at", "205", "--format", "json", "--out", tmp_path / "why.html"],
        capture_output=True,
    )
    explanation = json.loads(done.stdout)
    assert (explanation["time"], explanation["parts"][0]["subject"]) == (200, "LOCA")
    assert "waterfall" in (tmp_path / "why.html").read_text(encoding="utf-8")

    refused = subprocess.run([*program, "--at", "99999"], capture_output=True, text=True)
    assert (refused.returncode, refused.stderr) == (
        2,
        "corewatch: --at 99999: the recording ends at 3380 s\n",
    )
