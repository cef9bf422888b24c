"""What all the commands share."""

from importlib.metadata import version

from tests.corewatch.program import corewatch


def test_the_version():
    assert corewatch("--version").stdout == f"corewatch {version('corewatch')}\n"


def test_help_cuts_no_summary_short():
    assert "..." not in corewatch("-h").stdout.partition("Commands:")[2]
    assert "..." not in corewatch("study", "-h").stdout.partition("Commands:")[2]


def test_a_variable_stands_for_an_option(monkeypatch, tmp_path):
    (tmp_path / "a.csv").write_text("time,P\n0,150\n")
    monkeypatch.setenv("COREWATCH_PLANT", "absent.toml")
    done = corewatch("assess", tmp_path, status=2)
    assert done.stderr == "corewatch: absent.toml: No such file or directory\n"
