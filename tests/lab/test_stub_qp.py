"""Address vectors on InfiniBand and RoCE v1. The stub card makes no queue pair, so none is tried."""

from support.harness import BUILD, wait_for
from support.network import ip, veth
from support.stub import NO_CABLE, Card, StubTest, ib, roce

ROCE_V1 = 2
UNMARKED = "sl=0 class=0 flow=0"


class Vectors(StubTest):
    def test_infiniband_and_roce_v1(self):
        ip(veth("e0", "10.0.1.1/24"))
        card = Card("hca0", roce("e0"), ib(lid=7, mtu=2048, pkeys=[0xffff, 0x8002]))
        ip(f"link set {card.ipoib(2)} up ; link add link {card.ipoib(2)} name child up type ipoib pkey 0x8002\n"
           "addr add 10.2.0.1/24 dev child")
        daemon = self.start_daemon()
        daemon.wait_active("10.0.1.1", "10.2.0.1")
        ask = self.spawn(BUILD / "tests/tools/qp", daemon.directory).ask

        index = ask(f"lookup 10.0.1.1 {ROCE_V1}").split()[1]
        card.starve()
        self.assertRegex(ask("open"), "^ENOMEM system-error: Cannot open hca0")
        card.starve(False)
        ask("open")
        self.assertEqual(ask("vector ::ffff:10.0.1.2"),
                         f"port=1 dlid=0 global=1 sgid={index} dgid=::ffff:10.0.1.2 hops=1 {UNMARKED}")

        self.assertEqual((ask("lookup 10.2.0.1"), ask("mtu")), ("hca0 0 active", "2048"))
        self.assertEqual(ask("vector fe80::9 12 30"), f"port=2 dlid=12 global=0 sgid=0 dgid=fe80::9 hops=1 {UNMARKED}")
        self.assertEqual(ask("vector fec0::9 12 30"), f"port=2 dlid=30 global=1 sgid=0 dgid=fec0::9 hops=64 {UNMARKED}")
        for change, what in (({"pkeys": [0xffff, 0x8003, 0x8002]}, "P_Key table"), ({"lid": 8}, "LID"),
                             (NO_CABLE, "state")):
            card.set(2, **change)
            wait_for(lambda: ask("vector fe80::9 12").startswith(f"ESTALE stale: The {what} of hca0:2"), what)
        # The daemon can learn that IPoIB lost its carrier before it learns that the port is down.
        wait_for(lambda: ask("lookup 10.2.0.1").endswith("down") and "no-carrier" not in ask("vector fe80::9 12"),
                 "answer whose port is down")
        self.assertEqual(ask("open"), str(daemon.best("hca0", "ibdev_index")[0]))
        self.assertRegex(ask("vector fe80::9 12"), "^ENETDOWN port-down: 10.2.0.1")
