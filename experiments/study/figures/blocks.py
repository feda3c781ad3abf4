"""The generated blocks of the manual's pages, each between two markers that name it."""

import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from tmpc.errors import InputError
from tmpc.files import read_text, write_text

_MARKER = re.compile(r"<!-- (begin|end) figures: ([\w-]+) -->")
_MEANT_AS_MARKER = re.compile(r"\s*<!--.*\bfigures\b")


def _spans(page: Path, lines: list[str], known: Collection[str]) -> Iterator[tuple[str, slice]]:
    """Each block's name, and the lines between its markers."""
    opened, start = None, 0
    for number, line in enumerate(lines, 1):
        if not _MEANT_AS_MARKER.match(line):
            continue
        where = f"{page}: line {number}"
        if not (marker := _MARKER.fullmatch(line.rstrip())):
            forms = "<!-- begin figures: NAME --> or <!-- end figures: NAME -->"
            raise InputError(f"{where}: a damaged marker; expected {forms}")
        edge, name = marker.groups()
        if name not in known:
            raise InputError(f"{where}: no block is named {name}; there are {', '.join(known)}")
        if opened and (edge, name) != ("end", opened):
            break
        if opened:
            yield name, slice(start, number - 1)
        elif edge == "end":
            raise InputError(f"{where}: {name} ends here, but has no begin marker")
        opened, start = None if opened else name, number
    if opened:
        raise InputError(f"{page}: line {start}: {opened} begins here, but has no end marker")


class Manual:
    """The README and docs/*.md as they are now. It refuses them if any marker is amiss."""

    def __init__(self, root: Path, known: Collection[str]) -> None:
        pages = (root / "README.md", *sorted(root.glob("docs/*.md")))
        self._lines = {page: read_text(page).split("\n") for page in pages}
        self._spans = {page: [*_spans(page, self._lines[page], known)] for page in pages}
        placed = {name for spans in self._spans.values() for name, _ in spans}
        if missing := [name for name in known if name not in placed]:
            raise InputError(f"{root}: no page has the marker <!-- begin figures: {missing[0]} -->")

    def rewrite(self, blocks: Mapping[str, str]) -> None:
        for page, spans in self._spans.items():
            lines = list(self._lines[page])
            for name, span in reversed(spans):
                if name in blocks:
                    lines[span] = ["", blocks[name], ""]
            if lines != self._lines[page]:
                write_text(page, "\n".join(lines))
