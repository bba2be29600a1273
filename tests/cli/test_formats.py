"""Today's code reads a sample of each released version of each stored format, whole.

The samples in tests/formats/ never change. A new version of a format gets a new one beside them.
"""

import json
import re

from support.harness import BUILD, ROOT, TestCase, ctl_json, run
from support.releases import cut_to

FORMATS = ROOT / "tests/formats"
RECORDING = FORMATS / "recording-1.json"


class Samples(TestCase):
    def assert_holds(self, value, sample):
        self.assertEqual(cut_to(value, sample), sample)

    def test_the_versions_that_are_written_today_have_samples(self):
        version = ctl_json("--replay", RECORDING, "record")["version"]
        self.assertTrue((FORMATS / f"recording-{version}.json").exists())

    def test_recording_1_loses_nothing(self):
        self.assert_holds(ctl_json("--replay", RECORDING, "record"),
                          json.loads(RECORDING.read_text()))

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
