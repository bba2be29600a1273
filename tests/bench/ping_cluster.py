"""How long ping takes to give up a routed path, whose flows it also traces."""

import time

from support.fabric import FabricTest
from support.figures import report
from support.harness import CTL


class Routed(FabricTest):
    def timed(self, *options):
        start = time.monotonic()
        result = self.hosts[0].run(CTL, "ping", self.hosts[1].rails[0].address, "-o", "result", *options, status=None)
        return time.monotonic() - start, result.stdout.strip()

    def test_a_verdict_comes_soon(self):
        rail, spine = self.hosts[1].rails[0], self.fabric.spines[0]
        self.assertEqual(self.timed()[1], "passed")
        for name, fault, options in (
                ("a spine drops RoCE", spine.dropping_roce, ()),
                ("a leaf drops the class", lambda: rail.host.switch.dropping_dscp(26), ("--tclass", 106)),
                ("a routed peer drops RoCE", rail.dropping_roce, ("--tclass", 106)),
                ("a routed peer drops everything", lambda: rail.host.firewall("drop"), ("--tclass", 106))):
            with fault():
                times, results = zip(*(self.timed(*options) for _ in range(2)))
            self.assertEqual(results, ("failed", "failed"), name)
            report(f"seconds to a verdict, {name}", max(times), "at most 3")
