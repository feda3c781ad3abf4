"""Holds a command's `--json` answer against the keys that a release printed.

With TMPC_PIN=1 in the environment, new keys are added to the record. None is ever removed.
"""

import os
from pathlib import Path

RECORD = Path(__file__).parents[1] / "released/json-keys.txt"

# Their own keys are the names of clocks, settings or experiments.
_BY_NAME = ("settings", "switch_latencies_s", "failures", "hz", "best_settings", "further_hz")


def keys_of(value, path=""):
    """Such as `clients[].name`."""
    if isinstance(value, list):
        for item in value:
            yield from keys_of(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield (inner := f"{path}.{key}".lstrip("."))
            is_by_name = key in _BY_NAME or key.endswith("_hz") or inner == "clocks"
            if not (is_by_name and isinstance(item, dict)):
                yield from keys_of(item, inner)


def lost_keys(command, answer):
    today = {f"{command} {key}" for key in keys_of(answer)}
    recorded = set(RECORD.read_text().splitlines())
    if os.environ.get("TMPC_PIN"):
        recorded |= today
        RECORD.write_text("\n".join(sorted(recorded)) + "\n")
    released = {line for line in recorded if line.rpartition(" ")[0] == command}
    assert released, f"no key of {command} is pinned"
    return sorted(released - today)
