"""The compiled parts. Everything else is declared in pyproject.toml."""

import os
import sys
import sysconfig
from glob import glob
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py

# Fused multiply-add would make decisions differ between machines.
UNIX_FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fvisibility=hidden"]
FLAGS = [] if sys.platform == "win32" else UNIX_FLAGS
# Inlining across the core's files saves a tenth of a decision. Only GCC always has the plug-in.
COMPILER = os.environ.get("CC") or sysconfig.get_config_var("CC") or ""
INLINING = ["-flto"] if "gcc" in COMPILER and sys.platform == "linux" else []
NATIVE = "runtime_bridge/native"


def sources(*folders):
    return sorted(path for folder in folders for path in glob(f"{folder}/*.c"))


def typed_module(pxd):
    stem = pxd.with_suffix("").as_posix()
    source = f"{stem}.py" if os.path.exists(f"{stem}.py") else f"{stem}.pyx"
    return Extension(stem.replace("/", "."), [source], extra_compile_args=FLAGS)


def bridge(name, own_sources, *link_flags):
    return Extension(
        f"runtime_bridge.{name}",
        own_sources,
        depends=sorted(glob("tmpc/core/*.h") + glob(f"{NATIVE}/**/*.h", recursive=True)),
        include_dirs=["tmpc/core", NATIVE],
        libraries=["m", "dl", "pthread"],
        extra_compile_args=FLAGS,
        extra_link_args=["-Wl,-z,max-page-size=65536", *link_flags],  # as in CMakeLists.txt
    )


class BuildNative(build_ext):
    """Also builds runtime_bridge/lib: the shims and the launcher, which are not Python modules."""

    def get_ext_filename(self, fullname):
        *package, name = fullname.split(".")
        if name.startswith("libtmpc"):
            return os.path.join(*package, f"{name}.so")
        if name == "tmpc-launch":
            return os.path.join(*package, name)
        return super().get_ext_filename(fullname)

    def build_extension(self, ext):
        if not ext.name.endswith("tmpc-launch"):
            return super().build_extension(ext)
        objects = self.compiler.compile(
            ext.sources, self.build_temp, include_dirs=ext.include_dirs, extra_postargs=FLAGS
        )
        target = self.get_ext_fullpath(ext.name)
        self.compiler.link_executable(
            objects, target, libraries=ext.libraries, extra_postargs=ext.extra_link_args
        )


class BuildWithPaper(build_py):
    """Puts the report's source inside `experiments`, so that it is not a fifth import package."""

    def run(self):
        super().run()
        if not self.editable_mode:  # that reads the checkout's own
            folder = os.path.join(self.build_lib, "experiments", "paper")
            self.mkpath(folder)
            for path in [*glob("paper/*.typ"), "docs/derivation.md"]:
                self.copy_file(path, folder)


MODULES = [
    Extension(
        "tmpc._native",
        ["tmpc/_native.pyx", *sources("tmpc/core")],
        depends=sorted(glob("tmpc/core/*.h")),
        include_dirs=["tmpc/core"],
        extra_compile_args=FLAGS + INLINING,
        extra_link_args=INLINING and FLAGS + INLINING,
    ),
    Extension(
        "tmpc.linear._active_set",
        ["tmpc/linear/_active_set.pyx", *sources("tmpc/linear/native")],
        depends=sorted(glob("tmpc/linear/native/*.h")),
        include_dirs=["tmpc/linear/native"],
        extra_compile_args=FLAGS,
    ),
    Extension(
        "runtime_bridge._proof",
        ["runtime_bridge/_proof.pyx", *sorted(glob(f"{NATIVE}/proof*.c"))],
        depends=sorted(glob(f"{NATIVE}/proof*.h")),
        include_dirs=["tmpc/core", NATIVE],
        extra_compile_args=FLAGS,
    ),
]
PROGRAMS = []
if sys.platform in ("linux", "android"):
    SESSION = sources("tmpc/core", NATIVE, f"{NATIVE}/hardware")
    MODULES.append(bridge("_session", ["runtime_bridge/_session.pyx", *SESSION]))
    PROGRAMS = [
        bridge("lib.libtmpc_hooks", sources(f"{NATIVE}/shims/hooks") + SESSION),
        bridge("lib.libtmpc_proxy", sources(f"{NATIVE}/shims/proxy"), "-Wl,-soname,libOpenCL.so"),
        bridge("lib.tmpc-launch", sources(f"{NATIVE}/launcher", f"{NATIVE}/service") + SESSION),
    ]

# With these, `help` and `inspect` see the compiled methods' signatures.
DIRECTIVES = {"language_level": 3, "embedsignature": True, "embedsignature.format": "clinic"}

# The simulator is plain Python, typed by the .pxd beside each module and not by its annotations.
ENGINE_DIRECTIVES = {
    "language_level": 3,
    "annotation_typing": False,
    "infer_types": True,
    "cpow": True,
    "cdivision": True,
    "boundscheck": False,
    "wraparound": False,
    "binding": False,
    "auto_pickle": False,
}
ENGINE = [typed_module(path) for path in sorted(Path("plant_models").rglob("*.pxd"))]

setup(
    ext_modules=cythonize(MODULES, build_dir="build", compiler_directives=DIRECTIVES)
    + cythonize(ENGINE, build_dir="build", compiler_directives=ENGINE_DIRECTIVES)
    + PROGRAMS,
    cmdclass={"build_ext": BuildNative, "build_py": BuildWithPaper},
)
