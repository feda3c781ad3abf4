"""`tmpc proxy`."""

import argparse
import asyncio
import json
import os
import sys
from contextlib import closing

from yarl import URL

from runtime_bridge.proxy.relay import serve
from runtime_bridge.proxy.steps import Traffic
from runtime_bridge.service import DEFAULT_SOCKET, read_status, socket_path
from runtime_bridge.session import Session
from tmpc.errors import InputError

_LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0", "::")


def add_flags(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--upstream", metavar="URL", required=True, help="the server, as in http://127.0.0.1:11434")
    add("--port", metavar="N", type=int, required=True, help="to listen on; 0 takes a free one")
    add("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    add("--service", metavar="S", help=f"its socket (default: $TMPC_SERVICE, or {DEFAULT_SOCKET})")


def run(arguments: argparse.Namespace) -> None:
    upstream, host, port = _upstream(arguments.upstream), arguments.host, arguments.port
    if not 0 <= port <= 65535:
        raise InputError(f"--port {port}: must be from 0 to 65535")
    if not host:
        raise InputError("--host: must name an address; 0.0.0.0 is every one")
    if port == upstream.port and upstream.host in (host, *_LOOPBACK) and host in _LOOPBACK:
        raise InputError(f"--port {port}: is the upstream's own; the proxy needs another")

    service = socket_path(arguments.service)
    try:
        read_status(service)
    except InputError as error:
        print(f"tmpc: {error}. Traffic passes ungoverned until then.", file=sys.stderr)

    def announce(url: URL) -> None:
        answer = {"url": str(url), "upstream": str(upstream), "service": service}
        text = f"Passing {url} to {upstream}. Point your clients at the first."
        print(json.dumps(answer) if arguments.json else text, flush=True)

    def open_session(model: str) -> Session:
        return Session(service=service, model=model, source="proxy")

    with closing(Traffic(open_session)) as traffic:
        try:
            asyncio.run(serve(upstream, host, port, traffic, announce))
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise InputError(f"cannot listen on {host}, port {port}: {cause}") from None


def _upstream(text: str) -> URL:
    try:
        url = URL(text)
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise InputError(f"--upstream {text}: expected a URL such as http://127.0.0.1:11434")
    if url.path_qs != "/" or url.user:
        raise InputError(f"--upstream: give only {url.origin()}; clients send the rest")
    return url.origin()
