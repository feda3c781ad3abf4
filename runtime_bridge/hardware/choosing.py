"""Which clocks to govern: the processor that runs the model, the CPUs as groups, and the memory."""

from collections.abc import Iterable, Sequence

from runtime_bridge.hardware.findings import Findings
from runtime_bridge.hardware.parts import Clock
from tmpc.errors import InputError
from tmpc.options import KINDS
from tmpc.parameters import unknown

Group = list[Clock]
_MOST_CPU_GROUPS = 2


def choose_clocks(found: Findings, asked: Sequence[str]) -> list[Clock]:
    """The main clock first, and each group's leader before the rest. `asked` has names or kinds."""
    groups = _groups(found.clocks)
    if asked:
        wanted = [group for word in asked for group in _meant_by(word, groups)]
        chosen = [group for group in groups if group in wanted]
    else:
        chosen = _by_default(groups, found)
    return [clock for group in chosen for clock in group]


def _groups(clocks: Iterable[Clock]) -> list[Group]:
    groups: dict[str, Group] = {}
    for clock in clocks:
        groups.setdefault(clock.group or clock.name, []).append(clock)
    return list(groups.values())


def _meant_by(word: str, groups: list[Group]) -> list[Group]:
    if named := [group for group in groups if any(clock.name == word for clock in group)]:
        return named
    if word not in KINDS:
        raise unknown("clock", word, [clock.name for group in groups for clock in group])
    if not (of_kind := _of_kind(word, groups)):
        raise InputError(f"clock: this device shows no {word} clock; `tmpc probe` lists the rest")
    return of_kind


def _of_kind(kind: str, groups: list[Group]) -> list[Group]:
    """The little cores keep their own governor, and with it the system's background work."""
    found = [group for group in groups if group[0].kind == kind]
    return found[:-1][:_MOST_CPU_GROUPS] if kind == "cpu" and len(found) > 1 else found[:1]


def _by_default(groups: list[Group], found: Findings) -> list[Group]:
    # Memory, buses and video engines are no guess worth making, unless there is nothing else.
    processors = [g for g in groups if g[0].kind in ("gpu", "npu", "cpu") or len(groups) == 1]
    if not processors:
        return []
    main = processors[0]
    # The module is loaded for control by kernels, which takes one clock. A machine with several
    # cards runs a model on each, and those share the CPUs.
    cards = [clock for clock in found.clocks if clock.name in found.cards]
    if main[0].driver == "module" or len(cards) > 1:
        return [main]
    # What stands in the main clock's way too, such as the need for root, is no reason to leave out.
    allowed = (None, found.obstacles.get(main[0].name))
    further = [
        group
        for group in (*_of_kind("cpu", groups), *_of_kind("memory", groups))
        if group is not main
        and len(group[0].levels) > 1
        and all(found.obstacles.get(clock.name) in allowed for clock in group)
    ]
    return [main, *further]
