import subprocess

import numpy as np
import pytest
from playwright.sync_api import expect
from plotly.graph_objects import Figure, Scatter

from monitor.reports.debrief import figures
from monitor.reports.debrief.course import Course
from monitor.reports.debrief.report import report
from monitor.reports.page import Facts, Heading, Mark, Table, document
from producers.simulation.drills import drill
from tests.board.records import assessment
from tests.board.running import corewatch

HTML = '</script><a href="x">&amp;'


def opened(page, path):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    expect(page.locator("figure > div:not(.js-plotly-plot)")).to_have_count(0)
    assert requests == [path.as_uri()]


def test_text_stays_text_in_every_part_of_a_page(page, tmp_path):
    figure = Figure(Scatter(x=[HTML], y=[1], name=HTML), {"title": {"text": HTML}})
    parts = [HTML, Heading(HTML), Table([HTML], [[Mark(HTML, "red")]]), Facts({HTML: HTML}), figure]
    (tmp_path / "page.html").write_text(document(HTML, parts), encoding="utf-8")
    opened(page, tmp_path / "page.html")
    expect(page.locator("h1, p, h2, th, td, dt, dd, figcaption, .xtick")).to_have_text([HTML] * 9)
    assert page.locator("main a[href], main a[*|href]").count() == 0


@pytest.mark.long
def test_the_debrief_of_a_loss_of_coolant(page, bundle, tmp_path):
    values = drill(bundle, "LOCA", 60, onset_s=100, duration_s=900)
    values[40:50, bundle.plant.tags.index("TRB")] = np.nan
    recording, out = tmp_path / "<i>.csv", tmp_path / "new" / "debrief.html"
    table = np.column_stack([10 * np.arange(len(values)), values])
    header = ",".join(["TIME", *bundle.plant.tags])
    np.savetxt(recording, table, delimiter=",", header=header, comments="")
    subprocess.run(corewatch("report", recording, "--out", out), check=True)
    opened(page, out)
    expect(page.locator("h1")).to_have_text("Debrief: <i>")
    expect(page.locator("dd").first).to_contain_text("Loss of coolant")
    expect(page.locator("tr", has_text="first out")).to_have_count(1)
    expect(page.locator("h2", has_text="Why LOCA")).to_be_visible()
    expect(page.locator("tr", has_text="TRB").filter(has_text="400 s")).to_have_count(1)


def test_a_printed_plot_fits_the_page(page, tmp_path):
    (tmp_path / "page.html").write_text(document("", [Figure(Scatter(x=[0], y=[1]))]), "utf-8")
    opened(page, tmp_path / "page.html")
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.add_style_tag(content="html { width: 718px }")  # paper narrows a page with no resize event
    plot = page.locator("figure svg").first
    assert plot.bounding_box()["width"] <= 718 and plot.get_attribute("viewBox")


def test_a_pdf_is_not_written_as_html(tmp_path):
    command = corewatch("report", "any.csv", "--out", tmp_path / "r.pdf")
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "print the page" in done.stderr) == (2, True)


def test_a_slip_cannot_overwrite_the_recording(tmp_path):
    (path := tmp_path / "run.csv").write_text("kept")
    done = subprocess.run(corewatch("report", path, "--out", path), capture_output=True, text=True)
    assert (done.returncode, path.read_text()) == (2, "kept") and ".html" in done.stderr


def course(plant, values, **fields):
    times = plant.period_s * np.arange(len(values))
    return Course(plant, times, values, (assessment(time=time, **fields) for time in times))


def test_a_recording_with_no_readings_is_not_called_healthy(bundle):
    plant = bundle.plant
    lost = {"sensors": dict.fromkeys(plant.tags, "missing"), "safety": {"inventory": "unknown"}}
    text = report(bundle, course(plant, np.full((3, 46), np.nan), label="unknown", **lost))
    assert "Cannot be judged" in text and "inventory unknown" in text
    assert "not seen" not in text and "all green" not in text


@pytest.mark.parametrize("rows", [50, 30_000])
def test_a_trend_keeps_its_spike_and_its_hole_at_any_length(plant, rows):
    values = np.ones((rows, 1))
    values[17], values[31] = 99, np.nan
    line = figures.line(course(plant, values), 0)
    assert len(line.y) <= figures.POINTS + 2
    assert np.nanmax(line.y) == 99 and np.isnan(line.y).any()
