"""A snapshot of a device's nodes, so that a family's quirks are pure functions of it."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase

NODE_BYTES = 8192
MISSING = "it is missing"
DENIED = "permission denied"
READ_ONLY = "writing is denied"
BLOCKED = "it does not answer"
NOT_A_FILE = "it is not a regular file"


@dataclass(frozen=True)
class Node:
    text: str | None = None
    fault: str = ""  # why there is no text
    writable: bool = False


class NodeError(Exception):
    """A node cannot be used. The message names it, and `fault` is the cause alone."""

    def __init__(self, path: str, fault: str) -> None:
        super().__init__(f"{path}: {fault}")
        self.fault = fault


class Nodes(dict[str, Node]):
    """The nodes that exist, by their path on the device."""

    def matching(self, pattern: str) -> list[str]:
        """The paths that match, with zone2 before zone10."""
        return sorted((path for path in self if _matches(path, pattern)), key=natural_order)

    def folders(self, pattern: str) -> list[str]:
        """The matching folders that hold any node of this snapshot."""
        depth = pattern.count("/") + 1
        heads = {"/".join(path.split("/")[:depth]) for path in self if path.count("/") >= depth}
        return sorted((head for head in heads if _matches(head, pattern)), key=natural_order)

    def text(self, path: str) -> str:
        node = self.get(path, Node(fault=MISSING))
        if node.text is None:
            raise NodeError(path, node.fault)
        if not (text := node.text.strip("\ufeff\0 \t\r\n")):
            raise NodeError(path, "it is empty")
        return text

    def integers(self, path: str) -> list[int]:
        words = self.text(path).split()
        if not all(re.fullmatch(r"[-+]?[0-9]{1,20}", word) for word in words):
            raise NodeError(path, f"expected whole numbers, found {' '.join(words)[:40]!r}")
        return [int(word) for word in words]

    def integer(self, path: str) -> int:
        if len(numbers := self.integers(path)) != 1:
            raise NodeError(path, f"expected one number, found {len(numbers)}")
        return numbers[0]

    def optional_integer(self, path: str) -> int | None:
        try:
            return self.integer(path)
        except NodeError:
            return None

    def words(self, path: str) -> list[str]:
        return (self.get(path, Node()).text or "").split()

    def label(self, path: str, fallback: str = "") -> str:
        """The first line of a node that holds a name, safe to print."""
        try:
            return printable(self.text(path).splitlines()[0].strip()[:80])
        except NodeError:
            return fallback


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def last_part(path: str) -> str:
    return printable(path.rpartition("/")[2])


def natural_order(path: str) -> list[str]:
    return [piece.zfill(20) if piece.isdigit() else piece for piece in re.split(r"(\d+)", path)]


def _matches(path: str, pattern: str) -> bool:
    return path.count("/") == pattern.count("/") and fnmatchcase(path, pattern)
