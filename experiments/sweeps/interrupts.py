"""Ctrl-C that cannot be lost."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def deferred_interrupt() -> Iterator[Callable[[], None]]:
    """Holds back the first Ctrl-C until the function that this yields is called, or the end.

    Python drops an exception that is raised in a finalizer or a garbage collector's callback, and
    Dask runs many of both. A second Ctrl-C is raised at once.
    """
    pending = False

    def hold(*_: object) -> None:
        nonlocal pending
        pending = True
        signal.signal(signal.SIGINT, signal.default_int_handler)

    def check() -> None:
        if pending:
            raise KeyboardInterrupt

    is_ours = (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    )
    if is_ours:
        signal.signal(signal.SIGINT, hold)
    try:
        yield check
    finally:
        if is_ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)
    check()
