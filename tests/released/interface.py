"""Lists the public Python names and command-line flags, one fact to a line.

`python tests/released/interface.py` adds the new facts to interface.txt. It never removes one.
"""

import argparse
import inspect
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
RECORD = Path(__file__).with_suffix(".txt")
PACKAGES = ("tmpc", "plant_models", "runtime_bridge", "experiments")

# The members that the API reference leaves out.
HIDDEN = "|".join(re.findall(r'- "!(.+)"', (ROOT / "mkdocs.yml").read_text()))


def facts():
    return {*python_facts(), *flag_facts(), *launcher_facts()}


def broken(released, today):
    """The released facts that no longer hold, and the arguments that old calls would lack."""
    as_required = {re.sub(r"=.*\)", ")", fact) for fact in today}
    demanded = {f for f in today - released if re.match(r"[\w.]+\(\w+\) ", f)}
    lacking = {fact for fact in demanded if fact.partition("(")[0] in released}
    return sorted((released - today - as_required) | lacking)


def python_facts():
    for name in re.findall(r"^::: (\S+)", (ROOT / "docs/api.md").read_text(), re.M):
        thing = pkgutil.resolve_name(name)
        if not inspect.ismodule(thing):
            yield from _describe(name, thing)
            continue
        for member in thing.__all__:
            yield from _describe(f"{name}.{member}", getattr(thing, member))


def flag_facts():
    from tmpc.__main__ import COMMANDS, parser_for

    (commands,) = parser_for(list(COMMANDS))._subparsers._group_actions
    for name, command in commands.choices.items():
        for action in command._actions:
            takes = {0: "", None: " VALUE", argparse.REMAINDER: " ..."}.get(action.nargs, " VALUES")
            for flag in action.option_strings or [action.dest.upper()]:
                yield f"tmpc {name} {flag}{takes}"
                yield from (f"tmpc {name} {flag} {choice}" for choice in action.choices or ())


def launcher_facts():
    from runtime_bridge.launcher import launcher_path

    usage = subprocess.check_output([launcher_path(), "--help"], text=True)
    for name, *words in map(str.split, usage.split("tmpc-launch ")[1:]):
        for flag, value in re.findall(r"\[(--[\w-]+)( ?)", " ".join(words)):
            yield f"tmpc-launch {name} {flag}{value and ' VALUE'}"


def is_promised(fact):
    """A field that is left out is no more public as a keyword of its class."""
    keyword = re.match(r"[\w.]+\.[A-Z]\w+\((\w+)=", fact)
    return not (keyword and re.match(HIDDEN, keyword[1]))


def _describe(name, thing):
    yield name
    if callable(thing):
        yield from _parameters(name, thing)
    if inspect.isclass(thing):
        ours = [kind for kind in thing.__mro__ if kind.__module__.startswith(PACKAGES)]
        members = {m for kind in ours for m in (*vars(kind), *inspect.get_annotations(kind))}
        for member in (m for m in members if not re.match(HIDDEN, m)):
            value = getattr(thing, member, None)
            yield from _describe(f"{name}.{member}", value if callable(value) else None)


def _parameters(name, thing):
    try:
        parameters = inspect.signature(thing).parameters.values()
    except ValueError:  # as for an exception
        return
    for index, each in enumerate(each for each in parameters if each.name != "self"):
        if each.kind in (each.VAR_KEYWORD, each.VAR_POSITIONAL):
            continue
        is_plain = isinstance(each.default, int | float | str | None)
        default = "" if each.default is each.empty else f"={each.default!r}" if is_plain else "=..."
        place = {each.KEYWORD_ONLY: "by name", each.POSITIONAL_ONLY: f"at {index} only"}
        yield f"{name}({each.name}{default}) {place.get(each.kind, f'at {index}')}"


if __name__ == "__main__":
    sys.path.insert(0, str(ROOT))
    recorded = RECORD.read_text().splitlines() if RECORD.exists() else []
    RECORD.write_text("\n".join(sorted({*recorded, *filter(is_promised, facts())})) + "\n")
