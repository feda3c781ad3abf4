"""Kernels by id, in fixed memory."""

from dataclasses import dataclass, field

STALE_ROUNDS = 4


@dataclass
class Kernel:
    id: int
    last_launch: int = 0
    launches: int = 0
    next: int | None = None  # the slot that followed it last time
    share: float = 1.0  # of a cycle, between its last two launches
    gap_s: float = 0.0
    gap_spread_s: float = 0.0

    # What the planner did with it.
    chosen_rung: int = 0
    since_probe: float = 0.0  # launches planned below the top
    lease: int = 0  # launches left that repeat the last choice
    leased: int = 0  # launches that did so

    # Its Kalman filter.
    samples: int = 0
    times_s: list[float] = field(default_factory=list)
    covariance: list[list[float]] = field(default_factory=list)
    carry: list[float] = field(default_factory=list)  # covariance with the time credited so far
    last_rung: int = 0
    speed: float = 0.0  # what a second at `last_rung` is credited as
    skipped: int = 0  # leased launches that the filter has not seen
    unprobed: float = 0.0  # launches timed below the top
    alarms: int = 0
    jumped: bool = False

    @property
    def shortest_gap_s(self) -> float:
        """What the gap after it can be relied on to last."""
        return self.gap_s - 2.0 * self.gap_spread_s


class Table:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.kernels: list[Kernel] = []
        self.slots: dict[int, int] = {}
        self.hand = 0

    def at(self, slot: int | None) -> Kernel | None:
        return None if slot is None else self.kernels[slot]

    def find(self, kernel_id: int) -> Kernel | None:
        return self.at(self.slots.get(kernel_id))

    def add(self, kernel_id: int, launch: int) -> int | None:
        """A slot for a new kernel, or None while every slot that the hand meets is in use."""
        slot = len(self.kernels)
        if slot < self.capacity:
            self.kernels.append(Kernel(kernel_id))
        else:
            slot, self.hand = self.hand, (self.hand + 1) % self.capacity
            # Evicting a live kernel would make a cycle larger than the table forget everything.
            if launch - self.kernels[slot].last_launch <= STALE_ROUNDS * self.capacity:
                return None
            del self.slots[self.kernels[slot].id]
            self.kernels[slot] = Kernel(kernel_id)
        self.slots[kernel_id] = slot
        return slot
