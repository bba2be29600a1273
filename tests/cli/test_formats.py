"""Today's code reads a sample of each released version of each stored format, whole.

The samples in tests/formats/ never change. A new version of a format gets a new one beside them.
"""

import json
import re
import shutil
import struct
import sys
import time

from support.harness import BUILD, ROOT, TestCase, ctl, ctl_json, run
from support.reference import CLIENT
from support.releases import cut_to

FORMATS = ROOT / "tests/formats"
RECORDING = FORMATS / "recording-1.json"
LEASE_OFFSET = 40  # in the status page: its start and its length


class Samples(TestCase):
    def assert_holds(self, value, sample):
        self.assertEqual(cut_to(value, sample), sample)

    def revive(self, sample):
        """A copy of a running daemon's directory, with its lease renewed."""
        self.assertEqual(sys.byteorder, "little", "the sample is a little-endian machine's")
        directory = shutil.copytree(sample, self.tmp / "run")
        with open(directory / "status", "r+b") as page:
            page.seek(LEASE_OFFSET)
            page.write(struct.pack("<qq", time.monotonic_ns() - 10**9, 3600 * 10**9))
        return directory

    def test_the_versions_that_are_written_today_have_samples(self):
        version = ctl_json("--replay", RECORDING, "record")["version"]
        self.assertTrue((FORMATS / f"recording-{version}.json").exists())
        directory = self.start_daemon("--replay", RECORDING).directory
        for name in ("snapshot", "status"):
            self.assertIn((directory / name).read_bytes()[:8],
                          [path.read_bytes()[:8] for path in FORMATS.glob(f"runtime-*/{name}")])

    def test_recording_1_loses_nothing(self):
        self.assert_holds(ctl_json("--replay", RECORDING, "record"),
                          json.loads(RECORDING.read_text()))

    def test_snapshot_1_gives_its_answers_its_host_and_its_counters(self):
        directory = self.revive(FORMATS / "runtime-1")
        self.assert_holds(ctl_json("--runtime-dir", directory, "show"),
                          json.loads((directory / "answers.json").read_text()))
        self.assert_holds(ctl_json("--runtime-dir", directory, "record"),
                          json.loads(RECORDING.read_text()))
        self.assert_holds(ctl_json("--runtime-dir", directory, "status"), {
            "replay": True, "synthetic": True, "generation": 1,
            "daemon": {"version": "0.1.0", "pid": 23117, "started_at": 1798187456,
                       "last_rebuild_seconds": 0.000092}})

    def test_each_index_of_snapshot_1_finds_its_rows(self):
        directory = self.revive(FORMATS / "runtime-1")
        client = self.spawn(CLIENT, directory)
        for request, reply in (("lookup 10.0.0.1", "2 roce0 1 3 10.0.0.1"),
                               ("lookup fd00:7::1", "1 roce0 1 7 fd00:7::1"),
                               ("by gid fe80::200:3:0:7", "1 ibp0 1 0 10.0.5.1"),
                               ("by netdev bond0.7", "1 roce0 1 7 fd00:7::1"),
                               ("by mac 02:00:00:00:00:08", "1 iwarp0 1 0 10.0.9.1"),
                               ("by device ibp0 1", "1 ibp0 1 0 10.0.5.1")):
            self.assertEqual(client.ask(request), reply, request)
        self.assertEqual(ctl("--runtime-dir", directory, "lookup", "--label", "bond0:1",
                             "-o", "address").stdout, "10.0.0.2\n")

    def test_every_line_of_rdma_mapd_conf_1_has_its_effect(self):
        daemon = self.start_daemon("--replay", RECORDING, "--config", FORMATS / "rdma-mapd-1.conf")
        for target in ("other0", "10.0.5.1", "10.0.9.1", "fd00:7::1"):
            self.assertEqual(daemon.call("Lookup", target=target)["reason"], "excluded", target)
        self.assertEqual(daemon.best("10.0.0.1", "gid_type", "state"), ("roce-v1", "active"))

    def test_every_line_of_rdma_listend_conf_1_has_its_effect(self):
        read = run(BUILD / "rdma-listend", "--check-config", "--config",
                   FORMATS / "rdma-listend-1.conf").stdout
        self.assertEqual(re.split("; |\n", read.strip()), [
            "nvme: rdma 10.0.0.1:4420 [fd00::1]:4420 10.0.0.2:4420", "backlog 64", "wait 5 s",
            "users 0 1001 1002", "groups 2000 2001",
            "bootstrap: tcp *:18515", "backlog 256", "wait 3 s"])
