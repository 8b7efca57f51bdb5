"""What a table of figures is made from, and how it stands in a page."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.jobs import Build, JobError

# The first row is the heading.
Rows = Iterator[Sequence[str]]


@dataclass(frozen=True)
class Builds:
    """The folder in which scripts/test makes its builds."""

    directory: Path

    @property
    def main(self) -> Build:
        return Build(self.directory / "openmpi")

    @property
    def open_mpis(self) -> list[Build]:
        return [self.main, Build(self.directory / "openmpi5")]

    @property
    def mpich(self) -> Build:
        return Build(self.directory / "mpich5")


def ratio(value: float, digits: int = 1) -> str:
    return f"{value:.{0 if value >= 20 else digits}f}x"


def size(count: int) -> str:
    if count >= 1024**2:
        return f"{count // 1024**2} MiB"
    return f"{count // 1024} KiB" if count >= 1024 else f"{count} B"


def markdown(rows: Rows) -> str:
    """Prints each row as it comes, since a table may take many minutes."""
    lines = []
    for cells in rows:
        lines.append("|" + "".join(f" {cell} |" if cell else " |" for cell in cells) + "\n")
        print(lines[-1], end="", flush=True)
        if len(lines) == 1:
            lines.append("|---" * len(cells) + "|\n")
    return "".join(lines)


def replace_figures(page: Path, name: str, text: str) -> None:
    """Puts the text between <!-- figures: NAME --> and <!-- end -->."""
    start, end = f"<!-- figures: {name} -->\n", "<!-- end -->"
    changed, count = re.subn(f"(?s){start}.*?{end}", lambda _: start + text + end, page.read_text())
    if count != 1:
        raise JobError(f"{page} has {count} places for the figures '{name}'")
    page.write_text(changed)
