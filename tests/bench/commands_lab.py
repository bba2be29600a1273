"""What it costs to start a job through exec without the daemon, against ibv_devinfo."""

import shutil
import statistics

from support.figures import report, seconds
from support.harness import CTL, ctl, run
from support.network import LabTest, ip, rdma, veth

DEVICES = 8
ROUNDS = 41


class Commands(LabTest):
    def test_exec_without_the_daemon(self) -> None:
        ip("".join(veth(f"e{rail}", f"10.0.{rail}.1/24") for rail in range(DEVICES)))
        rdma(" ; ".join(f"link add r{rail} type rxe netdev e{rail}" for rail in range(DEVICES)))
        self.assertEqual(ctl("exec", "nccl", "--", "printenv", "NCCL_IB_HCA").stdout,
                         "=" + ",".join(f"r{rail}:1" for rail in range(DEVICES)) + "\n")
        self.assertEqual(run("ibv_devinfo").stdout.count("PORT_ACTIVE"), DEVICES)
        commands = ((CTL, "exec", "nccl", "--", "true"), (shutil.which("ibv_devinfo"),), (shutil.which("true"),))
        ours, theirs, alone = (statistics.median(times) * 1000 for times in zip(
            *([seconds(*command) for command in commands] for _ in range(ROUNDS))))
        report("exec nccl -- true / ibv_devinfo, on 8 devices without the daemon", ours / theirs, "at most 1",
               f"{ours:.0f} ms against {theirs:.0f} ms; true alone: {alone:.0f} ms")
