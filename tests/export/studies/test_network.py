import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pgmpy.inference import VariableElimination
from pgmpy.readwrite import BIFReader

from export.studies.network.analysis import predict
from export.studies.network.graph import BUILT_IN, load_graph, sensors_of
from export.studies.network.levels import BEYOND, LOST, Levels
from export.studies.network.model import DiscreteNetwork
from monitor.errors import InputError

pytestmark = pytest.mark.long

GRAPH = {"a": (), "b": ("a",), "severity": ("a", "b"), "c": ("severity", "b"), "d": ("c",)}


def columns(**lists):
    return {name: np.array(each, float) for name, each in lists.items()}


def full_network(seed):
    """Trained on enough rows to have seen every parent state."""
    rng = np.random.default_rng(seed)
    shared = rng.random(2000)
    return DiscreteNetwork(
        GRAPH, {node: shared + 2 * rng.random(2000) for node in GRAPH}, 3, "quantile"
    )


def graph_file(tmp_path, text):
    (tmp_path / "graph.toml").write_text(f"format = 1\n[parents]\n{text}")
    return tmp_path / "graph.toml"


def test_a_sensor_that_is_the_size_tells_all(study, toy, tmp_path):
    graph = graph_file(tmp_path, '"sump level" = ["hole"]\nseverity = ["sump level", "IDLE"]')
    read = study("network", *toy, "--graph", graph, options="--scenario LEAK --levels 4")
    for protocol in ("paper", "held-out"):
        predictions = read(f"leak-{protocol}-predictions")
        assert predictions["mean"].to_numpy() == pytest.approx(predictions["actual"].to_numpy())
    information = dict(read("leak-held-out-sensitivity")[:, :2].rows())
    assert information == pytest.approx({"SUMP LEVEL": 2, "IDLE": 0}, abs=0.03)
    # The internal stands in for the lost sensor, but only under the paper's protocol.
    paper, held_out = (dict(read(f"leak-{p}-lost")[:, :2].rows()) for p in ("paper", "held-out"))
    assert paper == pytest.approx({"HOLE": 1, "SUMP LEVEL": 1, "IDLE": 1})
    assert held_out == pytest.approx({"SUMP LEVEL": 0, "IDLE": 1}, abs=0.05)
    cause = read("leak-held-out-causes").filter(**{"severity level": 3}).row(0, named=True)
    assert (cause["node"], cause["probability"]) == ("SUMP LEVEL", pytest.approx(1))
    assert cause["above"] < 40 < cause["up to"]
    exported = BIFReader(str(tmp_path / "network-leak-held-out-network.bif")).get_model()
    answer = VariableElimination(exported).query(["severity"], {"SUMP_LEVEL": "L2", "IDLE": "L0"})
    assert answer.values == pytest.approx([0, 0, 1, 0])


def test_another_plant_gets_a_graph_of_its_own(study, toy):
    read = study("network", *toy, options="--protocol held-out --levels 4 --until-s 300")
    assert set(read("fire-held-out-levels")["node"]) == {"severity", "age", "TANK", "SUMP LEVEL"}
    assert len(read("fire-held-out-predictions")) == 4 * 30


@settings(max_examples=15)
@given(st.integers(0, 1000))
def test_batched_answers_are_pgmpys_whatever_is_lost(seed):
    network, rng = full_network(seed), np.random.default_rng(seed)
    rows = {n: np.where(rng.random(8) < 0.4, np.nan, rng.uniform(0.5, 2.5, 8)) for n in GRAPH}
    answer, codes = network.infer(rows), network.codes(rows)
    exact = VariableElimination(network.model)
    for row, ours in enumerate(answer.probabilities):
        evidence = {n: f"L{codes[n][row]}" for n in sensors_of(GRAPH) if codes[n][row] != LOST}
        assert ours == pytest.approx(exact.query(["severity"], evidence).values)
    assert answer.unseen == pytest.approx(0, abs=1e-9)


def test_backward_diagnosis_is_pgmpys():
    network = full_network(0)
    exact = VariableElimination(network.model)
    for node in sensors_of(GRAPH):
        theirs = [exact.query([node], {"severity": f"L{k}"}).values for k in range(3)]
        assert network.diagnose(node) == pytest.approx(np.array(theirs))


def test_an_unseen_parent_state_or_a_reading_beyond_training_gives_no_confidence():
    training = columns(a=[0, 1] * 9, b=[0, 1] * 9, severity=[10, 90] * 9)
    network = DiscreteNetwork({"a": (), "b": (), "severity": ("a", "b")}, training, 2, "even")
    rows = columns(a=[1, 0, 50], b=[1, 1, 1], severity=[0, 0, 0])
    assert network.infer(rows).probabilities.tolist() == [[0, 1], [0.5, 0.5], [0.5, 0.5]]
    prediction = predict(network, rows)
    assert prediction.unseen.tolist() == [0, 1, 1]
    assert (prediction.low[1:] <= 10).all()
    assert (prediction.high[1:] >= 90).all()


def test_a_severity_cannot_win_by_never_having_been_seen():
    """Only small faults were seen late, and never with this reading. pgmpy is sure of a large."""
    training = columns(severity=[10, 10, 90], age=[0, 1, 0], a=[0, 0, 1])
    network = DiscreteNetwork(
        {"severity": (), "age": (), "a": ("severity", "age")}, training, 2, "even"
    )
    naive = VariableElimination(network.model).query(["severity"], {"age": "L1", "a": "L1"})
    assert naive.values.tolist() == [0, 1]
    answer = network.infer(columns(severity=[0], age=[1], a=[1]))
    assert answer.probabilities.tolist() == [[0.5, 0.5]]


@given(st.lists(st.integers(-999, 999), min_size=1), st.integers(2, 20), st.booleans())
def test_every_training_reading_has_a_level(numbers, count, even):
    values = np.array(numbers) / 7
    levels = Levels.fit(values, count, "even" if even else "quantile")
    assert levels(values).min() >= 0
    assert len(levels) <= count
    assert levels(np.array([np.nan, 1e9, -1e9])).tolist() == [LOST, BEYOND, BEYOND]


def test_even_levels_are_the_rounded_share_of_the_range():
    values = np.random.default_rng(0).uniform(3, 8, 500)
    share = (values - values.min()) / np.ptp(values)
    assert (Levels.fit(values, 10, "even")(values) == np.round(share * 9)).all()


def test_the_built_in_graphs_have_the_papers_nodes():
    counts = [len(sensors_of(load_graph(BUILT_IN / f"{name}.toml"))) for name in ("LOCA", "SLBIC")]
    assert counts == [18, 17]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ('severity = ["FEED"]\nFEED = ["severity"]', "", "no cycle, got .*FEED"),
        ('TANK = ["FEED"]', "", "a node 'severity'"),
        ('severity = "FEED"', "", "Expected `array`"),
        ('severity = ["FOOD"]', "", "among .*'FEED'.*got 'FOOD'"),
        ('severity = ["FEED", "TANK", "IDLE"]', "--levels 100", "100,000,000 cells"),
        ('severity = ["FEED"]', "--from-s 9000", "within the chosen ages"),
        ('severity = ["HOLE"]', "--protocol held-out", "does not read ..HOLE"),
        ('severity = ["FEED"]', "--scenario flood", "among 'leak', 'fire', got 'flood'"),
    ],
)
def test_bad_input_is_refused(study, toy, tmp_path, text, options, message):
    with pytest.raises(InputError, match=message):
        study("network", *toy, "--graph", graph_file(tmp_path, text), options=options)
