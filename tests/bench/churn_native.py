"""10,000 addresses, and 200 changes of address a second on a veth that has nothing to do with the question."""

import itertools
from statistics import median

from support.figures import processor_seconds, report, report_latency
from support.harness import BUILD, DEFAULT_DIRECTORY, run
from support.network import NetworkTest, churn, ip, numbered, veth
from support.tracing import traced

TOOLS = BUILD / "tests/bench"


class Churn(NetworkTest):
    def setUp(self):
        super().setUp()
        ip(veth("e0", "10.0.0.1/24") + veth("full") + veth("empty") + numbered(10000, "full"))
        self.daemon = self.start_daemon(directory=DEFAULT_DIRECTORY)

    def time_changes(self, count):
        return run(TOOLS / "latency", self.daemon.directory, count, 75, "10.0.0.1",
                   "link set e0 mtu 1400", "mtu=1400", "link set e0 mtu 1500", "mtu=1500").stdout

    def test_a_links_change(self):
        """Churn slows a scan too, so the changes are compared with scans from before the churn."""
        scans = self.time_changes(20).split()[1::2]
        for netdev, where in (("empty", "another veth"), ("full", "the veth that has them")):
            with churn(netdev):
                changes = self.time_changes(100).split()[::2]
            report_latency(f"an MTU change during churn on {where}, p99 / one fresh scan without churn",
                           "\n".join(map(" ".join, zip(changes, itertools.cycle(scans)))), "at most 5")

    def report_longest(self, how):
        """Returns the longest lookup, in nanoseconds."""
        longest, lookups, failed, scanned = map(int, run(TOOLS / "longest", "10.0.0.1", "e0", 10).stdout.split())
        self.assertGreater(lookups, 0)
        self.assertEqual(failed, 0, f"of {lookups} lookups {how}, these failed or were wrong")
        report(f"lookups that failed, {how}", failed, "0",
               f"of {lookups}, {scanned} were from a scan; the longest took {longest / 1e6:.1f} ms")
        return longest

    def test_the_longest_lookup(self):
        scan = median(map(int, self.time_changes(20).split()[1::2]))
        with churn("full"):
            before = processor_seconds(self.daemon.pid)
            longest = self.report_longest("during churn")
            report("the longest lookup during churn / one fresh scan", longest / scan, "under 0.05",
                   f"{longest / 1e6:.2f} ms against {scan / 1e6:.1f} ms")
            report("the daemon's share of a processor during churn", (processor_seconds(self.daemon.pid) - before) / 10)
            with traced(self.daemon.pid, "--trace=sendmsg", "--inject=sendmsg:error=EAGAIN"):
                self.report_longest("while the daemon runs and can read nothing")
