"""The command line of an exported driver."""

import argparse
import sys
from contextlib import closing

from racer.racing.pilot import LearnedPilot
from sim_bridge.errors import RacerError
from sim_bridge.scr.client import ScrClient
from sim_bridge.scr.quiet import undisturbed


def drive_from_command_line(pilot: LearnedPilot) -> None:
    parser = argparse.ArgumentParser(description="Drives one race on an SCR server.")
    parser.add_argument("-H", "--host", default="localhost")
    parser.add_argument("-p", "--port", type=int, default=3001)
    parser.add_argument("--wait", type=float, default=60, help="seconds to wait for the server, or through a pause")
    options = parser.parse_args()
    laps = 0
    try:
        with (
            undisturbed(),
            closing(ScrClient((options.host, options.port), pilot.angles, patience=options.wait)) as client,
        ):
            client.connect(options.wait)
            while (state := client.receive()) is not None:
                client.send(pilot(state))
                pilot.check_server(state)
                if state.laps > laps:
                    laps += 1
                    print(f"lap {laps}: {float(state.last_lap_time):.3f} s, damage {float(state.damage):.0f}")
    except (RacerError, OverflowError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
