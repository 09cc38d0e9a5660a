"""The connection to one SCR server, ours or another's: launching it, joining its race, restarting and leaving."""

from collections.abc import Sequence

from sim_bridge.engines.hosts import RESTART_PATIENCE, Host
from sim_bridge.errors import RacerError, TorcsFault
from sim_bridge.notices import warn_once
from sim_bridge.scr.client import ScrClient
from sim_bridge.torcs.server import Server

LAUNCH_PATIENCE = 60.0  # seconds
FIRST_CONTACT_PATIENCE = 5.0  # with a server that should already be waiting


class Connection:
    def __init__(self, host: Host, angles: Sequence[float]) -> None:
        self.host, self._angles = host, angles
        self.client: ScrClient | None = None
        self.race_over = False
        self._restart_kills_it = False

    @property
    def server(self) -> Server | None:
        return self.host.server

    @property
    def can_recover(self) -> bool:
        """A server that we cannot relaunch is worth waiting for only if it has worked before."""
        return self.host.is_ours or bool(self.client and self.client.states)

    @property
    def borrows_server(self) -> bool:
        return self.client is not None and self.server is None

    def launch(self) -> None:
        """Starts a new TORCS, if it is ours to start."""
        if self.host.is_ours:
            self.close()
        if not self.client:
            self.client = self.host.start(self._angles)

    def explain(self, fault: TorcsFault) -> RacerError:
        return self.host.explain(fault)

    def join(self) -> None:
        """Enters a race at its start, by restarting the one under way if there is one."""
        assert self.client
        if self.host.is_ours and (self.race_over or (self.client.racing and self._restart_kills_it)):
            self.launch()
        self.race_over = False
        if self.client.racing:
            self._restart()
        elif self.host.is_ours:
            self.client.connect(LAUNCH_PATIENCE)
        else:
            self.client.connect(RESTART_PATIENCE if self.client.states else FIRST_CONTACT_PATIENCE)

    def _restart(self) -> None:
        assert self.client
        if self.client.has_company:
            warn_once("Other cars are in the server's race, and every reset restarts it for them too.")
        self.client.request_restart()
        try:
            self.client.connect(self.host.restart_patience)
        except TorcsFault as fault:
            self.host.restart_failed(fault)
            self._restart_kills_it = True
            self.launch()
            self.client.connect(LAUNCH_PATIENCE)

    def close(self) -> None:
        if self.client:
            if self.client.racing and self.client.is_alone and not self.host.is_ours:
                self.client.request_restart()  # leaves the user's server waiting for its next client
            self.client.close()
        self.host.close()
        self.client, self.race_over = None, False
