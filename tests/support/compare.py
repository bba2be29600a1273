"""Runs rdma-mapctl compare on made-up recordings and results of ping."""

import json
from pathlib import Path
from typing import Any, Union

from support.harness import TestCase, ctl, ctl_json
from support.pings import Fabric, save_results
from support.recorded import RecordedTest, gpu_node

Results = Union[Fabric, list[dict[str, Any]]]


class RecordingsTest(RecordedTest):
    def setUp(self) -> None:
        super().setUp()
        self.nodes = [gpu_node(number) for number in range(3)]

    def compare(self, *options: str) -> dict[str, tuple[str, ...]]:
        """Returns the smallest group of each finding and note, by its severity, id and subject."""
        files = [node.save(self.tmp / f"{i}.json") for i, node in enumerate(self.nodes)]
        self.told = ctl_json("compare", *options, *files, status=None)
        self.done = ctl("compare", *options, *files, status=1 if self.told["findings"] else 0)
        return {f"{each['severity']} {each['id']}: {each['subject']}":
                (each["groups"][-1]["value"], *each["groups"][-1]["hosts"])
                for each in self.told["findings"] + self.told["notes"]}


class PingTest(TestCase):
    status_without_findings = 0

    def files(self, results: Results) -> list[Path]:
        return save_results(results.results() if isinstance(results, Fabric) else results, self.tmp)

    def compare(self, results: Results, *more: Union[str, Path]) -> list[tuple[str, str]]:
        """Returns each finding's id and subject, and keeps the whole output as self.told."""
        done = ctl("--json", "compare", *self.files(results), *more, status=None)
        self.told = json.loads(done.stdout)
        self.assertEqual(done.returncode, 1 if self.told["findings"] else self.status_without_findings)
        for finding in self.told["findings"]:
            self.assertTrue(finding["fix"] and finding["groups"], finding)
        return sorted((finding["id"], finding["subject"]) for finding in self.told["findings"])

    def groups(self, kind: str = "findings") -> dict[str, list[str]]:
        return {group["value"]: group["hosts"] for group in self.told[kind][0]["groups"]}

    def assert_says(self, words: str, key: str = "evidence") -> None:
        self.assertIn(words, self.told["findings"][0][key])
