"""racer serve"""

import json
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Annotated, Any

from tyro.conf import arg

from racer.cli.results import print_standings
from racer.cli.terminal import (
    CarName,
    Host,
    OptionalFile,
    TrackName,
    notes,
    parse,
)
from racer.outputs.destination import check_writable
from racer.racing.series import require_place
from racer.records.recording import Recording, describe
from racer.records.standings import standings
from sim_bridge.errors import RacerError, require
from sim_bridge.task.driving.interface import NARROW_ANGLES
from sim_bridge.torcs.catalog import Robot, find_car, find_track
from sim_bridge.torcs.preflight import preflight
from sim_bridge.torcs.process import Event
from sim_bridge.torcs.race import MOST_LAPS, MOST_SCR_CARS, Race, ScrCar, grid_in_order
from sim_bridge.torcs.race_file import read_race
from sim_bridge.torcs.server import LOOPBACK, Server
from sim_bridge.torcs.view import CAMERA_VIEW, View, has_display

PATCHED_SPELLINGS = {
    "-nofuel": "--no-fuel",
    "-nodamage": "--no-damage",
    "-nolaptime": "--no-lap-time",
    "-noisy": "--noisy",
    "-vision": "--vision",
    "-r": "--race",
}
SCR_PORT, VTORCS_PORT = 3001, 3101
PATCHED_TIMEOUT_MS = 10


@dataclass(frozen=True)
class Options:
    """Run stock TORCS as an SCR server. The flags -nofuel, -nodamage, -nolaptime, -noisy, -vision, -r and -t work."""

    race: OptionalFile = None
    """A TORCS race file, in place of --track, --cars and --opponents. Its first race or practice is run."""
    track: TrackName = ""
    """The track; g-track-1 if none is named."""
    laps: int | None = None
    """Laps; by default the race file's, or 3; with --vtorcs there is no end."""
    car: CarName = "car1-trb1"
    """The car that clients drive."""
    cars: int = 1
    """SCR cars, up to ten, on consecutive ports."""
    opponents: Annotated[tuple[str, ...], arg(metavar="ROBOT [ROBOT ...]")] = ()
    """Built-in robots by name."""
    grid: int = 1
    """The first SCR car's place on the grid."""
    vtorcs: bool = False
    """Stand in for gym_torcs's TORCS: port 3101, a state every 0.2 s, no countdown, fuel use or lap time limit."""
    vision: bool = False
    """As --vtorcs, with a 64 x 64 picture from the first car in each state."""
    port: int | None = None
    """The first car's UDP port, by default 3001; 0 takes free ones."""
    host: Host = LOOPBACK
    """The address to listen on; 0.0.0.0 lets in other machines."""
    timeout_ms: float = 1000
    """How long to wait for a reply before repeating the old controls. The patched TORCS waits 10; 0 waits for ever."""
    no_fuel: bool = False
    """Cars use no fuel."""
    no_damage: bool = False
    """Damage is reported, but has no effect."""
    no_lap_time: bool = False
    """Slow laps eliminate no car."""
    noisy: bool = False
    """Noisy range finders."""
    seed: int = 0
    """Seed of that noise."""
    speed: float = 0
    """Times real time; 0 is as fast as the clients answer."""
    window: bool = False
    """Show the race in the 3D window, in real time."""
    record: OptionalFile = None
    """Record the last race, as its first SCR car saw it, for `racer replay`."""
    json: bool = False
    """Print the result as one JSON object."""


def _our_spelling(arguments: list[str]) -> list[str]:
    words = [PATCHED_SPELLINGS.get(word, word) for word in arguments]
    if "-t" in words[:-1] and words[(at := words.index("-t")) + 1].isdecimal():  # microseconds
        words[at : at + 2] = ["--timeout-ms", str(int(words[at + 1]) / 1000)]
    return words


def _race(options: Options) -> Race:
    car = find_car(options.car)
    if options.race:
        if options.track or options.opponents or options.cars != 1 or options.grid != 1:
            raise RacerError(
                "A race file names its own track and drivers, so --track, --cars, --opponents and --grid cannot go "
                "with --race."
            )
        race = read_race(options.race, car)
    else:
        require(1 <= options.cars <= MOST_SCR_CARS, "--cars", options.cars, f"from 1 to {MOST_SCR_CARS}")
        ours = [ScrCar(car, name="scr_server")] * options.cars
        require_place(options.grid, len(options.opponents))
        ahead = options.grid - 1
        grid = grid_in_order([*options.opponents[:ahead], *ours, *options.opponents[ahead:]], car)
        race = Race(find_track(options.track or "g-track-1"), grid, MOST_LAPS if options.vtorcs else 3)
    rules: dict[str, Any] = {
        "use_fuel": not (options.no_fuel or options.vtorcs),
        "count_damage": not options.no_damage,
        "lap_limit": not (options.no_lap_time or options.vtorcs),
    }
    laps = race.laps if options.laps is None else options.laps
    return replace(race, laps=laps, noise_seed=abs(options.seed) if options.noisy else None, **rules)


