"""Runs jobs side by side, in copies of this process. Only the local engine needs it, so `fork` is always at hand."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from racer.resources import usable_cores
from sim_bridge.errors import RacerError

Outcome = TypeVar("Outcome")
_jobs: Sequence[Callable[[], Any]] = ()  # in a worker


def _become_worker(jobs: Sequence[Callable[[], Any]], lifeline: int, parents_end: int) -> None:
    """It ends at once when the parent lets go of the pipe, or dies. Its TORCS then ends too, and tidies up."""
    global _jobs
    _jobs = jobs
    os.close(parents_end)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threadpool_limits(1)

    def follow_parent() -> None:
        os.read(lifeline, 1)
        os._exit(0)

    threading.Thread(target=follow_parent, daemon=True).start()


def _run_job(index: int) -> Any:
    return _jobs[index]()


@contextmanager
def side_by_side(jobs: Sequence[Callable[[], Outcome]], portable: bool = True) -> Iterator[Iterator[Outcome]]:
    """Gives the jobs' outcomes in their order. Jobs that are not `portable` run one by one, in this process."""
    workers = min(usable_cores(), len(jobs))
    if workers < 2 or not portable or multiprocessing.current_process().daemon:  # a daemon may have no children
        yield (job() for job in jobs)
        return
    lifeline, parents_end = os.pipe()
    pool = ProcessPoolExecutor(
        workers, multiprocessing.get_context("fork"), _become_worker, (jobs, lifeline, parents_end)
    )
    try:
        futures = [pool.submit(_run_job, index) for index in range(len(jobs))]
        yield (future.result() for future in futures)
    except BrokenProcessPool:
        raise RacerError("A process that ran a race was killed, perhaps for lack of memory. Try again.") from None
    finally:
        os.close(parents_end)
        pool.shutdown()
        os.close(lifeline)
