// Trends, drawn by plotly. Titles are the page's own, so no user's text reaches plotly's markup.

import { h } from "./dom.js";
import { redraw } from "./state.js";

const INK = "#1c2126";
const BLUE = "#2a5d8f";
const RETRY_MS = 2000;
let script;

function ready() {
  const onerror = () => (script.remove(), setTimeout(() => (script = null), RETRY_MS));
  const source = { src: "static/plotly.js", onload: redraw, onerror };
  script ??= document.head.appendChild(Object.assign(document.createElement("script"), source));
  return Boolean(window.Plotly);
}

/**
 * `past` is {x, y} and `band` is {x, y, low, high}, in seconds from now. The y axis covers at
 * least `leastSpan`, so that noise does not look like a transient.
 */
export function chart(spec) {
  const paint = (node) => {
    const drawn = JSON.stringify([spec, node.clientWidth, node.clientHeight]);
    if (!ready() || node.drawn === drawn) return;
    node.drawn = drawn;
    if (!queue.size) setTimeout(paintNext);
    queue.set(node, spec);
  };
  return h(".chart", { paint });
}

// One chart a turn, so that clicks get through on a slow machine.
const queue = new Map();

function paintNext() {
  const [[node, spec]] = queue;
  queue.delete(node);
  if (queue.size) setTimeout(paintNext);
  if (node.isConnected) Plotly.react(node, ...figure(spec, node), { displayModeBar: false });
}

function figure({ past, band, estimate, limits = [], span, leastSpan, doubted }, node) {
  const [scale, unit] = span[1] - span[0] > 300 ? [60, " min"] : [1, " s"];
  const line = (x, y, style, more) => ({
    x: x.map((t) => t / scale),
    y,
    mode: "lines",
    line: style,
    ...more,
  });
  const hover = { hovertemplate: `%{y:.4~g} at %{x:.1f}${unit}<extra></extra>` };
  const edge = { hoverinfo: "skip" };
  const traces = [];
  if (band) {
    const fillcolor = doubted ? "rgba(89, 99, 109, 0.14)" : "rgba(42, 93, 143, 0.2)";
    traces.push(
      line(band.x, band.low, { width: 0 }, edge),
      line(band.x, band.high, { width: 0 }, { ...edge, fill: "tonexty", fillcolor }),
      line(
        band.x,
        band.y,
        { color: doubted ? "#59636d" : BLUE, width: 2, dash: past ? "dot" : "solid" },
        hover,
      ),
    );
  }
  if (past) traces.push(line(past.x, past.y, { color: INK, width: 1.7 }, hover));
  if (estimate != null) {
    const marker = { color: "#7a2f9e", size: 9, symbol: "diamond-open", line: { width: 2 } };
    traces.push({ x: [0], y: [estimate], mode: "markers", marker, ...hover });
  }
  const rem = parseFloat(getComputedStyle(document.documentElement).fontSize);
  const axis = {
    gridcolor: "#e3e6e9",
    zeroline: false,
    fixedrange: true,
    ticklabelstandoff: Math.round(rem / 4),
  };
  const layout = {
    width: node.clientWidth,
    height: node.clientHeight,
    margin: { l: 3 * rem, r: 0.8 * rem, t: 0.3 * rem, b: 1.6 * rem },
    font: { family: getComputedStyle(node).fontFamily, size: 0.75 * rem, color: "#59636d" },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    showlegend: false,
    xaxis: {
      ...axis,
      range: span.map((t) => t / scale),
      ticksuffix: unit,
      nticks: 4,
      tickangle: 0,
      zeroline: true,
      zerolinecolor: "#9aa3ab",
    },
    yaxis: { ...axis, range: range(traces, limits, leastSpan), nticks: 5 },
    shapes: limits.map((y) => ({
      type: "line",
      xref: "paper",
      x0: 0,
      x1: 1,
      y0: y,
      y1: y,
      line: { color: "#8a5a1e", width: 1, dash: "4px,3px" },
    })),
  };
  return [traces, layout];
}

/** The data, and any limit that is near enough to matter. */
function range(traces, limits, leastSpan) {
  const values = traces.flatMap((trace) => trace.y).filter((value) => value !== null);
  if (!values.length) return [0, 1];
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const [middle, reach] = [(low + high) / 2, Math.max(high - low, leastSpan)];
  const near = limits.filter((limit) => Math.abs(limit - middle) < 1.2 * reach);
  return [
    Math.min(middle - reach / 2, ...near) - reach / 10,
    Math.max(middle + reach / 2, ...near) + reach / 10,
  ];
}
