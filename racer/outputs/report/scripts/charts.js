// Draws each chart into the element of its name, in the page's light or dark colours.
const DARK = matchMedia("(prefers-color-scheme: dark)");

function theme() {
  const colour = (name) => getComputedStyle(document.body).getPropertyValue(name).trim();
  const axis = { gridcolor: colour("--rule"), zerolinecolor: colour("--road"), spikecolor: colour("--faint"), automargin: true };
  const font = { family: "system-ui, sans-serif", size: 12, color: colour("--ink") };
  return { layout: { font, paper_bgcolor: "transparent", plot_bgcolor: "transparent", xaxis: axis, yaxis: axis } };
}

for (const [name, { data, layout }] of Object.entries(content.charts)) {
  const chart = document.getElementById(name);
  // Plotly would take a swipe for a zoom. Kept from it, a swipe scrolls, and a tap arrives as a mouse would.
  chart.addEventListener("touchstart", (event) => event.stopPropagation(), { capture: true, passive: true });
  Plotly.newPlot(chart, data, { ...layout, template: theme() }, { responsive: true, displayModeBar: false });
  DARK.addEventListener("change", () => Plotly.relayout(chart, { template: theme() }));
}
