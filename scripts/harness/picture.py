"""The README's picture of a report."""

import tempfile
from pathlib import Path

from harness.browser import browse
from harness.jobs import Build, run, succeeded

# Down to the end of the second flame graph.
WINDOW = "1000,1150"


def take(build: Build, target: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        program = build.directory / "examples" / "tasks"
        succeeded(build.launch(1, 2, [build.carpool, "run", "--profile", scratch / "profile", program]))
        succeeded(run([build.carpool, "report", "profile", "--html", "page.html"], directory=scratch))
        args = [f"--screenshot={target}", f"--window-size={WINDOW}", "--hide-scrollbars"]
        browse([*args, (scratch / "page.html").as_uri()], scratch)
