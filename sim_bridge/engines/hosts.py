"""Who runs an SCR server: our local engine, a user's TORCS that we launch, or someone else."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from sim_bridge.errors import RacerError, TorcsFault
from sim_bridge.scr.camera import CarCamera
from sim_bridge.scr.client import ScrClient, parse_address
from sim_bridge.torcs.foreign import ForeignTorcs
from sim_bridge.torcs.race import Race, ScrCar
from sim_bridge.torcs.server import LOOPBACK, Server
from sim_bridge.torcs.view import View, with_cameras

log = logging.getLogger("sim_bridge")
RESTART_PATIENCE = 20.0  # seconds
NO_RESTART = "The server did not come back from a restart; the patched TORCS crashes on one in console mode."


class Host:
    """`patience` is the seconds of silence after which its server counts as hung."""

    is_ours = True  # to start and to end
    server: Server | None = None  # the local engine, while it runs
    restart_patience = RESTART_PATIENCE

    def __init__(self, patience: float) -> None:
        self._patience = patience

    def start(self, angles: Sequence[float]) -> ScrClient:
        """Starts the server, if it is ours. The client has not yet greeted it."""
        raise NotImplementedError

    def explain(self, fault: TorcsFault) -> RacerError:
        """Adds what we know of the process to the client's view of a fault."""
        return fault

    def restart_failed(self, fault: TorcsFault) -> None:
        """Raises, unless relaunches are to take the place of restarts."""
        raise fault

    def close(self) -> None:
        pass


class LocalHost(Host):
    def __init__(self, race: Race, patience: float, view: View | None = None, camera: CarCamera | None = None) -> None:
        super().__init__(patience)
        self.race, self._view, self._camera = race, view, camera
        if not (view or camera):  # there is no scene to load
            self.restart_patience = patience

    def start(self, angles: Sequence[float]) -> ScrClient:
        place = next(place for place, car in enumerate(self.race.grid) if isinstance(car, ScrCar))
        view = with_cameras(self._view, {place: self._camera})
        view = view and replace(view, followed=place)
        in_real_time = bool(view and view.on_screen)
        self.server = Server(self.race, view=view, speed=float(in_real_time))
        address, process = (LOOPBACK, self.server.ports[place]), self.server.process
        return ScrClient(address, angles, patience=self._patience, lock_step=True, alive=lambda: process.running)

    def explain(self, fault: TorcsFault) -> RacerError:
        return self.server.process.fault(f"did not answer for {self._patience:g} s") if self.server else fault

    def close(self) -> None:
        if self.server:
            self.server.close()
        self.server = None


class LaunchedHost(Host):
    def __init__(self, address: str, command: str, patience: float) -> None:
        super().__init__(patience)
        self._address, self._command = parse_address(address), command
        self._torcs: ForeignTorcs | None = None

    def start(self, angles: Sequence[float]) -> ScrClient:
        self._torcs = torcs = ForeignTorcs(self._command, *self._address)
        return ScrClient(self._address, angles, patience=self._patience, alive=lambda: torcs.running)

    def explain(self, fault: TorcsFault) -> RacerError:
        return self._torcs.fault(f"failed: {str(fault).rstrip('.')}") if self._torcs else fault

    def restart_failed(self, fault: TorcsFault) -> None:
        log.warning("%s It is relaunched for every episode from now on.", NO_RESTART)

    def close(self) -> None:
        if self._torcs:
            self._torcs.close()
        self._torcs = None


class BorrowedHost(Host):
    is_ours = False

    def __init__(self, address: str, patience: float) -> None:
        super().__init__(patience)
        self._address = parse_address(address)

    def start(self, angles: Sequence[float]) -> ScrClient:
        return ScrClient(self._address, angles, patience=self._patience)

    def restart_failed(self, fault: TorcsFault) -> None:
        advice = "Run it with its window, or give a launch command so that it can be relaunched."
        raise RacerError(f"{NO_RESTART} {advice}") from fault


def remote_host(address: str, launch: str = "", patience: float = 10.0) -> Host:
    """For HOST:PORT, and the command that starts its server if there is one."""
    return LaunchedHost(address, launch, patience) if launch else BorrowedHost(address, patience)
