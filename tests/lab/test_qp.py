"""From an answer to a queue pair, in C and in Python, on rxe and siw."""

import re
import sys
from pathlib import Path

from support.harness import BUILD, DEADLINE, ROOT, run, wait_equal, wait_for
from support.module import rdmamap, use_module
from support.network import LabTest, ip, rdma, veth

TOOL = BUILD / "tests/tools/qp"
HELLO = BUILD / "examples/rc-hello"
PORT = 18515


class QueuePairs(LabTest):
    """r0, an rxe device, has a VLAN with a smaller MTU. s1 is a siw device."""

    def setUp(self):
        super().setUp()
        use_module(self)
        ip(veth("e0", "10.0.0.1/24") + veth("e1", "10.0.1.1/24") + """link set e0 mtu 9000
            link add v7 link e0 mtu 1500 up type vlan id 7 ; addr add 10.0.7.1/24 dev v7""")
        rdma("link add r0 type rxe netdev e0 ; link add s1 type siw netdev e1")
        self.daemon = self.start_daemon()
        self.daemon.wait_active("10.0.0.1", "10.0.7.1", "10.0.1.1")
        self.env = {"RDMAMAP_RUNTIME_DIR": str(self.daemon.directory)}

    def field(self, target, name):
        return self.daemon.best(target, name)[0]

    def test_the_calls_on_each_transport_and_as_the_host_changes(self):
        ask = self.spawn(TOOL, env=self.env).ask
        ask("lookup 10.0.1.1")
        self.assertEqual(ask("open"), str(self.field("s1", "ibdev_index")))
        self.assertEqual(ask("mtu"), str(self.field("s1", "path_mtu")))
        self.assertRegex(ask("vector ::ffff:10.0.1.2"), "^EOPNOTSUPP bad-transport: s1 is an iWARP.*rdma_cm")

        ask("lookup 10.0.0.1")
        self.assertRegex(ask("vector ::ffff:10.0.0.2"), "^EINVAL bad-argument: .* not of r0")
        rdma("dev set r0 name renamed ; dev set s1 name r0")
        index = self.field("10.0.0.1", "gid_index")
        self.assertEqual((ask("open"), ask("mtu")), (str(self.field("10.0.0.1", "ibdev_index")), "4096"))
        self.assertEqual(ask("vector ::ffff:10.0.0.2 -1"),
                         f"port=1 dlid=0 global=1 sgid={index} dgid=::ffff:10.0.0.2 hops=64 sl=0 class=0 flow=0")
        self.assertRegex(ask("marked 3 106 99 5"), " hops=5 sl=3 class=106 flow=99$")

        ip("link set e0 mtu 1500")
        wait_for(lambda: ask("vector ::ffff:10.0.0.2").startswith("ESTALE stale: The MTU"), "smaller MTU")
        ip("addr del 10.0.0.1/24 dev e0 ; addr add 10.0.0.3/24 dev e0")
        wait_equal(lambda: self.daemon.best("10.0.0.3", "gid_index"), (index,))
        for request in ("vector ::ffff:10.0.0.2", "open"):
            self.assertRegex(ask(request), "^ESTALE stale: The GID table of r0:1")

        ask("lookup 10.0.0.3")
        rdma("link del renamed ; link add renamed type rxe netdev e0")
        self.assertRegex(ask("open"), "^ENODEV no-device: .*re-created")

    def greet(self, address, *client):
        server = self.spawn(HELLO, "listen", address, PORT, env=self.env)
        wait_for(lambda: f":{PORT:04X} 00000000:0000 0A" in Path("/proc/net/tcp").read_text(), "listener")
        return server, run(*client, "connect", address, PORT, env=self.env, status=None)

    def test_the_examples_greet_each_other_on_rxe_and_refuse_siw(self):
        server, client = self.greet("10.0.7.1", sys.executable, ROOT / "examples/rc-hello.py")
        expected = ["Connected with an MTU of 1024.",
                    f"Hello from r0:1, GID index {self.field('10.0.7.1', 'gid_index')}."]
        self.assertEqual(client.stdout.splitlines(), expected, client.stderr)
        self.assertEqual(([server.line(), server.line()], server.wait(), client.returncode), (expected, 0, 0))
        server, client = self.greet("10.0.1.1", HELLO)
        self.assertEqual((server.wait(), client.returncode), (1, 1))
        self.assertRegex(client.stderr, r"s1 is an iWARP device.*\(bad-transport\)")

    def test_the_module_routes_and_watches_and_agrees_with_pyverbs(self):
        ip("route add 172.16.0.0/16 via 10.0.0.254 ; route add 172.16.0.0/16 via 10.0.1.254 metric 9\n"
           "neigh add 10.0.0.254 lladdr 02:00:00:00:00:fe dev e0")
        host = rdmamap.Map(self.daemon.directory)
        routes = self.daemon.call("Route", peer="172.16.0.9", all=True)["answers"]
        self.assertEqual([(each["device"], each["next_hop_mac"]) for each in routes],
                         [("r0", "02:00:00:00:00:fe"), ("s1", None)])
        self.assertEqual([each.as_dict() for each in host.route_all("172.16.0.9")], routes)
        self.assertEqual([host.route("172.16.0.9", **how).as_dict() for how in
                          ({}, {"source": "10.0.1.1"}, {"transport": "iwarp"})], [routes[0], routes[1], routes[1]])

        # The manual's lines, which scan, once for a peer of each device.
        page = (ROOT / "docs/programming.md").read_text()
        lines = "".join(re.findall(r"(?s)```python\n(from pyverbs.*?)```", page))
        lines += "print(answer.device, listener.dev_name)\n"
        found = run(sys.executable, "-c", "import rdmamap\n" + lines + lines.replace("10.0.0.2", "10.0.1.2"))
        self.assertEqual(found.stdout.split(), ["r0", "r0", "s1", "s1"])

        self.assertEqual(rdmamap.lookup("10.0.1.1").as_dict(), self.daemon.answers("10.0.1.1")[0])
        settings = rdmamap.env("nccl", "10.0.0.1", gid_by="index")
        self.assertEqual((settings["NCCL_IB_HCA"], settings["NCCL_IB_GID_INDEX"]),
                         ("=r0:1", str(rdmamap.lookup("10.0.0.1").gid_index)))

        events = host.watch("10.0.1.1", timeout=DEADLINE)
        ip("link set e1p down")
        self.assertIn("no-carrier", (each.new.reason for each in events if each.event == "changed"))
