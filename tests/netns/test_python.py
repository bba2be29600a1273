"""The Python package with no daemon, and with the first release."""

import json
import sys

from support.harness import BUILD, DEADLINE, Daemon, run
from support.module import rdmamap, use_module
from support.network import NetworkTest, ip, veth
from support.recorded import Recording
from support.releases import first_release

OLD_AND_NEW = """
import json, rdmamap
answer = rdmamap.lookup("10.0.0.1")
try:
    rdmamap.route("10.0.0.9")
except rdmamap.NoAnswer as error:
    print(json.dumps([answer.as_dict(), answer.ibv_mtu, next(rdmamap.watch("mlx5_0")).event, error.reason]))
"""
MOVING = """
import ctypes, rdmamap
print(len(rdmamap.show("10.0.0.1")))
assert ctypes.CDLL(None).unshare(0x40000000) == 0  # CLONE_NEWNET
print(len(rdmamap.show("10.0.0.1")))
"""


class Module(NetworkTest):
    def setUp(self):
        super().setUp()
        use_module(self)

    def test_with_no_daemon_it_scans_routes_and_watches(self):
        ip(veth("e0", "10.0.0.1/24"))
        for call, target, reason in ((rdmamap.lookup, "10.0.0.1", "no-rdma-device"),
                                     (rdmamap.route, "10.0.0.9", "no-rdma-device"),
                                     (rdmamap.route_all, "10.9.0.9", "no-route"),
                                     (rdmamap.route, "fe80::9", "no-scope")):
            with self.assertRaises(rdmamap.NoAnswer) as caught:
                call(target)
            self.assertEqual(caught.exception.reason, reason)
        with rdmamap.watch("10.1.0.0/16", timeout=DEADLINE) as events:
            self.assertEqual(next(events).answers, ())
            ip("addr add 10.1.0.1/24 dev e0")
            self.assertEqual(((event := next(events)).event, event.new.address), ("added", "10.1.0.1"))

    def test_the_functions_follow_a_process_into_another_namespace(self):
        ip(veth("e0", "10.0.0.1/24"))
        self.assertEqual(run(sys.executable, "-c", MOVING).stdout.split(), ["1", "0"])

    def test_the_first_release_lacks_only_the_later_fields(self):
        host, first = Recording("mlx5-roce"), first_release()
        host.link("ens1f0")["mtu"] = 1500
        for number, (writer, library) in enumerate(((first, BUILD), (first, first), (BUILD, first))):
            daemon = Daemon(self.tmp / f"run{number}", "--replay", host.save(self.tmp / "host.json"), build=writer)
            self.addCleanup(daemon.close)
            found = run(sys.executable, "-c", OLD_AND_NEW, env={"RDMAMAP_RUNTIME_DIR": str(daemon.directory),
                                                                "RDMAMAP_LIBRARY": str(library / "librdmamap.so.1")})
            expected = {**daemon.answers("10.0.0.1")[0], "path_mtu": None, "rate_mbps": None, "function": None}
            self.assertEqual(json.loads(found.stdout), [expected, 3, "state", "no-route"])
            tool = self.spawn(BUILD / "tests/tools/qp", daemon.directory)
            self.assertEqual((tool.ask("lookup 10.0.0.1"), tool.ask("mtu")), ("mlx5_0 3 active", "1024"))
