"""The service's measured saving on a random board, against the same traffic under stock."""

import math
import random
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any, Literal, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from experiments.rivals import stock
from experiments.scenario import STEPS_ONLY, Scenario
from experiments.study.board_trials import step_design
from experiments.study.random_boards import random_board
from plant_models import load_requests
from plant_models.arrivals import PATTERNS
from plant_models.workload import Phase
from runtime_bridge._proof import Proof

Levels = Mapping[str, float]
Interval = Mapping[str, float] | None
Governor = Literal["law", "stock", "worse"]

NARROW = 0.03
_CHAT_GAP_S = PATTERNS["chat"].mean_gap_s
_RELEASE_S, _SETTLING_LAGS, _UNKNOWN_LAG_S = 1.0, 3.0, 0.5  # as in native/governor.c
_SETTLED_S = 2.0  # of idleness, after which polling the stock governor would change nothing
_UNCHANGED: Levels = {}


@dataclass(frozen=True, kw_only=True)
class ProofConditions:
    requests: int = 200
    gap_s: float = 30.0  # the mean time between arrivals; with 0 the device never idles
    short_replies: bool = False  # of about four tokens
    lag_s: float | None = None  # in place of the board's own
    governor: Governor = "law"


CHAT = {"chat": ProofConditions()}
HARD = {
    "four-token replies, 1 s lag": ProofConditions(
        requests=600, gap_s=6.0, short_replies=True, lag_s=1.0
    ),
    "the same, 1.5 s apart": ProofConditions(
        requests=2000, gap_s=1.5, short_replies=True, lag_s=1.0
    ),
    "never idle, 1 s lag": ProofConditions(gap_s=0.0, lag_s=1.0),
    "no saving: stock in both arms": ProofConditions(requests=100, governor="stock"),
    "a worse governor": ProofConditions(requests=100, governor="worse"),
}


class ProofScore(NamedTuple):
    """What did not happen is NaN, and a yes is 1, so that a table counts them."""

    saving: float  # the truth: the governed steps against the same steps in a run under stock
    error: float  # of the measured saving, at the end
    covers_saving: float
    covers_slowdown: float
    covers_undisturbed: float  # the saving of a third run, with no stock requests
    always_covers: float  # at a look after every request
    half_width: float
    known_after: float  # requests
    narrow_after: float
    stock_share: float  # of the requests
    last_share: float  # of the trials to come, at the end
    cost: float  # the saving that was lost to them
    stood_down: float  # after this many requests
    wrongly_down: float


class _Costs(NamedTuple):
    steps: NDArray[np.float64]  # each one's energy and time
    is_prefill: NDArray[np.bool_]


class _Worse:
    """Holds the memory at its lowest level, so that the other clocks wait at their top."""

    def __init__(self, ladders: Mapping[str, Any]) -> None:
        self._levels = {name: ladder[-1] for name, ladder in ladders.items()}
        self._levels["memory"] = ladders["memory"][0]

    def step_start(self, *_: Any, **__: Any) -> Levels:
        return self._levels

    def step_end(self, *_: Any, **__: Any) -> None:
        """It learns nothing."""

    def explain(self) -> SimpleNamespace:
        return SimpleNamespace(sensor_lag_s=None)

    request_end = power = level_applied = step_end


class _Service:
    """Shares the clocks between a law and the stock governor as the service does.

    With no law, all is stock. With no proof, all work is governed.
    """

    def __init__(self, board: Scenario, law: Any, proof: Proof | None) -> None:
        self._stock = cast(stock.Stock, stock.prepare(board, stock.StockOptions()).governor)
        self._law, self._proof = law, proof
        self.period_s, self.clocks = self._stock.period_s, board.device.ladders
        self.reports: list[dict[str, Any]] = []  # one for each request
        self.governed_steps: list[bool] = []
        self._is_governing = False
        self._idle_since_s = 0.0  # infinite during work
        self._stock_work_s = self._stock_power_until_s = 0.0

    def _holds_clocks(self, time_s: float) -> bool:
        return self._is_governing and time_s < self._idle_since_s + _RELEASE_S

    def _follow_proof(self, time_s: float) -> None:
        governs = self._law is not None and not (self._proof and self._proof.is_stock)
        if self._is_governing and not governs and self._idle_since_s > time_s:
            self._law.request_end(time_s)
        if governs and not self._is_governing and self._stock_work_s:
            lag_s = self._law.explain().sensor_lag_s or _UNKNOWN_LAG_S
            self._stock_power_until_s = self._stock_work_s + _SETTLING_LAGS * lag_s
        self._is_governing = governs

    def step_start(
        self, time_s: float, phase: Phase, tokens: int, context: int, model: int
    ) -> Levels:
        self._step = phase, tokens, context, model
        if self._idle_since_s <= time_s:
            if self._proof:
                self._proof.request_start(time_s)
            self._follow_proof(time_s)
            self._idle_since_s = math.inf
        if self._proof and phase == "prefill":
            self.reports.append(self._proof.report())
        self.governed_steps.append(not (self._proof and self._proof.is_stock))
        if not self._is_governing:
            return _UNCHANGED
        levels: Levels = self._law.step_start(time_s, phase=phase, tokens=tokens, context=context)
        return levels

    def step_end(self, time_s: float, temperature_c: float | None) -> None:
        if self._is_governing:
            self._law.step_end(time_s, temperature_c)
        else:
            self._stock_work_s = time_s
        if self._proof:
            self._proof.step(time_s, *self._step)
            self._follow_proof(time_s)

    def request_end(self, time_s: float) -> Levels:
        self._idle_since_s = time_s
        if self._is_governing:
            self._law.request_end(time_s)
        if self._proof:
            self._proof.request_end(time_s)
        return _UNCHANGED

    def power(self, time_s: float, watts: float) -> None:
        if self._holds_clocks(time_s) and time_s >= self._stock_power_until_s:
            self._law.power(time_s, watts)
        if self._proof:
            self._proof.power(time_s, watts)

    def level_applied(self, time_s: float, hz: float, clock: str) -> None:
        if self._holds_clocks(time_s):
            self._law.level_applied(time_s, hz, clock=clock)

    def sample(
        self,
        time_s: float,
        utilisation: float,
        power_w: float,
        temperature_c: float,
        utilisations: Mapping[str, float],
    ) -> Levels:
        if time_s > self._idle_since_s + _SETTLED_S or self._holds_clocks(time_s):
            return _UNCHANGED
        return self._stock.sample(time_s, utilisation, power_w, temperature_c, utilisations)


