// Moves the cars over the map, and ties the map to the tables of incidents and passes.
{
  const { period, cars, incidents } = content.replay;
  const [slider, play, pace, closeUp, clock, order] = ["slider", "play", "pace", "close-up", "clock", "order"].map((id) => document.getElementById(id));
  const CLOSE = 22; // metres to each side of a car in its close-up
  const BADGE = 9; // pixels of radius
  const LONGEST_NAME = 16; // letters beside a dot
  const map = new TrackMap(document.getElementById("replay"), placePins);

  const marks = incidents.map(([place, trackPos], index) => {
    const pin = draw(map.svg, "a", { class: "incident", id: `mark-${index + 1}`, href: `#incident-${index + 1}` });
    const row = document.getElementById(`incident-${index + 1}`);
    draw(pin, "title", {}, row.cells[2].innerText);
    const [line, , badge] = [draw(pin, "line"), draw(pin, "circle", { r: 2.5, class: "spot" }), draw(pin, "g")];
    draw(badge, "circle", { r: BADGE, class: "badge" });
    draw(badge, "text", {}, index + 1);
    pin.addEventListener("click", (event) => {
      event.preventDefault();
      choose(row);
      row.scrollIntoView({ block: "nearest" });
    });
    return { point: locate(place, trackPos), pin, row, line, badge };
  });
  const dots = cars.map((car) => map.addCar(car.colour, car.name.slice(0, LONGEST_NAME)));

  const placeOf = (car) => between(car.places, slider.value / period);
  const pointOf = (car) => locate(placeOf(car), between(car.trackPos, slider.value / period));
  const positionOf = (car) => car.positions.findLast(([time]) => time <= slider.value)[1];

  // Incidents cluster, so each number moves out along a spiral until it has room. A line leads to its spot.
  let spreadAtScale;
  function spreadBadges() {
    const taken = [];
    for (const { point, line, badge } of marks) {
      const [x, y] = map.pixel(point);
      const at = (turn) => [Math.cos, Math.sin].map((wave) => (2 * BADGE + turn / 2) * wave(turn * 0.7 - 1));
      const fits = ([dx, dy]) => map.box !== WHOLE_TRACK || (Math.min(x + dx, y + dy) > BADGE && x + dx < map.svg.clientWidth - BADGE && y + dy < map.svg.clientHeight - BADGE);
      const isFree = ([dx, dy]) => taken.every((other) => Math.hypot(x + dx - other[0], y + dy - other[1]) > 2 * BADGE);
      let turn = 0;
      while (turn < 200 && !(fits(at(turn)) && isFree(at(turn)))) turn++;
      const [dx, dy] = at(turn < 200 ? turn : 0);
      taken.push([x + dx, y + dy]);
      badge.setAttribute("transform", `translate(${dx} ${dy})`);
      line.setAttribute("x2", dx);
      line.setAttribute("y2", dy);
    }
    spreadAtScale = map.scale.toPrecision(4);
  }

  function placePins() {
    if (spreadAtScale !== map.scale.toPrecision(4)) spreadBadges();
    for (const { pin, point } of marks) map.put(pin, point);
    cars.forEach((car, index) => {
      map.put(dots[index], pointOf(car));
      dots[index].lastChild.style.display = closeUp.value ? "" : "none";
    });
  }

  function update() {
    const followed = cars.find((car) => String(car.seat) === closeUp.value);
    const [x, y] = followed ? pointOf(followed) : [];
    map.show(followed ? [x - CLOSE, y - CLOSE, x + CLOSE, y + CLOSE] : WHOLE_TRACK);
    clock.value = `${Number(slider.value).toFixed(1)} s`;
    for (const car of cars) {
      const item = order.querySelector(`[data-seat="${car.seat}"]`);
      item.style.order = item.firstChild.textContent = positionOf(car);
      item.classList.toggle("out", car.outAt !== null && slider.value >= car.outAt);
    }
  }

  let request = 0;
  function pause() {
    cancelAnimationFrame(request);
    request = 0;
    play.textContent = "Play";
  }

  function advance(before) {
    request = requestAnimationFrame((now) => {
      slider.valueAsNumber += (Math.max(0, now - before) / 1000) * pace.value;
      update();
      if (slider.valueAsNumber < slider.max) advance(now);
      else pause();
    });
  }

  function choose(row) {
    pause();
    for (const element of document.querySelectorAll(".chosen")) element.classList.remove("chosen");
    for (const element of [row, marks.find((mark) => mark.row === row)?.pin]) element?.classList.add("chosen");
    slider.value = row.dataset.time;
    const seats = row.dataset.cars.split(" ");
    if (closeUp.value && !seats.includes(closeUp.value)) closeUp.value = seats[0];
    update();
  }

  for (const row of document.querySelectorAll("tr[data-time]")) {
    row.addEventListener("click", (event) => {
      event.preventDefault();
      choose(row);
      map.svg.scrollIntoView({ block: "nearest" });
    });
  }
  play.addEventListener("click", () => {
    if (request) return pause();
    if (slider.valueAsNumber >= slider.max) slider.value = 0;
    play.textContent = "Pause";
    advance(performance.now());
  });
  slider.addEventListener("input", update);
  closeUp.addEventListener("change", update);
  update();
}
