"""The service's systemd unit, and the places that it names."""

from pathlib import Path
from typing import NamedTuple

from runtime_bridge.service import DEFAULT_SOCKET, DEFAULT_STATE_DIR

NAME = "tmpc.service"
MARK = "# Written by `tmpc install`, which replaces it. Make changes with `systemctl edit tmpc`."

_TEXT = """\
{mark}
[Unit]
Description=tmpc: sets the clocks while an LLM runs
# These set the limits, or load the driver, that the service starts from.
After=nvpmodel.service nvidia-persistenced.service

[Service]
Type=exec
# The colon keeps systemd from expanding a dollar sign.
ExecStart=:{program} serve --plan {plan} --socket {socket} --state-dir {state} --settings {settings}
Environment={journals}
Restart=on-failure
RestartSec=5
# If the service is killed, its watcher frees the clocks; KillMode=mixed would kill that too.
KillMode=control-group
# For when both are killed. The journals must outlive them, so they are no RuntimeDirectory.
ExecStopPost=:{program} restore

# ProtectKernelTunables is left off, since the clocks are in /sys.
ProtectSystem=strict
ReadWritePaths={run} {state}
InaccessiblePaths=-/run/systemd/private -/run/dbus -/run/user
ProtectHome=yes
PrivateTmp=yes
ProtectControlGroups=yes
ProtectKernelLogs=yes
ProtectKernelModules=yes
ProtectHostname=yes
NoNewPrivileges=yes
LockPersonality=yes
RestrictNamespaces=yes
RestrictRealtime=yes
RestrictSUIDSGID=yes
RestrictAddressFamilies=AF_UNIX
IPAddressDeny=any
SystemCallArchitectures=native
SystemCallFilter=@system-service
SystemCallErrorNumber=EPERM
# To give the socket to its group, and to write nodes that another user owns.
CapabilityBoundingSet=CAP_CHOWN CAP_DAC_OVERRIDE
{by_driver}

[Install]
WantedBy=multi-user.target
"""
_FOR_FILES = "PrivateDevices=yes\nMemoryDenyWriteExecute=yes"
_FOR_DEVICES = """\
# NVML and the kernel module set clocks through /dev, for an administrator.
CapabilityBoundingSet=CAP_SYS_ADMIN"""


class Places(NamedTuple):
    program: Path = Path("/usr/local/lib/tmpc/tmpc-launch")
    plan: Path = Path("/usr/local/lib/tmpc/device.plan")
    settings: Path = Path("/etc/tmpc/settings.toml")
    group: Path = Path("/etc/sysusers.d/tmpc.conf")
    unit: Path = Path("/etc/systemd/system", NAME)
    link: Path = Path("/etc/systemd/system/multi-user.target.wants", NAME)
    state: Path = Path(DEFAULT_STATE_DIR)
    journals: Path = Path("/run/tmpc")
    socket: Path = Path(DEFAULT_SOCKET)

    def under(self, root: Path) -> "Places":
        return Places(*(root / path.relative_to("/") for path in self))


def unit_text(places: Places, *, needs_devices: bool) -> str:
    words = {name: _quoted(str(path)) for name, path in places._asdict().items()}
    words["run"] = _quoted(str(places.socket.parent))
    words["journals"] = _quoted(f"TMPC_STATE_DIR={places.journals}")
    return _TEXT.format(mark=MARK, by_driver=_FOR_DEVICES if needs_devices else _FOR_FILES, **words)


def _quoted(text: str) -> str:
    """For text with no quote or backslash, which systemd refuses in a program's path."""
    text = text.replace("%", "%%")
    return f'"{text}"' if " " in text else text
