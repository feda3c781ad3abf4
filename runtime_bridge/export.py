"""Writes the C library, shims, launcher and service as a CMake project, with a device's plan."""

import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

import tmpc
from runtime_bridge.plan import PlanRow, plan_bytes
from runtime_bridge.service import SETTINGS_TEMPLATE
from tmpc.errors import InputError
from tmpc.files import StrPath

PLAN = "device.plan"
CLIENT_PLAN = "client.plan"

_NATIVE = Path(__file__).with_name("native")
_SOURCES = {"core": Path(tmpc.__file__).with_name("core"), "native": _NATIVE}
_MODULE = "magisk"
_PROJECT = "CMakeLists.txt"
# The project comes first: it marks the rest as ours to replace.
_NAMES = (_PROJECT, *_SOURCES, PLAN, CLIENT_PLAN)


def export(rows: Iterable[PlanRow], client_rows: Iterable[PlanRow], folder: StrPath) -> list[Path]:
    """Writes the project, and returns what it put in `folder`. Other files there are kept.

    `rows` are the device's plan, and `client_rows` that of a run through the service.
    """
    folder, plans = Path(folder), {PLAN: plan_bytes(rows), CLIENT_PLAN: plan_bytes(client_rows)}
    try:
        _refuse_foreign_files(folder)
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".export-", dir=folder) as scratch:
            staged = Path(scratch)
            _write(staged, plans)
            for name in _NAMES:
                if (folder / name).is_dir():
                    (folder / name).rename(staged / f"old-{name}")
                (staged / name).replace(folder / name)
    except OSError as error:
        raise InputError(f"{folder}: cannot be written: {error.strerror}") from None
    return [folder / name for name in _NAMES]


def _write(folder: Path, plans: dict[str, bytes]) -> None:
    for name, source in _SOURCES.items():
        for path in (*source.rglob("*.[ch]"), *source.rglob("*.patch")):
            copy = folder / name / path.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
    _write_module(folder / "native" / _MODULE)
    shutil.copyfile(_NATIVE / _PROJECT, folder / _PROJECT)
    for name, plan in plans.items():
        (folder / name).write_bytes(plan)


def _write_module(folder: Path) -> None:
    """The Magisk module's files, but for the program and the plan, which the build adds."""
    folder.mkdir()
    for path in (_NATIVE / _MODULE).iterdir():  # read as text, to undo a checkout's CRLF
        text = path.read_text().replace("@VERSION@", tmpc.__version__)
        (folder / path.name).write_text(text, newline="\n")
    (folder / "settings.toml").write_text(SETTINGS_TEMPLATE, newline="\n")


def _refuse_foreign_files(folder: Path) -> None:
    """An earlier export is known by the first line of its project."""
    mark = (_NATIVE / _PROJECT).read_bytes().splitlines()[0]
    project = folder / _PROJECT
    if project.is_file() and project.read_bytes().startswith(mark):
        return
    for path in (folder / name for name in _NAMES):
        if path.exists() or path.is_symlink():
            raise InputError(f"{path}: is not from an earlier export; choose another folder")
