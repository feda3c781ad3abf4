"""Which setting each run really had, since caps and other programs may override a request."""

from collections.abc import Callable, Sequence

from runtime_bridge.measuring.runs import FIXED, ClockState, Condition, Run
from runtime_bridge.measuring.settings import Setting

_STEADY_SHARE = 0.9


class Applied:
    """`is_slower` says whether a condition was clearly slower than every clock at its top."""

    def __init__(
        self,
        runs: Sequence[Run],
        clocks: Sequence[ClockState],
        is_slower: Callable[[Condition], bool],
    ) -> None:
        self._clocks = clocks
        self.runs = [run for run in runs if run.condition.governor == FIXED]
        self._is_stale = [self._readback_is_stale(i, is_slower) for i in range(len(clocks))]

    def setting(self, run: Run) -> Setting:
        return tuple(
            (not is_stale and run.applied_hz(clock)) or self._allowed_hz(run, clock)
            for clock, is_stale in enumerate(self._is_stale)
        )

    def notes(self) -> list[str]:
        notes = set()
        for index, clock in enumerate(self._clocks):
            if self._is_stale[index]:
                notes.add(
                    f"{clock.name}'s node read the same at every level, and is taken as stale. So "
                    "the table has the levels requested, under any cap; remove its `readback` "
                    "from the profile."
                )
                continue
            for run in self.runs:
                hz, applied_hz = run.condition.setting[index], run.applied_hz(index)
                level = f"{clock.name} at {hz / 1e6:g} MHz"
                if applied_hz and applied_hz != hz:
                    notes.add(f"{level} ran at {applied_hz / 1e6:g} MHz, and is listed as that.")
                if run.holds and 0 < (run.holds[index].share or 0) < _STEADY_SHARE:
                    notes.add(f"{level} did not hold throughout a run: something overrode it.")
        return sorted(notes)

    def _allowed_hz(self, run: Run, clock: int) -> int:
        hz = run.condition.setting[clock]
        return min(hz, self._clocks[clock].cap_hz or hz)

    def _readback_is_stale(self, clock: int, is_slower: Callable[[Condition], bool]) -> bool:
        """A node that never moves, though the speed does or it is a mere file, is stale."""
        applied = {run.applied_hz(clock) for run in self.runs}
        allowed = {self._allowed_hz(run, clock) for run in self.runs}
        if len(applied) != 1 or None in applied or applied == allowed:
            return False

        def lowered_alone(condition: Condition) -> tuple[int, int]:
            return condition.setting[clock] - sum(condition.setting), condition.setting[clock]

        slowest = min((run.condition for run in self.runs), key=lowered_alone)
        return self._clocks[clock].is_plain_file or is_slower(slowest)
