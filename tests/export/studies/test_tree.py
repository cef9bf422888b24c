import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import accuracy_score, precision_recall_fscore_support

from export.studies.tree import selection
from export.studies.tree.paths import roundest_between, top
from export.studies.tree.samples import LabelledRows, from_table
from export.studies.tree.selection import Candidate, Problem
from monitor.errors import InputError

TINY = "--max-leaf 2 --max-trees 6 --folds 2 --repeats 3"


def noisy_samples(seed, lost=0.0):
    rng = np.random.default_rng(seed)
    values = rng.standard_normal((200, 3)) * [1, 1e-9, 1] + [0, 0, 1.7e9]
    labels = np.digitize(values[:, 0] + rng.standard_normal(200), [-1, 1]).astype(str)
    values[rng.random(values.shape) < lost] = np.nan
    return LabelledRows(["a", "b", "c"], [""] * 3, values, labels)


def table(tmp_path, **columns):
    pl.DataFrame(columns).write_csv(tmp_path / "table.csv")
    return tmp_path / "table.csv"


def test_a_table_gives_the_rules_that_made_it(study, tmp_path):
    rng = np.random.default_rng(0)
    pressure, level = rng.choice([120, 125, 135, 140], 400), rng.choice([10, 30], 400)
    labels = np.where(pressure > 130, "fine", np.where(level < 20, "leak", "cooling"))
    columns = {"P (bar)": pressure, "level (%)": level, "idle": rng.random(400), "Kind": labels}
    read = study("tree", table(tmp_path, **columns), options=f"--label kind {TINY}")
    assert read("table-rules").select("if", "then").rows() == [
        ("P < 130 bar and level < 20 %", "leak 100.0%"),
        ("P < 130 bar and level > 20 %", "cooling 100.0%"),
        ("P > 130 bar", "fine 100.0%"),
    ]
    assert read("table-splits").select("mean", "relative error").unique().rows() == [(1, 0)]
    confusion = read("table-confusion-test").drop("true").to_numpy()
    assert confusion.sum() == np.trace(confusion) == 80


def test_runs_give_their_rule_under_both_protocols(study, toy):
    read = study("tree", *toy, options=TINY)
    for protocol in ("paper", "held-out"):
        rules = read(f"{protocol}-rules").select("if", "then").rows()
        assert rules == [("HEAT < 300 °C", "leak 100.0%"), ("HEAT > 300 °C", "fire 100.0%")]
    assert read("held-out-classes")["test rows"].to_list() == [4 * 79, 4 * 79]


def test_holding_groups_out_shows_a_tree_that_only_remembers_runs(study, tmp_path):
    run = np.arange(60).repeat(10)
    path = table(tmp_path, run=run, reading=run * 1.5, kind=np.where(run % 2, "odd", "even"))

    def accuracy(options):
        splits = study("tree", path, options=f"--label kind {options} {TINY}")("table-splits")
        return splits.filter(rows="test", metric="accuracy")["mean"].item()

    assert accuracy("--feature reading") == 1
    assert accuracy("--group run") < 0.6
    assert "No tree passed both filters" in (tmp_path / "tree.html").read_text(encoding="utf-8")


def test_the_default_sweep_is_the_papers():
    kinds = [each.kind for each in selection.grid(30, 96)]
    assert (kinds.count("tree"), kinds.count("forest")) == (30, 600)


@pytest.mark.parametrize(
    ("train", "test", "verdict"),
    [(0.99, 0.93, "overfit"), (0.81, 0.79, "underfit"), (0.85, 0.81, "kept")],
)
def test_filters(train, test, verdict):
    assert selection.verdict(np.array([[train] * 4, [test] * 4])) == verdict


@settings(max_examples=8)
@given(st.integers(0, 1000))
def test_a_forest_cut_short_scores_as_scikit_learns_own(seed):
    problem = Problem.of(noisy_samples(seed, lost=0.1))
    train, test = split = problem.splits(np.arange(200), 1, seed)[0]
    ours = selection.score(problem, [Candidate(3, 6), Candidate(3, 11)], split, seed)
    forest = RandomForestClassifier(6, min_samples_leaf=3, random_state=seed)
    said = forest.fit(problem.ranks[train], problem.codes[train]).predict(problem.ranks[test])
    precision, recall, f1, _ = precision_recall_fscore_support(
        problem.codes[test], said, average="weighted", zero_division=0
    )
    theirs = [precision, accuracy_score(problem.codes[test], said), recall, f1]
    assert ours[Candidate(3, 6)][selection.TEST] == pytest.approx(theirs)


