"""What every adapter does: steps, requests, failures, and undoing its hooks."""

import contextlib
import functools
import math
import timeit
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, Self, TypeVar

from runtime_bridge.session import Session, warn
from tmpc.errors import InputError

Item = TypeVar("Item")
Function = Callable[..., Any]
Phase = Literal["prefill", "decode"]

_attached: set[int] = set()  # ids of models, each of which its adapter keeps alive


class Adapter:
    """Reports steps and requests. By itself it serves a stack that shows only its tokens.

    Args:
        session: It governs or records.
        name: Tells this model from others in the session. By default the model's own.
    """

    _NO_KERNEL = ""  # what to do when a token ends with no kernel; empty if none is expected
    _SEES_PASSES = False  # if not, a request's first token is its prefill, and each other a decode

    def __init__(self, session: Session, *, name: str | None = None) -> None:
        if not isinstance(session, Session):
            raise InputError("session: must be a `runtime_bridge.Session`")
        self.session = session
        self._name = name
        self._undo = contextlib.ExitStack()
        self._active = True  # until it is detached, or the session fails
        self._complained = False
        self._open_requests = 0
        self._in_step = False
        self._context: int | None = None  # of the next token, if the prompt's length was given
        self._kernels = 0  # seen since the last token
        self._calls = 0  # of hooks, since they were last charged for
        self._call_s = 0.0

    def token_end(self) -> None:
        """The host has a token, so the device has finished its work for it."""
        self._end_step(1)
        self._start_next_token()

    @contextlib.contextmanager
    def request(self, *, prompt_tokens: int | None = None) -> Iterator[None]:
        """Marks one generation, from its prompt to its last token. Idle time follows.

        `prompt_tokens` is the prompt's length, for a stack that does not show it.
        """
        if self._active:
            self.session.request_start()
        if not self._open_requests and not self._SEES_PASSES:
            self._context = prompt_tokens
            self._start_step("prefill", prompt_tokens, 0)
        self._open_requests += 1
        try:
            yield
        finally:
            self._open_requests -= 1
            if not self._open_requests:
                self._end_request()

    def stream(self, tokens: Iterable[Item], *, prompt_tokens: int | None = None) -> Iterator[Item]:
        """Passes on a stream of tokens, as one request in which each item ends a token."""
        with self.request(prompt_tokens=prompt_tokens):
            for token in tokens:
                self._end_step(1)
                yield token
                self._start_next_token()

    def detach(self) -> None:
        """Leaves the model as it was, and the session open. Later calls do nothing."""
        self._end_request()
        self._active = False
        self._undo.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.detach()

    def _attach(self, model: Any, **options: Any) -> None:
        if id(model) in _attached:
            raise InputError("model: already has an adapter; detach that one first")
        _attached.add(id(model))
        self._undo.callback(lambda: _attached.discard(id(model)))
        try:
            self._hook(model, **options)
        except BaseException:
            self._undo.close()
            raise

    def _hook(self, model: Any) -> None:
        """Installs a stack's hooks, and leaves their removal on `_undo`."""

    def _start_step(self, phase: Phase, tokens: int | None, context: int | None) -> None:
        if self._active:
            self._in_step = True
            self.session.step_start(phase, tokens, context, self._name or 0)

    def _start_pass(self, ids_shape: tuple[int, ...] | None, context: int | None) -> None:
        """`ids_shape` ends with the tokens of each sequence. It is None if a pass takes no ids."""
        if not ids_shape:
            self._start_step("decode", None, None)
            return
        sequences = sequence_count(ids_shape)
        phase: Phase = "prefill" if ids_shape[-1] > 1 or context == 0 else "decode"
        self._start_step(phase, sequences * ids_shape[-1], context and sequences * context)

    def _start_next_token(self) -> None:
        if self._open_requests and not self._SEES_PASSES:
            self._start_step("decode", 1, self._context)
            if self._context is not None:
                self._context += 1

    def _end_step(self, generated: int) -> None:
        """With no step open, it only counts a token."""
        if not self._active:
            return
        self._guard(self._settle)()
        if self._in_step:
            self.session.step_end(generated=generated)
        elif generated:
            self.session.token_end()
        if self._NO_KERNEL and generated and not self._kernels and self.session.hooks != "tokens":
            self._complain(f"a token ended with no kernel seen: {self._NO_KERNEL}")
        self._in_step, self._kernels = False, 0
        self._active = self.session.stats.failure is None

    def _settle(self) -> None:
        """Closes the books on the work since the last step."""
        self.session.charge(self._calls * self._call_s)
        self._calls = 0

    def _end_request(self) -> None:
        """A step that is still open is dropped."""
        self._in_step = False
        if self._active:
            self._guard(self._settle)()
            self.session.request_end()

    def _guard(self, hook: Function) -> Callable[..., None]:
        """Makes a hook return None and never raise, since stacks act on both."""

        def guarded(*arguments: Any) -> None:
            if self._active:
                try:
                    hook(*arguments)
                except Exception as error:
                    self._active = False
                    self.session.fail(f"the adapter failed: {error!r}")

        return guarded

    def _wrap(self, owner: Any, name: str, wrapper: Function) -> None:
        """Sends one object's method through `wrapper(method, ...)`, and leaves its class alone."""
        method, was_own = getattr(owner, name), name in vars(owner)

        @functools.wraps(method)
        def wrapped(*arguments: Any, **keywords: Any) -> Any:
            return wrapper(method, *arguments, **keywords)

        def unwrap() -> None:
            if vars(owner).get(name) is not wrapped:
                return  # another wrapper holds ours, which now does nothing
            if was_own:
                setattr(owner, name, method)
            else:
                delattr(owner, name)

        setattr(owner, name, wrapped)
        self._undo.callback(unwrap)

    def _complain(self, message: str) -> None:
        if not self._complained:
            self._complained = True
            warn(message)


def sequence_count(ids_shape: tuple[int, ...] | None) -> int:
    return math.prod(ids_shape[:-1]) if ids_shape else 1


def call_cost_s(call: Callable[[], object]) -> float:
    """Most of a hook's cost is the stack's, in reaching it, so it is timed once from outside."""
    return min(timeit.repeat(call, number=20, repeat=10)) / 20
