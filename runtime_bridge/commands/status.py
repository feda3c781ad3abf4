"""`tmpc status`."""

import argparse
import json
import shutil
import sys
import threading
import time

from runtime_bridge.hardware.nodes import printable
from runtime_bridge.service import DEFAULT_SOCKET, read_status, socket_path
from runtime_bridge.status import status_lines
from tmpc.errors import InputError
from tmpc.files import write_text

_WATCH_PERIOD_S = 1.0
_FILE_PERIOD_S = 15.0
_HOME, _ERASE_BELOW = "\x1b[H", "\x1b[J"


def add_flags(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--service", metavar="S", help=f"its socket; default $TMPC_SERVICE, or {DEFAULT_SOCKET}")
    add("--watch", action="store_true", help="go on until Ctrl-C; with --json, a line each second")
    add = command.add_mutually_exclusive_group().add_argument
    add("--metrics", action="store_true", help="print Prometheus metrics")
    add("--metrics-file", metavar="F", help="write them to F, for node_exporter's textfiles")
    add("--metrics-port", metavar="N", type=_port, help="serve them on 127.0.0.1:N until Ctrl-C")


def _port(text: str) -> int:
    if not (text.isdecimal() and int(text) < 1 << 16):
        raise argparse.ArgumentTypeError(f"expected a port from 0 to 65535, not {text!r}")
    return int(text)


def run(arguments: argparse.Namespace) -> None:
    path = socket_path(arguments.service)
    if arguments.metrics or (arguments.metrics_file, arguments.metrics_port) != (None, None):
        _export(arguments, path)
        return
    text = _text(path, arguments.json)  # so that a wrong socket is an error, even when watching
    if not arguments.watch:
        print(text)
    while arguments.watch:
        _redraw(text, as_json=arguments.json)
        time.sleep(_WATCH_PERIOD_S)
        try:
            text = _text(path, arguments.json)
        except InputError as error:  # it may be restarting
            text = json.dumps({"error": str(error)}) if arguments.json else printable(str(error))


def _text(path: str, as_json: bool) -> str:
    status = read_status(path)
    return json.dumps(status) if as_json else "\n".join(status_lines(status))


def _redraw(text: str, *, as_json: bool) -> None:
    if as_json or not sys.stdout.isatty():
        print(text, end="\n" if as_json else "\n\n", flush=True)
        return
    lines = text.splitlines()[: shutil.get_terminal_size().lines - 1]
    print(_HOME + _ERASE_BELOW + "\n".join(lines), flush=True)


def _export(arguments: argparse.Namespace, path: str) -> None:
    from prometheus_client import CollectorRegistry, generate_latest, start_http_server

    from runtime_bridge.metrics import ServiceCollector

    if arguments.json:
        raise InputError("--json: cannot be combined with metrics, which have their own format")
    if arguments.metrics and arguments.watch:
        raise InputError("--watch: with metrics, it needs --metrics-file")
    registry = CollectorRegistry()
    registry.register(ServiceCollector(path))
    if arguments.metrics:
        read_status(path)  # a person is told why there are none
        print(generate_latest(registry).decode(), end="")
    elif (port := arguments.metrics_port) is not None:
        try:
            server, _ = start_http_server(port, "127.0.0.1", registry)
        except OSError as error:
            raise InputError(f"--metrics-port {port}: {error.strerror}") from None
        print(f"Serving http://127.0.0.1:{server.server_port}/metrics", flush=True)
        threading.Event().wait()
    else:
        write_text(arguments.metrics_file, generate_latest(registry).decode())
        while arguments.watch:
            time.sleep(_FILE_PERIOD_S)
            write_text(arguments.metrics_file, generate_latest(registry).decode())
