"""The cost of one lookup, through the library and through the socket."""

import json
import time

from support.figures import report, report_race
from support.harness import BUILD, TestCase, ctl, run

TOOLS = BUILD / "tests/bench"


def host_of(count):
    addresses = [f"10.1.{i >> 8}.{i & 255}" for i in range(count)]
    gids = [{"index": i, "gid": f"::ffff:{each}", "type": "roce-v2", "ifindex": 2} for i, each in enumerate(addresses)]
    port = {"number": 1, "transport": "roce", "state": "active", "ifindex": 2, "gids": gids}
    return {"format": "rdma-mapd-host", "version": 1, "synthetic": True,
            "links": [{"ifindex": 2, "name": "e0", "mac": "02:00:00:00:00:01", "mtu": 1500,
                       "up": True, "carrier": True}],
            "addresses": [{"ifindex": 2, "address": each, "prefix_len": 16} for each in addresses],
            "devices": [{"index": 0, "name": "mlx5_0", "ports": [port]}]}


class Lookup(TestCase):
    def serve(self, count):
        (self.tmp / "host").write_text(json.dumps(host_of(count)))
        return self.start_daemon("--replay", self.tmp / "host", directory=self.tmp / str(count)).directory

    def test_library(self):
        small, large = self.serve(10), self.serve(10000)
        base = report_race("library lookup / bare probe, clock, lock and copy",
                           run(TOOLS / "lookups", small, 10).stdout, "at most 3")
        for asked in (10, 10000):
            ours, bare = map(float, run(TOOLS / "lookups", large, asked).stdout.split())
            report(f"lookup among 10,000 addresses / among 10, asking for {asked} in turn", ours / base,
                   "at most 2", f"{ours:.0f} ns; the bare probe {bare:.0f} ns")

    def test_threads(self):
        report_race("two threads on one handle / a handle each", run(TOOLS / "threads", self.serve(100)).stdout,
                    "at most 1.25")

    def test_tree(self):
        def seconds(count, *form):
            (host := self.tmp / "host").write_text(json.dumps(host_of(count)))
            start = time.monotonic()
            self.assertEqual(ctl("--replay", host, "tree", *form).stdout.count("/16"), count)
            return time.monotonic() - start

        for form in ((), ("--dot",)):
            small, large = map(min, zip(*((seconds(4000, *form), seconds(40000, *form)) for _ in range(3))))
            report(f"{' '.join(('tree', *form))}, ten times the addresses on one netdev", large / small,
                   "at most 15", f"{large:.2f} s against {small:.3f} s")

    def test_socket(self):
        report_race("socket lookup / bare round trip",
                    run(TOOLS / "round_trips", self.serve(100) / "control", "10.1.0.7", '"gid_index":7,').stdout,
                    "at most 3")
