"""Rewrites the guides' sample output and pictures from real runs: python tests/guide_outputs.py."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from support.manual import PAGES, ROOT, saved_files

COMMAND_AND_OUTPUT = re.compile(r"(```sh\n([^`]*)```\n\n```text\n)[^`]*")
PICTURES = {
    "tmpc compare --governors": ("out/compare/timeline.png", "research-timeline.png"),
    "tmpc sweep": ("out/study/_reports/study/line-max_slowdown.png", "research-sweep.png"),
}


def refresh(page, folder):
    def run(match):
        command = match[2]
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        output = subprocess.check_output(
            command, shell=True, cwd=folder, env=os.environ | {"PATH": path}, text=True
        )
        for start, (drawn, name) in PICTURES.items():
            if command.startswith(start):
                shutil.copy(folder / drawn, ROOT / "docs" / name)
        return match[1] + output

    for name, text in saved_files(page).items():
        (folder / name).write_text(text)
    (ROOT / "docs" / page).write_text(COMMAND_AND_OUTPUT.sub(run, PAGES[page]), encoding="utf-8")


if __name__ == "__main__":
    for guide in sys.argv[1:] or ["research.md", "reproduce.md"]:
        with tempfile.TemporaryDirectory() as scratch:
            refresh(guide, Path(scratch))