def _board(seed: int, conditions: ProofConditions) -> Scenario:
    board, rng = random_board(seed), random.Random(f"replies {seed}")
    requests = load_requests(
        "chat", seed=seed, count=conditions.requests, time_scale=conditions.gap_s / _CHAT_GAP_S
    )
    if conditions.short_replies:
        requests = tuple(each._replace(output_tokens=rng.randint(2, 6)) for each in requests)
    if conditions.lag_s is not None:
        board = replace(board, device=replace(board.device, power_lag_s=conditions.lag_s))
    return replace(board, workload=replace(board.workload, arrivals=requests))


def _service(board: Scenario, governor: Governor, proof: Proof | None = None) -> _Service:
    if governor == "law":
        return _Service(board, step_design(board).controller(), proof)
    return _Service(board, _Worse(board.device.ladders) if governor == "worse" else None, proof)


def _costs(board: Scenario, service: _Service) -> _Costs:
    """From the simulator's own books. Processors stay powered for a moment after the work."""
    result = board.run(service, timeline=STEPS_ONLY)
    assert result.timeline
    after_j = result.idle_energy_j - board.device.base_power_w * result.idle_s
    steps = np.array([(s.energy_j, s.end_s - s.start_s) for s in result.timeline.steps])
    is_prefill = np.array([step.is_prefill for step in result.timeline.steps])
    steps[is_prefill, 0] += after_j / is_prefill.sum()
    return _Costs(steps, is_prefill)


def _covers(interval: Interval, truth: float) -> bool:
    return interval is not None and interval["low"] <= truth <= interval["high"]


def _half_width(interval: Interval) -> float:
    return (interval["high"] - interval["low"]) / 2 if interval else math.nan


def _yes(flag: bool) -> float:
    return 1.0 if flag else math.nan


def _first(flags: Iterable[bool]) -> float:
    return next((index for index, flag in enumerate(flags) if flag), math.nan)


def proof_score(seed: int, conditions: ProofConditions) -> ProofScore:
    board, proof = _board(seed, conditions), Proof(seed)
    service = _service(board, conditions.governor, proof)
    mixed, is_prefill = _costs(board, service)
    all_stock = _costs(board, _service(board, "stock")).steps
    all_governed = _costs(board, _service(board, conditions.governor)).steps

    # The stock steps count too, for whatever the governor before them did to their cost.
    governed = np.array(service.governed_steps)
    energy_change, slowdown = (mixed - all_stock).sum(0) / all_stock[governed].sum(0)
    saving, stock_j = -energy_change, all_stock[:, 0].sum()
    undisturbed_saving = 1 - all_governed[:, 0].sum() / stock_j
    reports = [*service.reports, proof.report()]
    savings = [report["saving"] for report in reports]
    stood_down = _first(report["comparison"]["state"] == "stood down" for report in reports)
    return ProofScore(
        saving=saving,
        error=savings[-1]["value"] - saving if savings[-1] else math.nan,
        covers_saving=_yes(_covers(savings[-1], saving)),
        covers_slowdown=_yes(_covers(reports[-1]["slowdown"], slowdown)),
        covers_undisturbed=_yes(_covers(savings[-1], undisturbed_saving)),
        always_covers=_yes(all(_covers(each, saving) for each in savings if each)),
        half_width=_half_width(savings[-1]),
        known_after=_first(map(bool, savings)),
        narrow_after=_first(_half_width(each) <= NARROW for each in savings),
        stock_share=1 - governed[is_prefill].mean(),
        last_share=reports[-1]["comparison"]["stock_share"],
        cost=(mixed - all_governed)[:, 0].sum() / stock_j,
        stood_down=stood_down,
        wrongly_down=_yes(stood_down >= 0 and not saving < 0 < slowdown),
    )
