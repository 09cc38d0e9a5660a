"""The time that a team's program takes, apart from what it spends waiting for a core. So load cannot retire a team."""

from contextlib import suppress

import psutil

LOOK_INTERVAL = 0.1  # seconds; it is also what each tick adds to a team's allowance
WANTS_TO_RUN = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)


def _look_at(root: psutil.Process) -> tuple[float, bool]:
    """The processor time of a family of processes, and whether any of its threads is ready to run."""
    seconds, is_ready = 0.0, False
    with suppress(psutil.Error):
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.Error):
                seconds += sum(process.cpu_times()[:4])  # its ended children's too
                threads = (psutil.Process(thread.id) for thread in process.threads())
                is_ready = is_ready or any(thread.status() in WANTS_TO_RUN for thread in threads)
    return seconds, is_ready


class TeamClock:
    """It counts down. A team that is a little slow on every tick runs out too, like one that is very slow once."""

    def __init__(self, process: psutil.Process, seconds: float) -> None:
        self._process, self.seconds, self.left = process, seconds, seconds
        self._used: float | None = None  # at the latest look within this wait

    def begin_wait(self) -> None:
        self._used, self.left = None, min(self.seconds, self.left + LOOK_INTERVAL)

    def look(self) -> None:
        """After each LOOK_INTERVAL of waiting. Computing and sleeping both count."""
        used, is_ready = _look_at(self._process)
        computed = 0 if self._used is None else used - self._used
        self.left -= max(computed, 0 if is_ready else LOOK_INTERVAL)
        self._used = used
