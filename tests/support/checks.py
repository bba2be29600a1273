"""Runs check in many processes on this machine, each of which replays a made-up node."""

import json
from pathlib import Path
from typing import Any, Optional

from support.harness import CTL, Process
from support.recorded import RecordedTest, Recording, gpu_node

# No process probes, so a cluster without faults is unproved.
UNPROVED = 4


class CheckTest(RecordedTest):
    def setUp(self) -> None:
        super().setUp()
        self.shared = self.tmp / "shared"

    def start(self, node: "int | Recording", *options: Any, env: Optional[dict[str, Any]] = None) -> Process:
        host = gpu_node(node) if isinstance(node, int) else node
        path = self.tmp / f"recording{len(list(self.tmp.iterdir()))}.json"
        return self.spawn(CTL, "--replay", host.save(path), "check", "--json", "--dir", self.shared, *options,
                          env={name: str(value) for name, value in (env or {}).items()})

    def finish(self, processes: list[Process], status: int) -> Any:
        """Returns the one report."""
        printed = [process.popen.communicate(timeout=120)[0] for process in processes]
        self.assertEqual([process.wait() for process in processes], [status] * len(processes),
                         [printed, *(process.log() for process in processes)])
        (report,) = filter(None, printed)
        return json.loads(report)

    def plans(self, run: Path) -> dict[str, list[str]]:
        return {path.stem: json.loads(path.read_text())["peers"] for path in (run / "plans").iterdir()}
