"""The few kinds of panel that the dashboards are made of."""

from collections.abc import Iterable, Mapping
from typing import Any

from grafana_foundation_sdk.builders import (
    common,
    prometheus,
    stat,
    statetimeline,
    table,
    timeseries,
)
from grafana_foundation_sdk.builders import dashboard as build
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.common import (
    BigValueColorMode,
    BigValueGraphMode,
    BigValueTextMode,
    DataSourceRef,
    VisibilityMode,
)
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

SOURCE = DataSourceRef("prometheus", "prometheus")
SCHEMA = 41  # that of Grafana 12.1, which docker-compose.yml pins. The SDK would write a later one
GREY, PURPLE, YELLOW, ORANGE, RED = "#8d969f", "#7a2f9e", "#f5cb1e", "#f08019", "#c4161c"

Words = Mapping[int, tuple[str, str]]  # a value's text and colour


def dashboard(name: str, title: str, panels: Iterable[Any], variables: Iterable[Any] = ()) -> Any:
    links = build.DashboardLink("Corewatch").type(model.DashboardLinkType.DASHBOARDS)
    board = build.Dashboard(f"Corewatch: {title}").uid(f"corewatch-{name}").tags(["corewatch"])
    board.refresh("5s").time("now-15m", "now").tooltip(model.DashboardCursorSync.CROSSHAIR)
    board.link(links.tags(["corewatch"]).keep_time(True))
    for each in variables:
        board.with_variable(each)
    for number, panel in enumerate(panels, 1):
        board.with_panel(panel.id(number).datasource(SOURCE))
    built = board.build()
    built.schema_version = SCHEMA
    built.links[0].placement = None  # beside the time picker, and not in a menu
    return built


def variable(name: str, series: str, key: str) -> Any:
    choices = build.QueryVariable(name).datasource(SOURCE).query(f"label_values({series}, {key})")
    choices.refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
    return choices.sort(model.VariableSort.NATURAL_ASC)


def every(choices: Any) -> Any:
    """A variable that starts with all of its values chosen."""
    everything = model.VariableOption(text="All", value="$__all")
    return choices.multi(True).include_all(True).current(everything)


def figure(
    title: str, expr: str, alarm: tuple[float, str] | None = None, words: Words | None = None
) -> Any:
    """The present value, coloured from `alarm`'s level up. Without data it says so in purple."""
    panel = stat.Panel().title(title).span(4).height(4).with_target(_query(expr).instant())
    panel.graph_mode(BigValueGraphMode.NONE).color_mode(BigValueColorMode.BACKGROUND_SOLID)
    panel.reduce_options(common.ReduceDataOptions().calcs(["last"]))
    nothing = model.DashboardSpecialValueMapOptions(
        model.SpecialValueMatch.NULL_AND_NAN, model.ValueMappingResult("no data", PURPLE)
    )
    mappings = [model.SpecialValueMap(nothing), *(_mappings(words) if words else [])]
    return panel.thresholds(_steps(alarm)).mappings(mappings)


def label(title: str, expr: str, name: str) -> Any:
    """A figure that shows one of its series' labels in place of the value."""
    target = _query(expr, f"{{{{{name}}}}}").instant()
    return figure(title, expr).targets([target]).text_mode(BigValueTextMode.NAME)


def trend(title: str, unit: str, queries: Mapping[str, str]) -> Any:
    """`queries` holds each line's legend and expression."""
    panel = timeseries.Panel().title(title).unit(unit).span(8).height(8)
    for letter, (legend, expr) in zip("ABCDE", queries.items(), strict=False):
        panel.with_target(_query(expr, legend).range().ref_id(letter))
    return panel.legend(common.VizLegendOptions().show_legend(True))


def banded(title: str, queries: Mapping[str, str], each: str) -> Any:
    """A trend for each value of a variable, shaded between the lines called `low` and `high`."""
    panel = trend(title, "none", queries).span(24).repeat(each).max_per_row(3)
    edge = [_set("custom.lineWidth", 0), _set("color", {"mode": "fixed", "fixedColor": "#2a5d8f"})]
    fill = [_set("custom.fillBelowTo", "low"), _set("custom.fillOpacity", 20)]
    return panel.override_by_name("low", edge).override_by_name("high", edge + fill)


def timeline(title: str, expr: str, legend: str, words: Words) -> Any:
    panel = statetimeline.Panel().title(title).span(12).height(8).fill_opacity(85)
    panel.with_target(_query(expr, legend).range()).merge_values(True)
    panel.color_scheme(build.FieldColor().mode(model.FieldColorModeId.FIXED).fixed_color(GREY))
    return panel.show_value(VisibilityMode.AUTO).mappings(_mappings(words))


def listing(
    title: str, expr: str, value: str, unit: str = "none", words: Words | None = None
) -> Any:
    """A row for each series, largest value first. A unit's name leads to its dashboard."""
    panel = table.Panel().title(title).span(8).height(9)
    panel.with_target(_query(expr).instant().format(PromQueryFormat.TABLE))
    tidy = {"excludeByName": {"Time": True}, "renameByName": {"Value": value}}
    panel.with_transformation(model.DataTransformerConfig("organize", options=tidy))
    panel.sort_by([common.TableSortByFieldState().display_name(value).desc(unit != "s")])
    link = {"title": "Open", "url": "/d/corewatch-unit?var-unit=${__value.raw:percentencode}"}
    look = [_set("unit", unit)]
    if words:
        look += [_set("mappings", _mappings(words))]
        look += [_set("custom.cellOptions", {"type": "color-background", "mode": "basic"})]
    return panel.override_by_name("unit", [_set("links", [link])]).override_by_name(value, look)


def _query(expr: str, legend: str = "") -> prometheus.Dataquery:
    return prometheus.Dataquery().ref_id("A").expr(expr).legend_format(legend or "__auto")


def _set(name: str, value: object) -> model.DynamicConfigValue:
    return model.DynamicConfigValue(name, value)


def _steps(alarm: tuple[float, str] | None) -> build.ThresholdsConfig:
    steps = [model.Threshold(None, GREY), *([model.Threshold(*alarm)] if alarm else [])]
    return build.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps)


def _mappings(words: Words) -> list[Any]:
    results = {str(value): model.ValueMappingResult(*look) for value, look in words.items()}
    return [model.ValueMap(results)]
