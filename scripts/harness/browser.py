"""Starts Chromium with no window and no network."""

import os
import shutil
from pathlib import Path

from harness.jobs import Args, run, succeeded

PROGRAM = shutil.which("chromium") or shutil.which("google-chrome")
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


def browse(args: Args, scratch: Path) -> str:
    options = [
        "--headless",
        *QUIET,
        f"--user-data-dir={scratch / 'browser'}",
        "--allow-file-access-from-files",
    ]
    options += ["--no-sandbox"] if os.geteuid() == 0 else []
    return succeeded(run([PROGRAM or "chromium", *options, *args])).stdout
