"""Where the service is, and what it says of itself. `native/wire.h` has the messages."""

import json
import os
import socket
import stat
import struct
from contextlib import suppress
from typing import Any

from tmpc.errors import InputError
from tmpc.files import StrPath

DEFAULT_SOCKET = "/run/tmpc.sock"
DEFAULT_STATE_DIR = "/var/lib/tmpc"
DEFAULT_GROUP = "tmpc"
SETTINGS_TEMPLATE = """\
# The settings of tmpc's service. They override its flags, and an edit acts within two seconds.
version = 1

# max_slowdown = "5%"
# max_prefill_slowdown = "5%"
# min_tokens_per_s = 20
# temperature_limit_c = 70
# compare = true  # run some requests under the stock governors, to measure the saving

# The same keys may follow [battery] or [mains].
# [battery]
# max_slowdown = "15%"
"""

_STATUS_REQUEST = struct.pack("<4sHH", b"tmpc", 1, 3)
_MAX_STATUS_BYTES = 1 << 18
_PATIENCE_S = 5.0


class ServiceAbsentError(InputError):
    """Nothing listens on the socket."""


def socket_path(given: StrPath | None = None) -> str:
    """The given socket, or else $TMPC_SERVICE, or else the default."""
    return os.fspath(given or os.environ.get("TMPC_SERVICE") or DEFAULT_SOCKET)


def read_status(path: StrPath) -> dict[str, Any]:
    """Asks the service what it is doing. docs/status.md lists the keys."""
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection:
            connection.settimeout(_PATIENCE_S)
            connection.connect(os.fspath(path))
            connection.send(_STATUS_REQUEST)
            status = json.loads(connection.recv(_MAX_STATUS_BYTES).decode(errors="replace"))
    except (FileNotFoundError, ConnectionRefusedError):
        raise ServiceAbsentError(
            f"{path}: no service is running there; start one with `tmpc serve`, "
            "or an installed one with `sudo systemctl start tmpc`"
        ) from None
    except PermissionError:
        raise InputError(f"{path}: permission denied; {_how_to_get_in(path)}") from None
    except OSError as error:
        raise InputError(
            f"{path}: the service does not answer: {error.strerror or error}"
        ) from None
    except ValueError:
        status = None
    if not isinstance(status, dict) or status.get("version") != 1:
        raise InputError(f"{path}: gave no status; it is full, or is another version's service")
    return status


def _how_to_get_in(path: StrPath) -> str:
    with suppress(OSError):
        if not os.stat(path).st_mode & stat.S_IWGRP:
            return "only the service's own user may connect, unless `tmpc serve` is given --group"
    return "join the group that owns this socket, and log in again"
