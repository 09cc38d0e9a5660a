// A map of the track. The road is drawn in metres; pins, such as dots and numbers, keep their size in pixels.
const BORDER = 28; // pixels around what a map shows

function draw(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

// Between the two nearest of evenly spaced values.
function between(values, index) {
  const first = Math.max(0, Math.min(Math.floor(index), values.length - 1));
  const next = values[first + 1] ?? values[first];
  return values[first] + (next - values[first]) * Math.max(0, index - first);
}

// The point in metres, from SCR's distFromStart and trackPos.
function locate(place, trackPos) {
  const { length, left, right } = content.track;
  const index = ((((place / length) % 1) + 1) % 1) * (left[0].length - 1);
  return [0, 1].map((axis) => (between(left[axis], index) * (1 + trackPos) + between(right[axis], index) * (1 - trackPos)) / 2);
}

const pointsOf = ([xs, ys]) => xs.map((x, index) => [x, ys[index]]);
const pathOf = (points) => "M" + points.join("L");
const EDGES = [pointsOf(content.track.left), pointsOf(content.track.right)];

function boxAround(points) {
  const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
  return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
}
const WHOLE_TRACK = boxAround(EDGES.flat());

class TrackMap {
  constructor(svg, onMove) {
    Object.assign(this, { svg, onMove, box: WHOLE_TRACK, ground: draw(svg, "g") });
    draw(this.ground, "path", { class: "road", d: EDGES.map(pathOf).join("") });
    draw(this.ground, "path", { class: "line", d: pathOf([locate(0, 1.6), locate(0, -1.6)]) });
    this.signs = content.track.signs.map(([text, place, side]) => ({ place, side, pin: draw(svg, "text", {}, text) }));
    new ResizeObserver(() => this.show(this.box)).observe(svg);
  }

  show(box) {
    const { width, height } = this.svg.getBoundingClientRect();
    const [left, top, right, bottom] = (this.box = box);
    this.scale = Math.min((width - 2 * BORDER) / (right - left), (height - 2 * BORDER) / (bottom - top));
    this.origin = [(width - this.scale * (left + right)) / 2, (height - this.scale * (top + bottom)) / 2];
    this.ground.setAttribute("transform", `translate(${this.origin}) scale(${this.scale})`);
    for (const { place, side, pin } of this.signs) {
      const [middle, edge] = [0, side].map((trackPos) => this.pixel(locate(place, trackPos)));
      const halfWidth = Math.hypot(edge[0] - middle[0], edge[1] - middle[1]);
      this.put(pin, locate(place, side * (1 + BORDER / 2 / halfWidth)));
    }
    this.onMove();
  }

  pixel(point) {
    return point.map((metres, axis) => this.origin[axis] + this.scale * metres);
  }

  put(pin, point) {
    pin.setAttribute("transform", `translate(${this.pixel(point)})`);
  }

  addCar(colour, name = "") {
    const pin = draw(this.svg, "g", { class: "car" });
    draw(pin, "circle", { r: 6.5, fill: colour });
    draw(pin, "text", { x: 10 }, name);
    return pin;
  }
}
