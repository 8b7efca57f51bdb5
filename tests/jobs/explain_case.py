"""What the tests of `carpool explain` share."""

import json
from pathlib import Path
from typing import Any

from harness.jobs import Finished, run, succeeded
from job_case import BUILD, JobCase


class ExplainCase(JobCase):
    def explaining(self, *args: str | Path) -> Finished:
        return run([BUILD.carpool, "explain", *args], directory=self.scratch)

    def explain(self, *args: str | Path) -> Any:
        return json.loads(succeeded(self.explaining(*args, "--json")).stdout)

    def of_kind(self, answer: Any, kind: str) -> list[Any]:
        return [finding for finding in answer["findings"] if finding["kind"] == kind]