@settings(max_examples=30)
@given(st.integers(0, 1000), st.sampled_from([0, 0.2]))
def test_paths_in_plant_units_hold_the_rows_of_the_trees_leaves(seed, lost):
    samples = noisy_samples(seed, lost)
    problem = Problem.of(samples)
    model = problem.tree(5, np.arange(150), seed)
    leaves = model.apply(problem.ranks)
    taken = [end.holds(samples.values) for end in top(model, problem, 100).ends()]
    assert np.array_equal(taken, [leaves == leaf for leaf in np.unique(leaves)])


@pytest.mark.parametrize(
    ("low", "high", "cut"), [(125, 135, 130), (0.121, 0.128, 0.124), (-1, 1, 0), (1, 2, 1.5)]
)
def test_thresholds_are_round(low, high, cut):
    assert roundest_between(low, high) == cut


def test_a_rare_class_survives_thinning():
    labels = np.array(["common"] * 5000 + ["rare"] * 5)
    problem = Problem.of(LabelledRows(["a"], [""], np.zeros((5005, 1)), labels))
    rows = problem.thinned(np.arange(5005), 100, seed=0)
    assert len(rows) <= 105
    assert (labels[rows] == "rare").sum() == 5


def test_a_table_as_people_save_it_reads_like_the_clean_one(tmp_path):
    rows = [(f"{n}.5", ["open", "shut"][n % 2], ["leak", "fine"][n > 9]) for n in range(24)]
    clean, saved = tmp_path / "clean.csv", tmp_path / "saved.csv"
    clean.write_text("P,valve,kind\n" + "\n".join(map(",".join, rows)))
    lines = [";".join(row).replace(".", ",") for row in rows]
    lines[5] = lines[5].upper()
    saved.write_text("\ufeffMy runs\r\n\r\nP;valve;KIND\r\n" + "\r\n;;\r\n".join(lines), "utf-8")
    first, second = (from_table(path, "kind", [], None) for path in (clean, saved))
    assert first.features == second.features == ["P", "valve=open", "valve=shut"]
    assert np.array_equal(first.values, second.values)
    assert np.array_equal(first.labels, second.labels)
    assert not second.remarks


def test_what_is_left_out_of_a_table_is_said(tmp_path):
    readings = ["Bad Input"] * 25 + [str(n) for n in range(5)]
    notes, kinds = [f"note {n}" for n in range(30)], [None, *"ab" * 14, "a"]
    samples = from_table(table(tmp_path, P=readings, note=notes, kind=kinds), "kind", [], None)
    assert (samples.features, np.isnan(samples.values).sum()) == (["P"], 24)
    for words in ("no label", "'Bad Input'", "'note' is left out"):
        assert words in " ".join(samples.remarks)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,x\n", "one column named 'kind' among 'a', 'b'"),
        ("a,kind\n", "found none"),
        ("a,kind\n" + "1,x\n" * 30, "2 to 100 classes, got 1"),
        ("a,kind\n1,x\n2,y\n", "at least 20 labelled rows, got 2"),
        ("a,a,kind\n1,2,x\n", "each column's name once"),
        ("kind,\nx,\ny,\n", "a column of features"),
        ("a,kind\n1,x\n2,y\n1.2.3,y\n", "row 4, column 'a'"),
    ],
)
def test_a_bad_table_is_refused(tmp_path, text, message):
    (tmp_path / "bad.csv").write_text(text)
    with pytest.raises(InputError, match=rf"bad\.csv: .*{message}"):
        from_table(tmp_path / "bad.csv", "kind", [], None)


def test_labels_stay_text(study, tmp_path):
    path = table(tmp_path, a=range(200), kind=["=1+1"] * 100 + ["<img src=x>"] * 100)
    read = study("tree", path, options=f"--label kind {TINY}")
    assert read("table-classes")["class"].to_list() == ["<img src=x>", "'=1+1"]
    assert "<img src=x>" not in (tmp_path / "tree.html").read_text(encoding="utf-8")
