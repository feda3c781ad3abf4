"""The compiled parts. Everything else is declared in pyproject.toml."""

import sys
from glob import glob

from Cython.Build import cythonize
from setuptools import Extension, setup

# Fused multiply-add would make decisions differ between machines, and from the Python twin.
UNIX_FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fvisibility=hidden"]
FLAGS = [] if sys.platform == "win32" else UNIX_FLAGS

EXTENSIONS = [
    Extension(
        "tmpc._native",
        ["tmpc/_native.pyx", *sorted(glob("tmpc/core/*.c"))],
        depends=sorted(glob("tmpc/core/*.h")),
        include_dirs=["tmpc/core"],
        extra_compile_args=FLAGS,
    ),
    Extension("plant_models._ports", ["plant_models/_ports.pyx"], extra_compile_args=FLAGS),
    Extension("plant_models._engine", ["plant_models/_engine.py"], extra_compile_args=FLAGS),
]

setup(ext_modules=cythonize(EXTENSIONS, build_dir="build", language_level=3))
