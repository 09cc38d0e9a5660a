"""Steps collected per second, with no learning: locally, and on Ray with one and two collectors."""

import statistics
import time
from contextlib import ExitStack, closing
from dataclasses import replace

import racer
from benchmarks.common import DEFAULT_DRIVER
from benchmarks.report import Report
from racer.collect.cluster import Cluster
from racer.collect.local import Subprocess
from racer.collect.messages import Explore, Pool, Request
from racer.training.layers import build_config

CONFIG = build_config()
ROUNDS, REQUESTS = 5, 30


def throughput(pools: list[Pool], request: Request) -> float:
    steps, began = 0, time.perf_counter()
    for pool in pools:
        for _ in range(pool.depth):
            pool.submit(request)
    for turn in range(REQUESTS * pools[0].depth // 2):
        for pool in pools:
            steps += pool.receive().steps
            if turn + pool.depth < REQUESTS * pool.depth // 2:
                pool.submit(request)
    return steps / (time.perf_counter() - began)


if __name__ == "__main__":
    report, policy = Report(), racer.load(DEFAULT_DRIVER).policy
    request = Explore((policy,), policy, 0, CONFIG.loop.round_steps)
    with ExitStack() as stack:
        clusters = [
            stack.enter_context(closing(Cluster(replace(CONFIG, ray="local", collectors=count), (0,), None)))
            for count in (2, 1)
        ]
        own = [stack.enter_context(closing(Subprocess(CONFIG, (seed,), None))) for seed in range(2)]
        for collector in own:
            collector.wait_until_ready()
        for count, cluster in zip((2, 1), clusters, strict=True):
            rounds = [(throughput(own[:count], request), throughput([cluster], request)) for _ in range(ROUNDS)]
            local, on_ray = map(statistics.median, zip(*rounds, strict=True))
            report.figure(f"steps a second of {count} collectors", f"{local:,.0f} locally, {on_ray:,.0f} on Ray")
            report.check(f"Ray's cost with {count} collectors", 1 - on_ray / local, most=0.2)
    report.finish()
