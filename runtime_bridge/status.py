"""The service's status, and a plain run's measured saving, in words."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Any

from runtime_bridge.hardware.nodes import printable
from tmpc.explanation import REASONS

Status = Mapping[str, Any]

_NAME_WIDTH = 40
_LIMITS = REASONS | {
    "idle": "nothing is generating, so the stock governors have the clocks",
    "stock": "this work runs under the stock governors",
}


def status_lines(status: Status) -> Iterator[str]:
    """Programs choose their own names, so nothing that could steer a terminal gets through."""
    return map(printable, _status_lines(status))


def _status_lines(status: Status) -> Iterator[str]:
    uptime = timedelta(seconds=round(status["uptime_s"]))
    yield f"Up for {uptime}, with {status['tokens']:,} tokens generated."
    if status["settings_error"]:
        yield f"The settings have a mistake: {status['settings_error']}"
    yield f"Budget{' on battery' * status['on_battery']}: {'; '.join(_budget(status))}."
    yield f"Limit: {_LIMITS.get(status['limit'], status['limit'])}."
    yield f"Now: {', '.join(_readings(status))}."
    yield ""
    yield from saving_lines(status)
    yield ""
    clients = [
        (each["name"], str(each["pid"]), each["model"], _activity(each), f"{each['tokens']:,}")
        for each in status["clients"]
    ]
    if clients:
        yield from _table(("client", "pid", "model", "state", "tokens"), clients)
    else:
        yield "No program is connected. Start one with `tmpc run -- COMMAND`."
    if models := [(m["name"], m["limit"], f"{m['tokens']:,}") for m in status["models"]]:
        yield ""
        yield from _table(("model", "limit", "tokens"), models)


def _budget(status: Status) -> Iterator[str]:
    if floor := status["min_tokens_per_s"]:
        yield f"at least {floor:.4g} tokens a second"
    else:
        yield f"{100 * status['max_slowdown']:.3g}% slower than the top clocks"
    if (prefill := status["max_prefill_slowdown"]) is not None:
        yield f"prompts {100 * prefill:.3g}% slower"
    if (limit_c := status["temperature_limit_c"]) is not None:
        yield f"at most {limit_c:g} °C"


def _activity(client: Status) -> str:
    return "generating" if client["active"] else "idle"


def _readings(status: Status) -> Iterator[str]:
    for clock in status["clocks"]:
        level = f" {clock['hz'] / 1e6:.0f} MHz" if clock["hz"] else ""
        yield f"{clock['name']}{level}{'' if clock['governed'] else ' (stock)'}"
    for key, unit in (("power_w", "W"), ("temperature_c", "°C")):
        if status[key] is not None:
            yield f"{status[key]:.1f} {unit}"


def _table(headings: Sequence[str], rows: Sequence[Sequence[str | None]]) -> Iterator[str]:
    """The last column holds a number."""
    lines = [[_shortened(cell or "-") for cell in row] for row in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for *words, number in lines:
        yield "  ".join([*map(str.ljust, words, widths), number.rjust(widths[-1])])


def _shortened(name: str) -> str:
    """The end of a model's path says more than its start."""
    return name if len(name) <= _NAME_WIDTH else f"...{name[3 - _NAME_WIDTH :]}"


def saving_lines(status: Status) -> Iterator[str]:
    """A plain run has only the keys `saving`, `slowdown` and `comparison`, and is never off."""
    comparison = status["comparison"]
    if comparison["state"] == "off":
        cause = "the comparison with the stock governors is off"
        if status["temperature_limit_c"] is not None:
            cause = "the stock governors would not keep the temperature limit"
        yield f"Saving: not measured, as {cause}."
        return
    if comparison["state"] == "stood down":
        yield "Stood down: governing proved worse than the stock governors in energy and in speed."
        yield "It tries again after 500 trials, or when the budget changes."
    yield f"Saving: {_saving(status['saving'], comparison['power'])}."
    yield f"Slowdown: {_slowdown(status['slowdown'])}."
    yield f"Evidence: {_evidence(comparison)}."
    if comparison["state"] == "measuring" and status["slowdown"] is None:
        yield "Figures take about 50 trials. A trial ends after 4 s of rest, or 20 s of work."


def _evidence(comparison: Status) -> str:
    if not comparison["stock_share"]:
        return "none yet, as the first eight trials are all governed"
    stock_trials = comparison["stock_trials"]
    return (
        f"{comparison['trials'] - stock_trials:,} governed and {stock_trials:,} stock trials. "
        f"The stock governors now get {comparison['stock_share']:.0%} of the work"
    )


def _span(interval: Status) -> str:
    return f"{interval['value']:z.1%} ({interval['low']:z.1%} to {interval['high']:z.1%})"


def _saving(saving: Status | None, has_power: bool | None) -> str:
    if saving is None and has_power is False:
        return "not known, as no power sensor gives readings"
    if saving is None:
        return "not known yet"
    if saving["low"] > 0:
        return f"{_span(saving)} of the energy that the stock governors use"
    if saving["high"] < 0:
        extra = {"value": -saving["value"], "low": -saving["high"], "high": -saving["low"]}
        return f"none. Governing uses {_span(extra)} more energy than the stock governors"
    return f"none has been shown. The estimate is {_span(saving)}"


def _slowdown(slowdown: Status | None) -> str:
    if slowdown is None:
        return "not known yet"
    return _span(slowdown) + (", so it is faster" if slowdown["high"] < 0 else "")
