"""Runs rdma-mapctl env on recorded hosts."""

import os
import shlex
from typing import Any
from unittest import mock

from support.harness import CTL, ctl, ctl_json, run
from support.recorded import RecordedTest, Recording

CONSUMERS = ("nccl", "rccl", "ucx", "openmpi", "nvshmem", "libfabric", "mooncake", "perftest")


class ConsumerTest(RecordedTest):
    """Points Open MPI's configuration at the test's directory, so that this machine's own does not count."""

    def setUp(self) -> None:
        super().setUp()
        kept = {name: value for name, value in os.environ.items()
                if not name.startswith(("OMPI_", "OPAL_"))}
        patch = mock.patch.dict(
            os.environ, {**kept, "OPAL_SYSCONFDIR": str(self.tmp), "HOME": str(self.tmp)}, clear=True)
        patch.start()
        self.addCleanup(patch.stop)


class EnvTest(ConsumerTest):
    def told(self, host: "str | Recording", *question: Any, **inherited: str) -> Any:
        return ctl_json(*self.replay(host), "env", *question, env=inherited)

    def settings(self, host: "str | Recording", *question: Any, **inherited: str) -> Any:
        return self.told(host, *question, **inherited)["settings"]

    def devices(self, host: "str | Recording", *question: Any, **inherited: str) -> list[str]:
        return [answer["device"] for answer in self.told(host, *question, **inherited)["answers"]]

    def refusal(self, host: "str | Recording", *question: Any, **inherited: str) -> tuple[str, str]:
        """Returns the reason and the message of a refusal, and checks that no format prints a setting."""
        command = (*self.replay(host), "env", *question)
        told = ctl_json(*command, env=inherited, status=1)
        self.assertEqual((told["settings"], told["arguments"]), ({}, []))
        for form in ((), ("--plain",)):
            done = ctl(*command, *form, env=inherited, status=1)
            self.assertEqual(done.stdout, "")
            self.assertIn(told["reason"], done.stderr)
        return told["reason"], told["message"]

    def choices(self, host: "str | Recording", reason: str, *question: Any,
                **inherited: str) -> list[str]:
        """Runs each command that a refused exec offers, and returns what they print."""
        done = ctl(*self.replay(host), "exec", *question, env=inherited, status=125)
        self.assertIn(f"({reason})", done.stderr)
        return [run("sh", "-c", line.replace("rdma-mapctl", shlex.quote(str(CTL)), 1),
                    env=inherited).stdout.strip()
                for line in done.stderr.splitlines() if line.startswith("    ")]
