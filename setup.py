"""Builds the TORCS module and the C twins of numpy and torch code. Where it cannot, the package installs without."""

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
twins = [
    Extension(
        f"sim_bridge.{folder}.native.{name}",
        sources=sorted(glob(f"sim_bridge/{folder}/native/*.c")),
        depends=["sim_bridge/road/native/atlas.h", "sim_bridge/native/shared.h"],
        libraries=["m"],
        extra_compile_args=[*FLAGS, "-O2", "-ffp-contract=off"],
        optional=not STRICT,
    )
    for folder, name in (("road", "atlas"), ("task", "terms"))
]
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

extensions = [module, *twins, *updates] if platform.machine() == "x86_64" else [module, *twins]
setup(
    packages=[*find_packages(include=["racer*", "sim_bridge*"]), "racer.models"],
    ext_modules=extensions if sys.platform == "linux" else [],
)
