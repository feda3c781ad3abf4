"""The rows and columns of the study's tables on random plants that the manual shows."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from experiments.study.figures.layout import POINTS, Measure, block, seed_range
from experiments.study.tables import Scores


@dataclass(frozen=True, kw_only=True)
class Table:
    plants: int = 60
    kind: str = "random plants"
    corner: str
    cases: Mapping[str, str]  # the study's name for each, and the manual's
    measures: Mapping[str, Measure]
    least: Mapping[tuple[str, str], float] = field(default_factory=dict)  # by case and measure
    measures_down: bool = False  # in rows, with a column for each case

    def block(self, part: str, scores: Scores, seeds: range) -> str:
        rows = [[self.corner, *self.measures]]
        for case, label in self.cases.items():
            measures = (
                measure._replace(least=self.least.get((case, heading), measure.least))
                for heading, measure in self.measures.items()
            )
            rows.append([label, *(measure.cell(scores[case]) for measure in measures)])
        method = f"Simulated on {len(seeds)} {self.kind}, with {seed_range(seeds)}."
        command = part if len(seeds) == self.plants else f"{part} --plants {len(seeds)}"
        return block(zip(*rows, strict=True) if self.measures_down else rows, method, command)


_MEDIAN, _TENTH = "Share of that saving, median", "Share, tenth percentile"
_CHAT, _SHORT = "chat", "replies of about four tokens"
_BLIND = "chat, with no sensor, declared latency or read-back"
_RESTART = "eight requests after a restart"

_OVERRUN = {"Worst overrun, points": Measure("overrun", 100, POINTS)}
_SHARES = {
    "Share, median": Measure("share", 50),
    "Share, tenth percentile": Measure("share", 10),
}
_ENERGIES = {
    "Energy against the best fixed clock, median": Measure("over_fixed", 50, ".2f"),
    "90th percentile": Measure("over_fixed", 90, ".2f"),
    **_OVERRUN,
}
_COVERS = {"Boards whose final interval covers the true saving": Measure("covers_saving")}
_NARROWS = {
    "Boards that reach ±3 points": Measure("narrow_after"),
    "Requests that this takes, median": Measure("narrow_after", 50, ",.0f"),
}

TABLES = {
    "steps": Table(
        plants=100,
        kind="random boards",
        corner="Traffic",
        cases={_CHAT: "Chat", _SHORT: "Short replies", _BLIND: "Blind", _RESTART: "Restart"},
        measures={
            "Optimum's saving, median": Measure("optimum", 50, "z.1%"),
            "Boards where it is over 3%": Measure("share"),
            _MEDIAN: Measure("share", 50, "z.1%"),
            _TENTH: Measure("share", 10, "z.1%"),
            "Share, worst": Measure("share", 0, "z.1%"),
            "Worst decode overrun, points": Measure("decode_overrun", 100, POINTS, most=0.01),
            "Worst prefill overrun, points": Measure("prefill_overrun", 100, POINTS, most=0.02),
            "Long replies beyond twice the budget, worst": Measure(
                "slow_replies", 100, ".1%", most=0.05
            ),
            "Energy above the top clocks', worst": Measure("over_top", 100, "+z.1%", most=0.01),
        },
        least={
            (_CHAT, _MEDIAN): 0.90,
            (_CHAT, _TENTH): 0.80,
            (_SHORT, _MEDIAN): 0.85,
            (_SHORT, _TENTH): 0.70,
            (_BLIND, _MEDIAN): 0.80,
            (_BLIND, _TENTH): 0.60,
            (_RESTART, _MEDIAN): 0.85,
        },
        measures_down=True,
    ),
    "saving": Table(
        corner="Budget",
        cases={"2% budget": "2%", "5% budget": "5%", "15% budget": "15%"},
        measures={
            **_SHARES,
            "Best fixed clock's share, median": Measure("fixed_share", 50),
            **_OVERRUN,
        },
    ),
    "rival": Table(
        corner="Plants",
        cases={
            "any plant": "Any",
            "half of the kernels bound by memory": "Half of the kernels bound by memory",
            "12% stalls": "Stalled 12% of the time",
        },
        measures={
            "tmpc's share, median": Measure("share", 50),
            "`fixed-mix-dip`'s share, median": Measure("rival_share", 50),
            "tmpc's least lead, points": Measure("lead", 0, POINTS),
        },
    ),
    "ablation": Table(
        corner="Law",
        cases={
            "the whole law": "Whole",
            "without learning": "Without learning",
            "without the tube (`disturbance=0`)": "Without the tube",
            "a PI price for the MPC": "With a PI controller for the MPC",
        },
        measures=_SHARES | _OVERRUN,
    ),
    "latency": Table(
        corner="Switch time",
        cases={
            "100 µs": "100 µs",
            "1 to 10 ms": "1 to 10 ms",
            "100 ms": "100 ms",
            "1 µs to 100 ms, unknown, unreported": "1 µs to 100 ms, undeclared, no read-back",
            "5 ms, declared as 2.5 µs, unreported": "5 ms, declared as 2.5 µs, no read-back",
        },
        measures=_ENERGIES,
    ),
    "memory-bound": Table(
        corner="Kernels bound by memory",
        cases={
            "95% of kernels bound by memory; 1 to 10 ms, unreported": "95%",
            "all, even at the lowest level; 1 to 10 ms, unreported": "All, at every level",
        },
        measures=_ENERGIES,
    ),
    "thermal": Table(
        plants=20,
        corner="Switch time",
        cases={"2.5 µs": "2.5 µs", "1 to 10 ms": "1 to 10 ms"},
        measures={
            "Peak above the limit, median, °C": Measure("overshoot_c", 50, "+.2f"),
            "Worst, °C": Measure("overshoot_c", 100, "+.2f"),
            "Speed gained, median": Measure("speed_up", 50, "+.1%"),
        },
    ),
    "proof": Table(
        plants=100,
        kind="random boards",
        corner="Traffic",
        cases={"chat": "200 chat requests, 30 s apart"},
        measures={
            **_COVERS,
            "Boards where it does so after every request": Measure("always_covers"),
            "Boards whose final interval covers the true slowdown": Measure("covers_slowdown"),
            "Requests until there is a figure, median": Measure("known_after", 50, ".0f"),
            **_NARROWS,
            "Requests run under stock, median": Measure("stock_share", 50),
            "Energy that those cost, median": Measure("cost", 50, "z.1%"),
        },
        measures_down=True,
    ),
    "hard-proof": Table(
        plants=20,
        kind="random boards",
        corner="Traffic",
        cases={
            "four-token replies, 1 s lag": "600 short replies, 6 s apart",
            "the same, 1.5 s apart": "2,000 short replies, 1.5 s apart",
            "never idle, 1 s lag": "200 chat requests with no pause",
        },
        measures=_COVERS | _NARROWS,
    ),
}
