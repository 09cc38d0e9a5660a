"""The UDP transport: one car in TORCS's whole race engine, ours or another's, with restarts and relaunches."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image

from sim_bridge.arrays import Array
from sim_bridge.engines.batch import Order
from sim_bridge.errors import RacerError, TorcsFault
from sim_bridge.notices import warn_once
from sim_bridge.scr.client import ScrClient, parse_address
from sim_bridge.scr.codec import FRAME_REQUEST
from sim_bridge.scr.telemetry import COUNTDOWN_CONTROLS, FOCUS, Telemetry
from sim_bridge.task.cockpit import CAMERA_SIZE
from sim_bridge.torcs.foreign import ForeignTorcs
from sim_bridge.torcs.race import Race, ScrCar
from sim_bridge.torcs.server import LOOPBACK, Server
from sim_bridge.torcs.view import View, read_frame

log = logging.getLogger("sim_bridge")
LAUNCH_PATIENCE = 60.0
RESTART_PATIENCE = 20.0
NO_READING = np.full(5, -1.0)


def fetch_picture(server: Server, client: ScrClient) -> Array:
    """What the camera sees now. Ask while the server waits for this client's controls."""
    assert server.view
    client.write(FRAME_REQUEST)
    frame = read_frame(server.frame_pipe, server.view)
    if frame is None:
        raise server.process.fault("closed its window")
    return frame.pixels


def as_img_field(picture: Array) -> Array:
    """A picture as vtorcs sends it: 64 x 64 RGB, from the bottom row up."""
    return np.asarray(Image.fromarray(picture).resize((CAMERA_SIZE, CAMERA_SIZE), Image.Resampling.BOX))[::-1].reshape(
        -1
    )


class UdpEngine:
    """Takes the same commands as a Batch of one car. Only GRID can start an episode."""

    def __init__(
        self,
        target: Race | str,  # a race for the local engine, or HOST:PORT
        angles: Sequence[float],
        *,
        launch: str = "",
        patience: float = 10.0,
        view: View | None = None,
        camera: bool = False,  # add the picture to the telemetry on SENSE
    ) -> None:
        self.target, self._angles, self._launch, self._patience = target, angles, launch, patience
        self._view, self._camera = view, camera
        self.server: Server | None = None
        self._foreign: ForeignTorcs | None = None
        self.client: ScrClient | None = None
        self.telemetry = Telemetry(Telemetry.blank(1).data[0])
        self.race_over = False
        self._order = Order.IDLE
        self._restart_kills_it = False
        self.focus: float | None = None  # degrees, to ask the focus sensor for with every reply
        self._focus_reading = NO_READING

    @property
    def can_recover(self) -> bool:
        """A server that we cannot relaunch is worth waiting for only if it has worked before."""
        return isinstance(self.target, Race) or bool(self._launch or (self.client and self.client.states))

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

    def _next_state(self) -> None:
        assert self.client
        state = self.client.receive()
        self.race_over = state is None
        self.telemetry = state or self.telemetry
        if self.focus is not None and self.telemetry.focus[0] >= 0:
            self._focus_reading = self.telemetry.focus

    def take_focus(self) -> Array:
        """The reading that has come since the last call. The sensor answers on one tick a second."""
        reading, self._focus_reading = self._focus_reading, NO_READING
        return reading

    def send(self, commands: Array) -> None:
        assert self.client
        self._order = Order(int(commands[0, 0]))
        if self._order == Order.DRIVE:
            controls = commands[0, 1:].copy()
            if self.focus is not None:
                controls[FOCUS] = self.focus
            self.client.send(controls)

    def receive(self) -> Array:
        try:
            if self._order == Order.DRIVE:
                self._next_state()
            elif self._order == Order.GRID:
                self._start()
            elif self._order == Order.SENSE and self._camera and self.server and not self.race_over:
                self.telemetry.extra["img"] = as_img_field(self.picture())
        except TorcsFault as fault:
            raise self.explain(fault) from None
        return self.telemetry.data[None]

    def _start(self) -> None:
        self.join()
        assert self.client
        self._next_state()
        while not self.race_over and self.telemetry.counting_down:
            self.client.send(COUNTDOWN_CONTROLS)
            self._next_state()
        if self.race_over:
            raise TorcsFault("The server ended the race before it began.")

    def picture(self) -> Array:
        assert self.server and self.client
        return fetch_picture(self.server, self.client)

    def close(self) -> None:
        if self.client and self.client.racing and not (self.server or self._foreign or self.client.has_company):
            self.client.request_restart()  # leaves the user's server waiting for its next client
        for part in (self.client, self.server, self._foreign):
            if part:
                part.close()
        self.client = self.server = self._foreign = None
        self.race_over = False


Link = UdpEngine  # the old name
