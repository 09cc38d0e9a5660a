"""The connection to one SCR server, ours or another's: launching it, joining its race, restarting and leaving."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from sim_bridge.errors import RacerError, TorcsFault
from sim_bridge.notices import warn_once
from sim_bridge.scr.client import ScrClient, parse_address
from sim_bridge.torcs.foreign import ForeignTorcs
from sim_bridge.torcs.race import Race, ScrCar
from sim_bridge.torcs.server import LOOPBACK, Server
from sim_bridge.torcs.view import View

log = logging.getLogger("sim_bridge")
LAUNCH_PATIENCE = 60.0
RESTART_PATIENCE = 20.0


class Connection:
    def __init__(
        self,
        target: Race | str,  # a race for the local engine, or HOST:PORT
        angles: Sequence[float],
        *,
        launch: str = "",
        patience: float = 10.0,
        view: View | None = None,
    ) -> None:
        self.target, self._angles, self._launch, self._patience = target, angles, launch, patience
        self._view = view
        self.server: Server | None = None
        self._foreign: ForeignTorcs | None = None
        self.client: ScrClient | None = None
        self.race_over = False
        self._restart_kills_it = False

    @property
    def can_recover(self) -> bool:
        """A server that we cannot relaunch is worth waiting for only if it has worked before."""
        return isinstance(self.target, Race) or bool(self._launch or (self.client and self.client.states))

    @property
    def borrows_server(self) -> bool:
        return self.client is not None and self.server is None

    def launch(self) -> None:
        """Starts a new TORCS, if it is ours to start."""
        if isinstance(self.target, Race):
            self.close()
            place = next(place for place, car in enumerate(self.target.grid) if isinstance(car, ScrCar))
            view = self._view and replace(self._view, followed=place)
            self.server = Server(self.target, view=view, speed=float(bool(view and view.on_screen)))
            address, process = (LOOPBACK, self.server.ports[place]), self.server.process
            self.client = ScrClient(
                address, self._angles, patience=self._patience, lock_step=True, alive=lambda: process.running
            )
        elif self._launch:
            self.close()
            address = parse_address(self.target)
            self._foreign = foreign = ForeignTorcs(self._launch, *address)
            self.client = ScrClient(address, self._angles, patience=self._patience, alive=lambda: foreign.running)
        elif not self.client:
            self.client = ScrClient(parse_address(self.target), self._angles, patience=self._patience)

    def explain(self, fault: TorcsFault) -> RacerError:
        """Adds what we know of the process to the client's view of a fault."""
        if self.server:
            return self.server.process.fault(f"did not answer for {self._patience:g} s")
        return self._foreign.fault(f"failed: {str(fault).rstrip('.')}") if self._foreign else fault

    def join(self) -> None:
        """Enters a race at its start, by restarting the one under way if there is one."""
        assert self.client
        ours = bool(self.server or self._foreign)
        if ours and (self.race_over or (self.client.racing and self._restart_kills_it)):
            self.launch()
        self.race_over = False
        if not self.client.racing:
            self.client.connect(LAUNCH_PATIENCE if ours else RESTART_PATIENCE if self.client.states else 5.0)
            return
        if self.client.has_company:
            warn_once("Other cars are in the server's race, and every reset restarts it for them too.")
        self.client.request_restart()
        try:
            self.client.connect(self._patience if self.server and not self._view else RESTART_PATIENCE)
        except TorcsFault as fault:
            if self.server:
                raise
            cause = "The server did not come back from a restart; the patched TORCS crashes on one in console mode."
            if not self._foreign:
                raise RacerError(
                    f"{cause} Run it with its window, or give a launch command so that it can be relaunched."
                ) from fault
            log.warning("%s It is relaunched for every episode from now on.", cause)
            self._restart_kills_it = True
            self.launch()
            self.client.connect(LAUNCH_PATIENCE)

    def close(self) -> None:
        if self.client and self.client.racing and not (self.server or self._foreign or self.client.has_company):
            self.client.request_restart()  # leaves the user's server waiting for its next client
        for part in (self.client, self.server, self._foreign):
            if part:
                part.close()
        self.client = self.server = self._foreign = None
        self.race_over = False
