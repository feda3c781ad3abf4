"""Passes HTTP to one server and back unchanged, and tells `Traffic` what goes by."""

import asyncio
import logging
import os
import signal
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager

import aiohttp
from aiohttp import hdrs, web
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from runtime_bridge.proxy import messages
from runtime_bridge.proxy.steps import Reply, Traffic
from runtime_bridge.session import warn

_OF_ONE_HOP = (
    *("connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection"),
    *("te", "trailer", "transfer-encoding", "upgrade", "expect"),
)
_ADDED_BY_CLIENT = (hdrs.ACCEPT, hdrs.ACCEPT_ENCODING, hdrs.CONTENT_TYPE, hdrs.USER_AGENT)
_ADDED_BY_SERVER = (hdrs.CONTENT_TYPE, hdrs.SERVER)
_HEADER_BYTES = 1 << 16
_CONNECT_S = 10.0
_LAST_REPLIES_S = 1.0


@contextmanager
def _harmless() -> Iterator[None]:
    """Traffic goes on even if it cannot be reported, as when a session cannot be opened."""
    try:
        yield
    except Exception as error:  # its text might quote the request
        warn(f"a request's steps could not be reported: {type(error).__name__}")


class _Watch:
    """Follows one request and its reply."""

    def __init__(self, traffic: Traffic, request: web.BaseRequest) -> None:
        self._traffic, self._request = traffic, request
        self._reply: Reply | None = None
        self._counter = messages.TokenCounter()
        self._is_over = False

    async def upload(self) -> AsyncIterator[bytes]:
        request, body = self._request, bytearray()
        is_inference = messages.is_inference(request.method, request.path)
        async for chunk in request.content.iter_any():
            if is_inference and len(body) < messages.MAX_MESSAGE_BYTES:
                body += chunk
            yield chunk
        if is_inference and not self._is_over:
            self._begin(bytes(body))

    @_harmless()
    def _begin(self, body: bytes) -> None:
        if prompt := messages.read_prompt(self._request.path, body):
            self._reply = self._traffic.begin(prompt, time.monotonic())

    @_harmless()
    def download(self, chunk: bytes, now_s: float) -> None:
        if self._reply and self._reply.prompt.is_streamed and (tokens := self._counter.feed(chunk)):
            self._traffic.hear(self._reply, tokens, now_s)

    @_harmless()
    def end(self) -> None:
        self._is_over = True
        if self._reply:
            self._traffic.end(self._reply, self._counter.unseen, time.monotonic())


class _Relayed(web.StreamResponse):
    """A reply with the upstream's own headers."""

    def __init__(self, answer: aiohttp.ClientResponse) -> None:
        headers = _end_to_end(answer.headers)
        super().__init__(status=answer.status, reason=answer.reason, headers=headers)
        self.lacking = [name for name in _ADDED_BY_SERVER if name not in headers]


async def _drop_added_headers(_: web.Request, response: web.StreamResponse) -> None:
    for name in response.lacking if isinstance(response, _Relayed) else ():
        response.headers.popall(name, None)


def _end_to_end(headers: CIMultiDictProxy[str]) -> CIMultiDict[str]:
    """Host is among them: Ollama checks it, to keep web pages out."""
    named = ",".join(headers.getall(hdrs.CONNECTION, ())).lower().replace(" ", "").split(",")
    dropped = {*_OF_ONE_HOP, *named}
    return CIMultiDict((key, text) for key, text in headers.items() if key.lower() not in dropped)


def _refusal(status: int, message: str) -> web.Response:
    return web.json_response({"error": f"tmpc proxy: {message}"}, status=status)


class _Relay:
    def __init__(self, upstream: URL, client: aiohttp.ClientSession, traffic: Traffic) -> None:
        self._upstream, self._client, self._traffic = upstream, client, traffic

    async def handle(self, request: web.Request) -> web.StreamResponse:
        if request.headers.get(hdrs.UPGRADE, "").lower() == "websocket":
            return _refusal(501, f"WebSockets are not passed on; connect to {self._upstream}")
        # Of the request's target only the path and query are used, so it cannot name a server.
        url = URL(f"{self._upstream}{request.rel_url.raw_path_qs}", encoded=True)
        watch = _Watch(self._traffic, request)
        try:
            async with self._client.request(
                request.method,
                url,
                headers=_end_to_end(request.headers),
                data=watch.upload() if request.body_exists else None,
                allow_redirects=False,
            ) as answer:
                return await self._pass_back(request, answer, watch)
        except (aiohttp.ClientError, TimeoutError) as error:
            number = getattr(error, "errno", None) or 0
            cause = os.strerror(number) if number > 0 else type(error).__name__
            return _refusal(502, f"{self._upstream} did not answer: {cause}")
        finally:
            watch.end()

    async def _pass_back(
        self, request: web.Request, answer: aiohttp.ClientResponse, watch: _Watch
    ) -> web.StreamResponse:
        response = _Relayed(answer)
        try:
            await response.prepare(request)
            async for chunk in answer.content.iter_any():
                now_s = time.monotonic()
                await response.write(chunk)
                watch.download(chunk, now_s)
        except (aiohttp.ClientError, ConnectionError):
            if request.transport:  # a reply that was cut short must not look whole
                request.transport.close()
        return response


async def serve(
    upstream: URL, host: str, port: int, traffic: Traffic, on_listening: Callable[[URL], None]
) -> None:
    """Runs until SIGINT or SIGTERM."""
    logging.getLogger("aiohttp").setLevel(logging.CRITICAL)  # its errors quote the request
    client = aiohttp.ClientSession(
        # A kept connection may be closed by the server just as a request is sent on it.
        connector=aiohttp.TCPConnector(limit=0, force_close=True),
        timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_S),
        cookie_jar=aiohttp.DummyCookieJar(),
        skip_auto_headers=_ADDED_BY_CLIENT,
        auto_decompress=False,
        max_line_size=_HEADER_BYTES,
        max_field_size=_HEADER_BYTES,
    )
    app = web.Application()
    app.router.add_route("*", r"/{path:[\s\S]*}", _Relay(upstream, client, traffic).handle)
    app.on_response_prepare.append(_drop_added_headers)
    runner = web.AppRunner(
        app,
        access_log=None,
        handler_cancellation=True,  # a client's hang-up reaches the server, which stops generating
        shutdown_timeout=_LAST_REPLIES_S,
        auto_decompress=False,
        max_line_size=_HEADER_BYTES,
        max_field_size=_HEADER_BYTES,
    )
    stopped = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    async with client:
        await runner.setup()
        try:
            await web.TCPSite(runner, host, port).start()
            on_listening(URL.build(scheme="http", host=host, port=runner.addresses[0][1]))
            await stopped.wait()
        finally:
            await runner.cleanup()
