"""Builds the TORCS module, the atlas and the fused TD3 update. Where it cannot, the package installs without them."""

import os
import platform
import sys
from glob import glob

from setuptools import Extension, find_packages, setup

STRICT = os.environ.get("RACER_STRICT_BUILD") == "1"
FLAGS = [
    *"-std=gnu11 -fvisibility=hidden -fno-strict-aliasing".split(),
    *"-Wall -Wextra -Wshadow -Wno-unused-parameter -Wno-missing-field-initializers".split(),
    *(["-Werror"] if STRICT else []),
]

module = Extension(
    "sim_bridge.native.scr_server",
    sources=sorted(glob("sim_bridge/native/*.c")),
    depends=sorted(glob("sim_bridge/native/*.h")),
    libraries=["m", "dl", "pthread"],
    extra_compile_args=[*FLAGS, "-O2", "-D_GNU_SOURCE", "-ffp-contract=off"],
    optional=not STRICT,
)
atlas = Extension(
    "sim_bridge.road.native.atlas",
    sources=["sim_bridge/road/native/atlas.c"],
    depends=["sim_bridge/native/shared.h"],
    libraries=["m"],
    extra_compile_args=[*FLAGS, "-O2", "-ffp-contract=off"],
    optional=not STRICT,
)
updates = [
    Extension(
        f"racer.algorithms.native.td3_{instructions}",
        sources=[f"racer/algorithms/native/td3_{instructions}.c"],
        depends=sorted(glob("racer/algorithms/native/*.h")),
        libraries=["m"],
        extra_compile_args=[*FLAGS, "-O3", "-fno-math-errno", "-fno-wrapv"],
        optional=not STRICT,
    )
    for instructions in ("avx2", "avx512")
]

extensions = [module, atlas, *updates] if platform.machine() == "x86_64" else [module, atlas]
setup(
    packages=[*find_packages(include=["racer*", "sim_bridge*"]), "racer.models"],
    ext_modules=extensions if sys.platform == "linux" else [],
)
