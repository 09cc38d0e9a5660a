"""Builds the TORCS module. Where that is impossible, the package installs without it."""

import os
import sys
from glob import glob

from setuptools import Extension, setup

STRICT = os.environ.get("RACER_STRICT_BUILD") == "1"

module = Extension(
    "sim_bridge.native.scr_server",
    sources=sorted(glob("sim_bridge/native/*.c")),
    depends=sorted(glob("sim_bridge/native/*.h")),
    libraries=["m", "dl", "pthread"],
    extra_compile_args=[
        *"-std=gnu11 -O2 -D_GNU_SOURCE -fvisibility=hidden -fno-strict-aliasing -ffp-contract=off".split(),
        *"-Wall -Wextra -Wshadow -Wno-unused-parameter -Wno-missing-field-initializers".split(),
        *(["-Werror"] if STRICT else []),
    ],
    optional=not STRICT,
)

setup(ext_modules=[module] if sys.platform == "linux" else [])
