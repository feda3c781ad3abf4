"""The manual's tables of the built-in governors side by side, as `tmpc compare` runs them."""

from experiments import compare
from experiments.comparison import Comparison
from experiments.study.figures.layout import block

_ON_A_PHONE = "tmpc,turboinfer,best-fixed,clamp-to-idle,quickstep,simple_ondemand,ztt,geardvfs,fuse"
_ON_A_BOARD = "step-oracle,tmpc,fuse,best-fixed,stock,ztt,geardvfs"


def _table(comparison: Comparison, conditions: str, part: str) -> str:
    rows = [["Governor", "Saving", "Prefill slower", "Decode slower"]]
    for row in sorted(comparison.results, key=lambda row: -row.saving):
        figures = row.saving, row.prefill_slowdown, row.decode_slowdown
        rows.append([f"`{row.governor}`", *(f"{figure:z.1%}" for figure in figures)])
    scenario = comparison.scenario
    method = (
        f"Simulated with {scenario.workload.name} on {scenario.device.name}, {conditions}, "
        f"a {scenario.max_slowdown:.0%} budget and seed {scenario.seed}."
    )
    return block(rows, method, part)


def on_a_phone() -> str:
    return _table(compare(governors=f"oracle,{_ON_A_PHONE}"), "one request", "phone-rivals")


def on_a_board() -> str:
    comparison = compare(
        device="jetson-agx-xavier", requests="short-turns", max_slowdown=0.1, governors=_ON_A_BOARD
    )
    return _table(comparison, "`short-turns` requests", "board-rivals")
