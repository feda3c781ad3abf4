"""The `format` and `version` that head each of tmpc's JSON and TOML files."""

from collections.abc import Mapping
from typing import Any

from tmpc.errors import InputError
from tmpc.files import StrPath

# The version that each kind is written in. Its reader also takes every earlier one.
VERSIONS = {
    "background": 1,
    "claims": 1,
    "comparison": 1,
    "design": 2,
    "device": 1,
    "manifest": 1,
    "measurement": 1,
    "model": 1,
    "perfetto": 1,
    "profile": 2,
    "reproduction": 1,
    "run": 1,
    "sweep": 1,
    "sweep-results": 1,
}
_WRITTEN_BY_HAND = ("device", "model", "background", "sweep")  # these may leave the header out


def header(kind: str) -> dict[str, Any]:
    return {"format": f"tmpc-{kind}", "version": VERSIONS[kind]}


def without_header(content: Mapping[str, Any], kind: str, origin: StrPath) -> dict[str, Any]:
    """A file's other fields, once its header has been checked."""
    implied = {"format": f"tmpc-{kind}", "version": 1} if kind in _WRITTEN_BY_HAND else {}
    fields = implied | dict(content)
    if (found := fields.pop("format", None)) != f"tmpc-{kind}":
        raise InputError(f'{origin}: format: must be "tmpc-{kind}", not {found!r}')
    known = range(1, VERSIONS[kind] + 1)
    if (found := fields.pop("version", None)) not in known:
        listed = " or ".join(map(str, known))
        raise InputError(f"{origin}: version: this tmpc reads {listed}, not {found!r}")
    return fields
