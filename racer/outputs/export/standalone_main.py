"""The program of an exported driver."""

import argparse
import sys
from collections.abc import Callable
from contextlib import closing

from racer.outputs.export.standalone_arguments import QUALIFYING, UNKNOWN_STAGE, parse_arguments
from racer.outputs.export.standalone_maps import map_file, read_map, write_map
from sim_bridge.errors import RacerError
from sim_bridge.pilots.pilot import Pilot
from sim_bridge.road.track_map import TrackMap
from sim_bridge.scr.client import ScrClient
from sim_bridge.scr.quiet import undisturbed


def _drive_race(client: ScrClient, pilot: Pilot, most_ticks: int, keep: Callable[[TrackMap], None]) -> None:
    laps = ticks = 0
    kept = None
    while (state := client.receive()) is not None:
        ticks += 1
        if (
            ticks == most_ticks and client.has_company
        ):  # a restart would wipe their race, and a parked car is in the way
            print("The steps are done, but other cars are in this race. Driving on until it ends.", flush=True)
        elif ticks == most_ticks:
            client.request_restart()
            break
        client.send(pilot(state))
        pilot.check_server(state)
        if pilot.own_map and pilot.own_map is not kept:  # at once, since an entry may be killed when its time is up
            keep(kept := pilot.own_map)
        if state.laps > laps:
            laps += 1
            print(f"lap {laps}: {float(state.last_lap_time):.3f} s, damage {float(state.damage):.0f}", flush=True)
    if pilot.recognised_track:
        print(f"The track was {pilot.recognised_track}.")
    elif pilot.own_map:
        print("No map that it carries fits the track, so it raced by its own sketch.")
    print(f"Missed {client.misses} of {ticks} replies.")


def _drive_races(make_pilot: Callable[[list[TrackMap]], Pilot], options: argparse.Namespace) -> None:
    file = map_file(options.track)
    own_maps = read_map(file) if options.stage != UNKNOWN_STAGE else []

    def keep(track: TrackMap) -> None:
        if track not in own_maps and options.stage <= QUALIFYING:
            write_map(file, track)
        own_maps[:] = [track]

    for _ in range(options.episodes):
        pilot = make_pilot(own_maps)
        client = ScrClient((options.host, options.port), pilot.angles, patience=options.wait, client_id=options.id)
        with undisturbed(), closing(client):
            client.connect(options.wait)
            _drive_race(client, pilot, options.steps, keep)
        if client.shut_down:
            break


def drive_from_command_line(make_pilot: Callable[[list[TrackMap]], Pilot]) -> None:
    """`make_pilot` takes the maps that earlier races have made."""
    try:
        _drive_races(make_pilot, parse_arguments(sys.argv[1:]))
    except (RacerError, OverflowError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