def _tell(event: Event, names: list[str], timeout_ms: float) -> None:
    if event["event"] == "lap":
        notes.print(f"{names[event['car']]}: lap in {event['time']:.3f} s{'' if event['valid'] else ' (void)'}")
    elif event["event"] == "timeout" and timeout_ms > PATCHED_TIMEOUT_MS:
        notes.print(
            f"{names[event['car']]} did not reply in {timeout_ms:g} ms. If it skips replies on purpose, each costs "
            f"that long: --timeout-ms {PATCHED_TIMEOUT_MS} waits only as long as the patched TORCS does."
        )
    elif event["event"] == "left":
        notes.print(f"{names[event['car']]} has left, so its car stops.")
    elif event["event"] == "ready":
        notes.print("Restarted; waiting for the clients to identify again.")


def _checked(options: Options) -> Options:
    if options.vision and options.window:
        raise RacerError("--vision takes TORCS's one view for itself, so --window cannot go with it.")
    require(0 <= options.timeout_ms < 1e9, "--timeout-ms", options.timeout_ms, "0 or more")
    require(0 <= options.speed <= 1000, "--speed", options.speed, "from 0 to 1000")
    if options.window and not has_display():
        raise RacerError("--window needs a display, and DISPLAY is not set. Leave it out.")
    if options.record:
        check_writable(options.record, options.race)
    return replace(options, vtorcs=options.vtorcs or options.vision)


def _view(options: Options, race: Race) -> View | None:
    """It follows the first client."""
    clients = [place for place, car in enumerate(race.grid) if isinstance(car, ScrCar)]
    if options.vision:
        require(len(clients) == 1, "With --vision, the number of clients", len(clients), "1, since TORCS has one view")
        return replace(CAMERA_VIEW, followed=clients[0])
    return View(on_screen=True, followed=clients[0]) if options.window else None


def _start(options: Options, race: Race) -> Server:
    usual_port = VTORCS_PORT if options.vtorcs else SCR_PORT
    return Server(
        race,
        public=(options.host, usual_port if options.port is None else options.port),
        timeout=options.timeout_ms / 1000,
        speed=options.speed or float(options.window),
        view=_view(options, race),
        record=bool(options.record),
        like_vtorcs=options.vtorcs,
        vision=options.vision,
    )


def _serve(server: Server, names: list[str], options: Options) -> None:
    """Until the race ends, or Ctrl-C."""
    addresses = ", ".join(f"{options.host}:{port}" for port in server.ports.values())
    try:
        notes.print(f"Serving {server.race.laps} laps of {server.race.track.name} on UDP {addresses}. Ctrl-C ends it.")
        running = True
        while running:
            running = server.process.running
            for event in server.process.wait(0.2):
                _tell(event, names, options.timeout_ms)
    except KeyboardInterrupt:
        server.process.stop()


def _recording(server: Server, vtorcs: bool) -> Recording:
    first = min(server.ports)
    controls = {str(place): server.tape(place)[1] for place in server.ports}
    return Recording(describe(server.race), first, server.tape(first)[0], controls, NARROW_ANGLES, remote=vtorcs)


def _print_result(server: Server, names: list[str], as_json: bool) -> None:
    rows = standings(names, [entry.car for entry in server.race.grid], server.results())
    datagrams = [
        {"driver": names[event["car"]]} | {key: event[key] for key in ("timeouts", "garbled", "foreign")}
        for event in server.process.events
        if event["event"] == "traffic"
    ]
    if as_json:
        result = {"track": server.race.track.name, "position": rows[min(server.ports)]["position"]}
        print(json.dumps(result | {"standings": rows, "clients": datagrams}))
        return
    print_standings(rows)
    for client in datagrams:
        print(
            "{driver}: {timeouts} timeouts; dropped {garbled} garbled and {foreign} foreign datagrams".format(**client)
        )


def run(arguments: list[str]) -> None:
    options = _checked(parse(Options, "serve", _our_spelling(arguments)))
    race = _race(options)
    preflight(race)
    with closing(_start(options, race)) as server:
        names = [
            car.module if isinstance(car, Robot) else f"port {server.ports[place]}"
            for place, car in enumerate(race.grid)
        ]
        _serve(server, names, options)
        _print_result(server, names, options.json)
        if options.record:
            _recording(server, options.vtorcs).save(options.record)
