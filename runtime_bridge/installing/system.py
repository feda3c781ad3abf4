"""Writes and removes the service's files, and tells systemd."""

import os
import re
import shutil
import stat
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from runtime_bridge.installing.unit import MARK, NAME, Places, unit_text
from runtime_bridge.launcher import launcher_path
from runtime_bridge.plan import PlanRow, plan_bytes
from runtime_bridge.service import DEFAULT_GROUP, SETTINGS_TEMPLATE, read_status
from tmpc.errors import InputError
from tmpc.files import replacing

_START_S = 10.0


class System:
    """A machine, or with `is_live` false a folder that stands for one, where nothing is run."""

    def __init__(self, root: Path, *, is_live: bool) -> None:
        self.root, self.is_live, self.places = root, is_live, Places().under(root)
        if re.search(r"""["'\\]""", str(root)) or not str(root).isprintable():
            raise InputError(f"{str(root)!r}: systemd takes no quote or backslash in a path")
        if is_live and os.geteuid() != 0:
            raise InputError('this needs root: use `sudo "$(command -v tmpc)" ...`')
        if is_live and not (root / "run/systemd/system").is_dir():
            raise InputError("systemd is not running here; start `tmpc serve` from your own init")
        with _explained():
            for path in self.places:
                if not Path(os.path.realpath(path.parent)).is_relative_to(root):
                    raise InputError(f"{path.parent}: is a link that leads out of {root}")
            unit = self.places.unit
            self.is_installed = os.path.lexists(unit)
            if self.is_installed and not unit.read_bytes().startswith(MARK.encode()):
                raise InputError(f"{unit}: is masked, or is not from `tmpc install`; remove it")

    def check(self, rows: Sequence[PlanRow]) -> None:
        """Root will run these, or do as they say, so no one else may be able to change them."""
        places = self.places
        libraries = [Path(str(row[-1])) for row in rows if "nvml.library" in row]
        ours = (places.plan, places.settings, places.unit, places.state)
        for path in (*ours, *filter(Path.is_absolute, libraries)):
            real = Path(os.path.realpath(path))
            for part in filter(os.path.exists, (real, *real.parents)):
                status = part.stat()
                is_open = status.st_uid != 0 or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
                if is_open and self.is_live and part.is_relative_to(self.root):
                    raise InputError(
                        f"{part}: other users can change it, and the service runs as root; "
                        "give it to root, and `chmod go-w` it"
                    )

    @contextmanager
    def paused(self) -> Iterator[None]:
        """An installed service lets go of the clocks, and comes back if the block fails."""
        if self.is_installed:
            self._run("systemctl", "stop", NAME)
        try:
            yield
        except BaseException:
            if self.is_installed:
                with suppress(InputError):
                    self._run("systemctl", "start", NAME)
            raise

    def install(self, rows: Sequence[PlanRow], *, needs_devices: bool) -> list[Path]:
        """Returns what it wrote. The program is a copy, so the service needs no Python."""
        places = self.places
        with _explained():
            files = {
                places.unit: unit_text(places, needs_devices=needs_devices).encode(),
                places.program: launcher_path().read_bytes(),
                places.plan: plan_bytes(rows),
            }
            if not os.path.lexists(places.settings):
                files[places.settings] = SETTINGS_TEMPLATE.encode()
            if not self._has_group():  # the file also marks the group as ours
                files[places.group] = f"g {DEFAULT_GROUP} -\n".encode()
            with _umask(0o022):
                for path, content in files.items():
                    with replacing(path) as scratch:
                        scratch.write_bytes(content)
                        scratch.chmod(0o755 if path == places.program else 0o644)
                for folder in (places.link.parent, places.socket.parent, places.state.parent):
                    folder.mkdir(parents=True, exist_ok=True)
                places.state.mkdir(0o700, exist_ok=True)
            places.link.unlink(missing_ok=True)
            places.link.symlink_to(Path("..", NAME))  # as `systemctl enable` does
        return list(files)

    def start(self, users: Sequence[str]) -> None:
        """Makes the group, starts the service, adds these users, and waits until it answers."""
        if self.places.group.exists():
            self._run("systemd-sysusers", str(self.places.group))
        self._run("systemctl", "daemon-reload")
        self._run("systemctl", "restart", NAME)
        for user in users:  # last, so that a mistyped name leaves no service stopped
            self._run("gpasswd", "--add", user, DEFAULT_GROUP)
        deadline_s = time.monotonic() + _START_S
        while self.is_live:
            with suppress(InputError):
                read_status(self.places.socket)
                return
            if time.monotonic() > deadline_s:
                raise InputError("the service does not answer; `journalctl -u tmpc` says why")
            time.sleep(0.1)

    def uninstall(self, *, purge: bool) -> tuple[list[Path], list[Path]]:
        """Returns what it removed, and what it kept: edited settings, and what was learned."""
        places = self.places
        with _explained(), self.paused():
            if places.group.exists() and self._has_group():
                self._run("groupdel", DEFAULT_GROUP)
            settings, state = places.settings, places.state
            is_edited = settings.exists() and settings.read_bytes() != SETTINGS_TEMPLATE.encode()
            worth = {settings: is_edited, state: any(state.glob("*"))}
            kept = [path for path in worth if worth[path] and not purge]
            # A journal that is left holds a clock's old settings, for `tmpc restore`.
            removed = [
                p for p in places if os.path.lexists(p) and p not in (*kept, places.journals)
            ]
            for path in removed:
                if path.is_dir() and not path.is_symlink():
                    shutil.rmtree(path)
                else:
                    path.unlink()
        for folder in (places.program.parent, places.settings.parent):
            with suppress(OSError):
                folder.rmdir()
        self._run("systemctl", "daemon-reload")
        return removed, kept

    def _has_group(self) -> bool:
        groups = self.root / "etc/group"
        return groups.exists() and f"\n{DEFAULT_GROUP}:".encode() in b"\n" + groups.read_bytes()

    def _run(self, *command: str) -> None:
        if not self.is_live:
            return
        with _explained():
            done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise InputError(f"`{' '.join(command)}` failed: {done.stderr.strip()}")


@contextmanager
def _umask(mask: int) -> Iterator[None]:
    before = os.umask(mask)
    try:
        yield
    finally:
        os.umask(before)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None
