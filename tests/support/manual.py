"""The pages of the manual, and the examples in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = {
    path.name: path.read_text(encoding="utf-8")
    for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
}


def blocks(page, language):
    """What a page fences as that language."""
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.M | re.S)


def pages_with(language):
    return [page for page in PAGES if blocks(page, language)]


def saved_files(page):
    """The files that a page tells its reader to save, by name."""
    return dict(re.findall(r" as `([\w.]+)`:\n\n```\w+\n(.*?)^```", PAGES[page], re.M | re.S))
