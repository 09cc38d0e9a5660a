"""1,000 resets over UDP, with a relaunch every 25 and 20 forced kills. Nothing may leak."""

import logging
import tempfile

import gymnasium
import numpy as np
import psutil

import sim_bridge  # noqa: F401
from benchmarks.common import family_memory, scratch
from benchmarks.report import Report

if __name__ == "__main__":
    logging.disable(logging.WARNING)
    report, us, memory, faults = Report(), psutil.Process(), [], 0
    with scratch() as folder:
        tempfile.tempdir, descriptors = str(folder), us.num_fds()
        with gymnasium.make("sim_bridge/Torcs-v0", transport="udp", relaunch_every=25) as env:
            for episode in range(1000):
                env.reset()
                if episode % 50 == 40:
                    us.children()[0].kill()
                faults += env.step(np.ones(2, np.float32))[4]["ending"] == "fault"
                if episode % 50 == 39:
                    memory.append(family_memory(us))
            print(
                f"{env.unwrapped.vector.engines.launches} launches; {memory[1]:.1f} MB early, {memory[-1]:.1f} MB "
                "at the end"
            )
        report.check("kills survived", faults, least=20)
        report.check("memory at the end / early", memory[-1] / memory[1], most=1.03)
        report.check(
            "leaked processes, descriptors and folders",
            len(us.children()) + us.num_fds() - descriptors + len(list(folder.iterdir())),
            most=0,
        )
    report.finish()
