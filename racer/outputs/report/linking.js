// Draws the charts of charts.py, and ties the traces to the map. Both have one point for each of the same distances.
const { charts, laps } = JSON.parse(document.getElementById("content").textContent);
const config = { responsive: true, displaylogo: false, modeBarButtonsToRemove: ["select2d", "lasso2d", "sendChartToCloud"] };
for (const [id, chart] of Object.entries(charts)) Plotly.newPlot(id, chart.data, chart.layout, config);

const traces = document.getElementById("traces");
const map = document.getElementById("map");
const lines = map.data.slice(0, laps);
const { x0, dx } = traces.data[0];
const MARGIN = 25; // metres around a stretch that the map zooms to

function moveCursor(point) {
  const places = { x: [lines.map((line) => line.x[point])], y: [lines.map((line) => line.y[point])] };
  Plotly.restyle(map, places, map.data.length - 1);
}

function span(values) {
  const known = values.filter((value) => value !== null);
  return [Math.min(...known) - MARGIN, Math.max(...known) + MARGIN];
}

traces.on("plotly_hover", (event) => moveCursor(event.points[0].pointIndex));

map.on("plotly_hover", (event) => {
  const { curveNumber, pointIndex } = event.points[0];
  if (curveNumber < laps) Plotly.Fx.hover(traces, { xval: x0 + dx * pointIndex });
});
map.on("plotly_unhover", () => Plotly.Fx.unhover(traces));

traces.on("plotly_relayout", () => {
  const { range, autorange } = traces.layout.xaxis;
  const [first, last] = range.map((metres) => Math.max(0, Math.round((metres - x0) / dx)));
  const [x, y] = [lines[0].x.slice(first, last + 1), lines[0].y.slice(first, last + 1)];
  if (autorange || !x.length) Plotly.relayout(map, { "xaxis.autorange": true, "yaxis.autorange": true });
  else Plotly.relayout(map, { "xaxis.range": span(x), "yaxis.range": span(y) });
});
