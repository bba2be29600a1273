"""How the work of a node in check grows with the cluster. Each node is a process that replays a recording."""

import json
import os
import statistics
import subprocess

from support.figures import report
from support.harness import CTL, TestCase
from support.recorded import gpu_node

SIZES = (100, 1000)
ROUNDS = 3
BROKEN = 17


class Check(TestCase):
    def processor_seconds(self, count):
        """Returns the time of the median node, and of the one that reports."""
        outputs = [self.tmp / f"{number}.out" for number in range(count)]
        processes = []
        for number, path in enumerate(outputs):
            with path.open("w") as output:
                processes.append(subprocess.Popen(
                    [CTL, "--replay", self.tmp / f"{number}.json", "check", "--json", "--hosts", str(count), "--dir",
                     self.tmp / "shared"], stdout=output, stderr=subprocess.DEVNULL))
        times = []
        for process in processes:
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            times.append(usage.ru_utime + usage.ru_stime)
        self.assertEqual({process.returncode for process in processes}, {1})
        (leader,) = (number for number, path in enumerate(outputs) if path.stat().st_size)
        told = json.loads(outputs[leader].read_text())
        self.assertEqual(len(told["hosts"]), count)
        self.assertEqual({each["id"]: each["groups"][-1]["hosts"] for each in told["findings"]},
                         {"missing-rail": [f"node{BROKEN}"]})
        reporting = times.pop(leader)
        return statistics.median(times), reporting

    def test_ten_times_the_hosts(self):
        for number in range(max(SIZES)):
            node = gpu_node(number)
            (node.unplug("rail1", "mlx5_1") if number == BROKEN else node).save(self.tmp / f"{number}.json")
        rounds = [[self.processor_seconds(count) for count in SIZES] for _ in range(ROUNDS)]
        (small, _), (large, reporting) = (map(statistics.median, zip(*size)) for size in zip(*rounds))
        report("check, a node's processor time among 1,000 hosts over that among 100", large / small, "at most 2",
               f"medians of {ROUNDS} alternating rounds: {large * 1e3:.1f} ms against {small * 1e3:.1f} ms; "
               f"the node that reports on 1,000 takes {reporting:.2f} s")
