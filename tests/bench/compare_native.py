"""How long compare takes over recordings and over results of ping, with faults that it must find."""

import json
import statistics
import time
from pathlib import Path

from support.figures import report
from support.harness import TestCase, ctl, ctl_json
from support.pings import Fabric, LeafSpine, Port, save_results
from support.recorded import gpu_node

HOST_COUNT = 1000
RUNS = 5
ROUNDS = 7
BAD_PORT = Port(37, 5)


class Compare(TestCase):
    def test_a_thousand_hosts(self) -> None:
        nodes = [gpu_node(number) for number in range(HOST_COUNT)]
        nodes[17].unplug("rail1", "mlx5_1")
        nodes[500].link("rail2")["mtu"] = 8000
        nodes[999].add_address("rail0", "10.0.0.1/16", "mlx5_0", secondary=True)
        files = [self.tmp / f"{number}.json" for number in range(HOST_COUNT)]
        for node, path in zip(nodes, files):
            path.write_text(json.dumps(node.host, indent=2))
        times = []
        for _ in range(RUNS):
            start = time.monotonic()
            told = ctl_json("compare", *files, status=1)
            times.append(time.monotonic() - start)
            self.assertEqual([host["active_ports"] for host in told["hosts"]].count(8), HOST_COUNT - 1)
            self.assertEqual({each["id"]: each["groups"][-1]["hosts"] for each in told["findings"]},
                             {"missing-rail": ["node17"], "mtu-differs": ["node500"],
                              "duplicate-address": ["node0", "node999"]})
        megabytes = sum(path.stat().st_size for path in files) / 1e6
        report("compare, seconds for 1,000 recordings of 8 rails", statistics.median(times),
               target="under 5", detail=f"median of {RUNS}; {megabytes:.0f} MB in the page cache")

    def test_a_dead_spine_among_a_thousand_hosts(self) -> None:
        files = save_results(LeafSpine(HOST_COUNT, leaves=32, rails=8, sample=8).kill_spine(0).results(), self.tmp)
        times = []
        for _ in range(RUNS):
            start = time.monotonic()
            told = ctl_json("compare", self.tmp, status=1)
            times.append(time.monotonic() - start)
            self.assertEqual([(each["id"], len(each["groups"])) for each in told["findings"]], [("router-drops", 32)])
        megabytes = sum(path.stat().st_size for path in files) / 1e6
        report("compare, seconds for the ping results of 1,000 hosts behind a dead spine", statistics.median(times),
               target="under 5", detail=f"8 rails, 8 peers a host; median of {RUNS}; {megabytes:.0f} MB")

    def time_results(self, files: list[Path]) -> float:
        start = time.monotonic()
        done = ctl("--json", "compare", *files, status=1)
        taken = time.monotonic() - start
        told = json.loads(done.stdout)
        self.assertEqual([(each["id"], each["subject"]) for each in told["findings"]],
                         [("port-unreachable", str(BAD_PORT))])
        self.assertEqual([each["paths"] for each in told["results"]], [16 * 8] * len(files))
        return taken

    def test_the_results_of_ten_times_the_hosts(self) -> None:
        clusters = [save_results(Fabric(count, rails=8, sample=16).cut(BAD_PORT).results(), self.tmp / str(count))
                    for count in (50, 500)]
        # Ten runs of the small one last as long as one of the large, and so meet as much noise.
        rounds = [(statistics.mean(self.time_results(clusters[0]) for _ in range(10)), self.time_results(clusters[1]))
                  for _ in range(ROUNDS)]
        small, large = map(statistics.median, zip(*rounds))
        sizes = [sum(path.stat().st_size for path in files) / 1e6 for files in clusters]
        report("compare, time for the ping results of 500 hosts over that of 50", large / small,
               target="at most 10", detail=f"8 rails, 16 peers a host; medians of {ROUNDS} alternating rounds: "
               f"{large:.3f} s for {sizes[1]:.1f} MB against {small:.3f} s for {sizes[0]:.2f} MB")
