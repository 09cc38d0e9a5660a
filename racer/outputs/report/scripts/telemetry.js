// Ties the traces to the map of the laps' lines. Both have one point for each of the same distances.
{
  const traces = document.getElementById("traces");
  const { x0, dx } = traces.data[0];
  const MARGIN = 25; // metres around a stretch that the map zooms to
  let cursor = 0;
  const map = new TrackMap(document.getElementById("map"), () => moveCursor(cursor));
  const laps = content.telemetry.map(({ trackPos, colour, dashed }) => {
    const points = trackPos.flatMap((value, index) => (value === null ? [] : [locate(x0 + dx * index, value)]));
    draw(map.ground, "path", { d: pathOf(points), stroke: colour, "stroke-width": 1.6, "stroke-dasharray": dashed ? "4 3" : "none" });
    return { points, colour };
  });
  for (const lap of laps.toReversed()) lap.dot = map.addCar(lap.colour);

  function moveCursor(index) {
    cursor = index;
    for (const { points, dot } of laps) map.put(dot, points[index] ?? points.at(-1));
  }

  function follow(event) {
    const { left, top } = map.svg.getBoundingClientRect();
    const distances = laps[0].points.map((point) => {
      const [x, y] = map.pixel(point);
      return Math.hypot(left + x - event.clientX, top + y - event.clientY);
    });
    moveCursor(distances.indexOf(Math.min(...distances)));
    Plotly.Fx.hover(traces, { xval: x0 + dx * cursor });
  }
  for (const kind of ["mousemove", "click"]) map.svg.addEventListener(kind, follow);
  map.svg.addEventListener("mouseleave", () => Plotly.Fx.unhover(traces));
  traces.on("plotly_hover", (event) => moveCursor(event.points[0].pointIndex));

  traces.on("plotly_relayout", () => {
    const { range } = traces.layout.xaxis;
    const [first, last] = range.map((metres) => Math.max(0, Math.round((metres - x0) / dx)));
    const shown = laps[0].points.slice(first, last + 1);
    if (!shown.length || shown.length === laps[0].points.length) return map.show(WHOLE_TRACK);
    map.show(boxAround(shown).map((edge, side) => edge + (side < 2 ? -MARGIN : MARGIN)));
  });
}
