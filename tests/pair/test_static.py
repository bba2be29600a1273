"""The static rdma-mapctl in an empty root, at both ends."""

from pathlib import Path

from support.empty_root import KERNEL, EmptyRoot
from support.harness import STATIC_CTL, ctl
from support.pair import PATIENT, RXE, SIW, THERE, PairTest, pick, verdicts


class Static(PairTest):
    def test_it_answers_and_runs_env_doctor_and_ping(self):
        root = EmptyRoot(self.tmp / "root", *KERNEL)
        self.assertEqual([path for path in root.path.rglob("*") if not path.is_dir()], [root.path / "rdma-mapctl"])
        for question in (["lookup", RXE.netdev], ["route", SIW.peer], ["env", "nccl", RXE.device]):
            self.assertEqual(root.ctl(*question).stdout, ctl(*question).stdout)
        self.assertEqual(root.json("doctor")["findings"], [])
        self.assertIn("To check them, run ibv_devinfo", root.ctl("doctor").stdout)
        root.ctl("exec", "nccl", RXE.device, "--", "/rdma-mapctl", "doctor")
        found = root.json("doctor", env={"NCCL_IB_HCA": "=gone0"}, status=1)["findings"]
        self.assertEqual([finding["id"] for finding in found], ["env-device"])

        there = Path("/run", self.tmp.name)
        THERE.run("install", "-D", STATIC_CTL, there / "root/rdma-mapctl")
        THERE.run("mkdir", "-p", *(f"{there}/root{name}" for name in KERNEL))
        server = self.spawn_there(*(there / "root" if word == root.path else word for word in root.command),
                                  "ping", "--serve")
        self.assertRegex(server.line(), "^Serving on port")
        paths = root.json("ping", "--data", *PATIENT, RXE.peer, SIW.peer)["paths"]
        self.assertEqual(pick(paths, "rdma_step data_step"), 2 * [("ok", "ok")])
        with THERE.dropping_roce():
            self.assertEqual(verdicts(root.json("ping", RXE.peer, "--timeout", 3, status=1)["paths"]),
                             [("rdma", "rdma-blocked")])
