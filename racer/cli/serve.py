"""racer serve"""

import json
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from racer.cli.race_options import TorcsName
from racer.cli.results import print_standings
from racer.cli.terminal import (
    CarName,
    DriverNames,
    Host,
    OptionalFile,
    TrackName,
    notes,
    parse,
)
from racer.outputs.destination import writing
from racer.racing.entrants import entrants_of
from racer.racing.hosting import HostedRace, field_for_clients, field_of_file
from racer.records.record import Record
from racer.records.recording import save_record
from racer.records.standings import laps_text, standings
from racer.records.summary import summary_of
from sim_bridge.errors import RacerError, require
from sim_bridge.field.seats import DEFAULT_CAR, DEFAULT_TRACK, Field, Garage
from sim_bridge.scr.camera import VTORCS_CAMERA
from sim_bridge.torcs.catalog import find_track
from sim_bridge.torcs.install import STOCK
from sim_bridge.torcs.preflight import preflight
from sim_bridge.torcs.race import MOST_LAPS, MOST_SCR_CARS, Race
from sim_bridge.torcs.race_file import read_race
from sim_bridge.torcs.results import Announcement
from sim_bridge.torcs.server import LOOPBACK, Server
from sim_bridge.torcs.view import View, has_display, with_cameras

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
    car: CarName = ""
    """Everyone's car; by default car1-trb1, in which case a saved driver keeps its own."""
    torcs: TorcsName = STOCK
    """Whose cars, tracks and rules: 1.3.7, 1.3.4 or the folder of your own TORCS."""
    setup: OptionalFile = None
    """A TORCS car set-up file for the clients' cars."""
    fuel: float = 0
    """Litres in the clients' cars at the start; 0 is a full tank."""
    cars: int = 1
    """SCR cars, up to ten, on consecutive ports."""
    opponents: DriverNames = ()
    """Robots by name, or other drivers, in grid order. NAME=DRIVER names a car."""
    grid: int = 1
    """The first SCR car's place on the grid."""
    vtorcs: bool = False
    """Stand in for gym_torcs's TORCS: port 3101, a state every 0.2 s, no countdown, fuel use or lap time limit."""
    vision: bool = False
    """As --vtorcs, with a 64 x 64 picture from the client's car in each state."""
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
    """Record the last race to this file, following its first SCR car."""
    json: bool = False
    """Print the result as one JSON object."""


def _our_spelling(arguments: list[str]) -> list[str]:
    words = [PATCHED_SPELLINGS.get(word, word) for word in arguments]
    if "-t" in words[:-1] and words[(at := words.index("-t")) + 1].isdecimal():  # microseconds
        words[at : at + 2] = ["--timeout-ms", str(int(words[at + 1]) / 1000)]
    return words


def _race(options: Options) -> tuple[Race, Field]:
    garage = Garage(options.car, str(options.setup or ""), options.fuel, options.torcs)
    if options.race:
        if options.track or options.opponents or options.cars != 1 or options.grid != 1:
            raise RacerError(
                "A race file names its own track and drivers, so --track, --cars, --opponents and --grid cannot go "
                "with --race."
            )
        race = read_race(options.race, options.car or DEFAULT_CAR, options.torcs)
        field = field_of_file(race.grid, garage)
    else:
        require(1 <= options.cars <= MOST_SCR_CARS, "--cars", options.cars, f"from 1 to {MOST_SCR_CARS}")
        field = field_for_clients(options.cars, entrants_of(options.opponents), options.grid, garage)
        track = find_track(options.track or DEFAULT_TRACK, options.torcs)
        race = Race(track, field.grid, MOST_LAPS if options.vtorcs else 3)
    if options.vtorcs and field.piloted:
        raise RacerError("--vtorcs sends a state only every 0.2 s, by which no driver of ours can race. Name robots.")
    rules: dict[str, Any] = {
        "use_fuel": not (options.no_fuel or options.vtorcs),
        "count_damage": not options.no_damage,
        "lap_limit": not (options.no_lap_time or options.vtorcs),
    }
    laps = race.laps if options.laps is None else options.laps
    noise_seed = abs(options.seed) if options.noisy else None
    return replace(race, grid=field.grid, laps=laps, noise_seed=noise_seed, **rules), field


def _tell(names: list[str], timeout_ms: float, event: Announcement) -> None:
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
    require(0 <= options.timeout_ms < 1e9, "--timeout-ms", options.timeout_ms, "0 or more")
    require(0 <= options.speed <= 1000, "--speed", options.speed, "from 0 to 1000")
    if options.window and not has_display():
        raise RacerError("--window needs a display, and DISPLAY is not set. Leave it out.")
    return replace(options, vtorcs=options.vtorcs or options.vision)


def _view(options: Options, field: Field) -> View | None:
    """It follows the first client."""
    window = View(on_screen=True, followed=field.followed[0], inset=True) if options.window else None
    cameras = {index: seat.entrant.camera for index, seat in enumerate(field.seats)}
    return with_cameras(window, cameras | dict.fromkeys(field.followed, VTORCS_CAMERA if options.vision else None))


def _start(options: Options, race: Race, field: Field) -> Server:
    usual_port = VTORCS_PORT if options.vtorcs else SCR_PORT
    return Server(
        race,
        public=(options.host, usual_port if options.port is None else options.port),
        timeout=options.timeout_ms / 1000,
        speed=options.speed or float(options.window),
        view=_view(options, field),
        piloted=field.piloted,
        record=bool(options.record) or not options.vtorcs,  # a race like vtorcs's has no end
        like_vtorcs=options.vtorcs,
    )


def _print_result(record: Record, clients: list[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        summary = summary_of(record)
        result = {name: summary[name] for name in ("track", "torcs", "position", "standings", "events")}
        print(json.dumps(result | {"clients": clients}))
        return
    print_standings(standings(record), f"{record.track_name}, TORCS {record.torcs}")
    for client in clients:
        print(
            "{driver}: {timeouts} timeouts; dropped {garbled} garbled and {foreign} foreign datagrams".format(**client)
        )


def _serve(options: Options) -> None:
    race, field = _race(options)
    preflight(race)
    with closing(_start(options, race, field)) as server:
        hosted = HostedRace(server, field)
        addresses = ", ".join(f"{options.host}:{server.ports[seat]}" for seat in field.followed)
        laps = laps_text(race.laps)
        announcement = f"Serving {laps} of {race.track.name} on UDP {addresses}. Ctrl-C ends it."
        record = hosted.run(lambda: notes.print(announcement), partial(_tell, hosted.names, options.timeout_ms))
        counts = server.clients()
    clients = [
        {"driver": hosted.names[seat]} | {key: counts[seat][key] for key in ("timeouts", "garbled", "foreign")}
        for seat in field.followed
    ]
    _print_result(record, clients, options.json)
    if options.record:
        save_record(replace(record, remote=options.vtorcs), options.record)


def run(arguments: list[str]) -> None:
    options = _checked(parse(Options, "serve", _our_spelling(arguments)))
    with writing([options.record], options.race, options.setup, options.track, options.torcs, options.opponents):
        _serve(options)
