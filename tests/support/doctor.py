"""Runs rdma-mapctl doctor on recorded hosts."""

from typing import Any

from support.harness import ctl, ctl_json
from support.recorded import RecordedTest, Recording


class DoctorTest(RecordedTest):
    def findings(self, host: "str | Recording", *options: str, **env: str) -> Any:
        told = ctl_json(*self.replay(host), "doctor", *options, env=env, status=None)["findings"]
        text = ctl(*self.replay(host), "doctor", *options, env=env, status=1 if told else 0).stdout
        for finding in told:
            self.assertTrue(finding["evidence"] and finding["fix"], finding)
            self.assertIn(f"{finding['severity']} {finding['id']}: {finding['subject']}\n", text)
        return told

    def only(self, host: "str | Recording", wanted: str, *options: str, **env: str) -> Any:
        """Asserts that the host has this one finding, and returns it."""
        told = self.findings(host, *options, **env)
        self.assertEqual([finding["id"] for finding in told], [wanted])
        return told[0]

    def notes(self, host: "str | Recording", *options: str, **env: str) -> Any:
        """The notes of a host that has no finding, by id."""
        told = ctl_json(*self.replay(host), "doctor", *options, env=env)
        self.assertEqual(told["findings"], [])
        notes = {note["id"]: note for note in told["notes"]}
        self.assertEqual(len(notes), len(told["notes"]), told)
        return notes

    def quiet(self, host: "str | Recording", *options: str, **env: str) -> None:
        self.assertEqual(self.findings(host, *options, **env), [])
