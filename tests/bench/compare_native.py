"""How long compare takes over 1,000 recordings of eight rails, three of them at fault."""

import json
import statistics
import time

from support.figures import report
from support.harness import TestCase, ctl_json
from support.recorded import gpu_node

HOST_COUNT = 1000
RUNS = 5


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
