"""The cost of one lookup, through the library and through the socket."""

import json
import time

from support.figures import instructions, report, report_race
from support.harness import BUILD, TestCase, ctl, run

TOOLS = BUILD / "tests/bench"


def host_of(count, services=0):
    """Returns a host with @count addresses on its port, and @services on a netdev that has no port."""
    addresses = [f"10.1.{i >> 8}.{i & 255}" for i in range(count)]
    gids = [{"index": i, "gid": f"::ffff:{each}", "type": "roce-v2", "ifindex": 2} for i, each in enumerate(addresses)]
    port = {"number": 1, "transport": "roce", "state": "active", "ifindex": 2, "gids": gids}
    return {"format": "rdma-mapd-host", "version": 1, "synthetic": True,
            "links": [{"ifindex": 2, "name": "e0", "mac": "02:00:00:00:00:01", "mtu": 1500,
                       "up": True, "carrier": True},
                      {"ifindex": 3, "name": "services", "kind": "dummy", "mtu": 1500, "up": True, "carrier": True}],
            "addresses": [{"ifindex": 2, "address": each, "prefix_len": 16} for each in addresses]
            + [{"ifindex": 3, "address": f"10.96.{i >> 8}.{i & 255}", "prefix_len": 32} for i in range(services)],
            "devices": [{"index": 0, "name": "mlx5_0", "ports": [port]}]}


class Lookup(TestCase):
    def serve(self, count, services=0):
        (self.tmp / "host").write_text(json.dumps(host_of(count, services)))
        return self.start_daemon("--replay", self.tmp / "host", directory=self.tmp / f"{count}+{services}").directory

    def test_library(self):
        small, large = self.serve(10), self.serve(10000)
        base = report_race("library lookup / bare probe, clock, lock and copy",
                           run(TOOLS / "lookups", small, 10).stdout, "at most 1.5")
        few, many = (instructions(TOOLS / "lookups", small, 10, count, within="rdmamap_lookup_sized")
                     for count in (1000, 101000))
        report("instructions for a library lookup", (many - few) // 100000, "at most 250")
        for asked in (10, 10000):
            ours, bare = map(float, run(TOOLS / "lookups", large, asked).stdout.split())
            report(f"lookup among 10,000 addresses / among 10, asking for {asked} in turn", ours / base,
                   "at most 2", f"{ours:.0f} ns; the bare probe {bare:.0f} ns")

    def test_a_new_handle(self):
        ports, services = (self.serve(10000), self.serve(10)), (self.serve(5, 9995), self.serve(5, 5))
        for kind, question in (("all on a port", (*ports, "10.1.0.3")),
                               ("most without a port", (*services, "10.1.0.3")),
                               ("asking for one without a port", (*services, "10.96.0.3", "unmapped"))):
            report_race(f"a new handle and its first lookup, 10,000 addresses / 10, {kind}",
                        run(TOOLS / "handles", *question).stdout, "at most 2")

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
