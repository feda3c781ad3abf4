"""Measures a server, by timing a client's command against it."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby

from runtime_bridge.hardware.jobs import Job, Outcome
from runtime_bridge.hardware.local import Local
from runtime_bridge.hardware.profile import Profile
from runtime_bridge.hardware.sampling import Samples
from runtime_bridge.measuring.runs import STOCK, Bench, Condition, Pause
from tmpc.errors import InputError

_PATIENCE_S = 300.0  # for a model to load
_RETRY_S = 0.25


class ServerBench(Bench):
    """Each repeat starts the server twice: under our governor, and for all the other runs."""

    _target: Local

    def __init__(
        self, target: Local, profile: Profile, law: str, server: Job, client: Sequence[str]
    ) -> None:
        super().__init__(target, profile, law, server)
        self._client = client

    def warm_up(self) -> None:
        """Each start of the server has its own."""

    def measure(self, conditions: Sequence[Condition], repeat: int, pause: Pause) -> None:
        def is_ours(condition: Condition) -> bool:
            return condition.governor == self._law

        in_turn = sorted(conditions, key=is_ours, reverse=repeat % 2 == 1)
        for ours, block in groupby(in_turn, key=is_ours):
            if self._hooks_attach or not ours:
                self._serve(Condition(self._law if ours else STOCK), list(block), repeat, pause)

    def _serve(self, under: Condition, block: list[Condition], repeat: int, pause: Pause) -> None:
        has_stopped, is_ours, earlier = False, under.governor == self._law, len(self.runs)

        def drive(is_running: Callable[[], bool]) -> None:
            nonlocal has_stopped
            try:
                self._await_server(is_running)
                for condition in block:
                    pause(condition)
                    self.runs.append(self._run_of(self._execute(condition), condition, repeat))
            except InputError:
                if is_running():
                    raise
            has_stopped = not is_running()

        served = self._target.serve(self._job(under), drive)
        if has_stopped or (is_ours and not self._was_governed(served)):
            del self.runs[earlier:]
        if has_stopped:
            said = f": {served.last_words}" if served.last_words else ""
            raise InputError(f"the server ended by itself, with status {served.returncode}{said}")

    def _await_server(self, is_running: Callable[[], bool]) -> None:
        """The client's first success is the sign that the model has loaded, and the warm-up."""
        limit_s = time.monotonic() + _PATIENCE_S
        while True:
            try:
                return super().warm_up()
            except InputError as error:
                if not is_running() or time.monotonic() > limit_s:
                    raise InputError(f"--client never succeeded: {error}") from None
            time.sleep(_RETRY_S)

    def _execute(self, condition: Condition) -> Outcome:
        held = self._job(condition if condition.setting else Condition(STOCK))
        return self._sampled(replace(held, command=self._client), condition)

    def _window(self, done: Outcome) -> tuple[float, Samples]:
        self._note("Times are of the whole client command.")
        return done.wall_s, done.samples
