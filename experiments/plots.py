"""A comparison's figures. They are made without pyplot, and so need no display."""

import zlib
from itertools import cycle, groupby

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from experiments.governors import GOVERNORS
from experiments.results import Comparison
from plant_models import Segment

_OWN_COLOURS = ("#882255", "#999933", "#332288", "#44AA99", "#8C564B", "#777777")
_KERNEL_SHADE = "#DDDDDD"
_CLOSE_UP_KERNELS = 12


def colour(governor: str) -> str:
    """The same for a name in every figure."""
    if governor in GOVERNORS:
        return GOVERNORS[governor].colour
    return _OWN_COLOURS[zlib.crc32(governor.encode(errors="replace")) % len(_OWN_COLOURS)]


def timeline(comparison: Comparison) -> Figure:
    """For each governor, the clock over the last token, and a close-up of clock and GPU power."""
    rows = comparison.results
    height = 1.3 + 1.05 * len(rows)
    figure = Figure(figsize=(13, height))
    # Fixed margins: a layout engine would take longer than the simulations.
    margins = {"left": 0.15, "right": 0.99, "top": 1 - 0.8 / height, "bottom": 0.55 / height}
    grid = figure.subplots(
        len(rows), 3, sharex="col", sharey="col", squeeze=False, gridspec_kw=margins
    )
    peak_w = 0.0
    for row, (whole, clock, power) in zip(rows, grid, strict=True):
        token = row.result.timeline.segments if row.result.timeline else []
        close_up = _close_up(token)
        peak_w = max(peak_w, *(segment.gpu_w for segment in close_up))
        line = colour(row.governor)
        _steps(whole, token, [segment.hz / 1e6 for segment in token], line, 0.5)
        _steps(clock, close_up, [segment.hz / 1e6 for segment in close_up], line, 1.4)
        _steps(power, close_up, [segment.gpu_w for segment in close_up], line, 1.4)
        whole.set_ylabel(_literal(row.governor), rotation=0, ha="right", va="center", color=line)
    ladder = comparison.scenario.device.frequencies_hz
    for axes in grid[0][:2]:
        axes.set_ylim(0.85 * ladder[0] / 1e6, 1.07 * ladder[-1] / 1e6)
    grid[0][2].set_ylim(0, 1.15 * peak_w or 1)
    titles = ("Clock (MHz), the last token", "Clock (MHz), close up", "GPU power (W), close up")
    for upper, lower, title in zip(grid[0], grid[-1], titles, strict=True):
        upper.set_title(title, fontsize=11)
        lower.set_xlabel("time (ms)")
    figure.suptitle(_literal(comparison.title), x=0.01, y=1 - 0.1 / height, ha="left")
    keys = [
        Patch(facecolor=_KERNEL_SHADE, edgecolor="grey", label="kernel"),
        Patch(facecolor="white", edgecolor="grey", label="stall"),
    ]
    figure.legend(handles=keys, loc="upper right", ncols=2, frameon=False)
    return figure


def energy_speed(comparison: Comparison) -> Figure:
    """Energy per token against speed, for the whole device and for the GPU's rail."""
    scenario = comparison.scenario
    figure = Figure(figsize=(11, 4.4), layout="constrained")
    slowest = scenario.top.tokens_per_s / (1 + scenario.max_slowdown)
    panels = (("Whole device", "energy_j_per_token"), ("GPU rail", "gpu_energy_j_per_token"))
    for axes, (title, energy) in zip(figure.subplots(1, 2), panels, strict=True):
        # Hollow markers of different shapes stay visible when governors coincide.
        marks = [
            axes.scatter(
                row.tokens_per_s,
                1e3 * getattr(row, energy),
                s=130,
                marker=marker,
                facecolors="none",
                edgecolors=colour(row.governor),
                linewidths=1.8,
            )
            for row, marker in zip(comparison.results, cycle("os*^vDPX<>"))
        ]
        budget = axes.axvline(slowest, color="grey", linestyle="--", linewidth=1)
        axes.set(title=title, xlabel="speed (tokens/s)", ylabel="energy (mJ/token)")
        axes.ticklabel_format(useOffset=False)
        axes.margins(0.1)
        axes.grid(alpha=0.25)
    labels = [_literal(row.governor) for row in comparison.results]
    labels.append(f"{100 * scenario.max_slowdown:g}% slower than top")
    figure.legend([*marks, budget], labels, loc="outside right center", frameon=False)
    figure.suptitle(_literal(comparison.title))
    return figure


def _literal(text: str) -> str:
    """Keeps matplotlib from reading a name as mathematics."""
    return text.encode(errors="replace").decode().replace("$", r"\$")


def _close_up(token: list[Segment]) -> list[Segment]:
    """A few kernels from the middle of the token: the same ones for every governor."""
    spans = [list(span) for _, span in groupby(token, key=lambda segment: segment.kernel)]
    kernels = [index for index, span in enumerate(spans) if span[0].kernel is not None]
    first = max(len(kernels) - _CLOSE_UP_KERNELS, 0) // 2
    shown = kernels[first : first + _CLOSE_UP_KERNELS]
    return [segment for span in spans[shown[0] : shown[-1] + 2] for segment in span]


def _steps(
    axes: Axes, segments: list[Segment], values: list[float], line: str, width: float
) -> None:
    zero_s = segments[0].start_s
    edges_ms = [0.0, *(1e3 * (segment.end_s - zero_s) for segment in segments)]
    busy = [segment.kernel is not None for segment in segments]
    axes.fill_between(
        edges_ms,
        [*busy, False],
        step="post",
        color=_KERNEL_SHADE,
        linewidth=0,
        transform=axes.get_xaxis_transform(),
    )
    axes.plot(edges_ms, [*values, values[-1]], drawstyle="steps-post", color=line, linewidth=width)
    axes.margins(x=0)
