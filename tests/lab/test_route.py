"""route against rdma_resolve_addr."""

from pathlib import Path

from support.harness import ctl_json, wait_equal
from support.network import LabTest, ip, rdma, veth
from support.reference import CLIENT, ask_kernel, port_of

GATEWAY_MAC = "02:00:00:00:00:fe"
NEIGHBOURS = {"e0": ["10.0.0.9", "10.0.0.254", "fd00::9", "fd00::fe", "fe80::9"], "v7": ["10.0.7.9"],
              "e1": ["10.0.0.9", "10.0.1.254", "10.0.0.253"], "e2": ["10.6.0.9"]}
TOPOLOGY = (
    veth("e0", "10.0.0.1/24", "10.0.0.3/24", "fd00::1/64", "fe80::1/64")
    + veth("e1", "10.0.0.2/24", "10.0.1.1/24") + veth("e2") + veth("plain", "10.9.0.1/24") + """
    link add v7 link e0 type vlan id 7 ; link set v7 up ; addr add 10.0.7.1/24 dev v7
    link add red type vrf table 9 ; link set red up ; link set e2 master red
    addr add 10.6.0.1/24 dev e2
    route add 172.16.0.0/16 via 10.0.0.254 dev e0 ; route add fd77::/32 via fd00::fe
    rule add from 10.0.1.1 table 5 ; route add 172.16.0.0/16 via 10.0.1.254 table 5
    rule add ipproto udp table 5
    route add 172.17.0.0/16 nexthop via 10.0.0.254 dev e0 nexthop via 10.0.1.254 dev e1
    route add 172.18.0.0/16 via 10.0.1.254 src 10.0.0.1 ; route add blackhole 172.19.0.0/16
    """ + "".join(f"neigh add {address} lladdr {GATEWAY_MAC} dev {netdev}\n"
                  for netdev, addresses in NEIGHBOURS.items() for address in addresses))

# peer, source given; device, source and gateway expected
ROUTES = [
    ("10.0.0.9", None, "d0", "10.0.0.1", None),
    ("10.0.0.9", "10.0.0.2", "d1", "10.0.0.2", None),
    ("172.16.3.4", None, "d0", "10.0.0.1", "10.0.0.254"),
    ("172.16.3.4", "10.0.1.1", "d1", "10.0.1.1", "10.0.1.254"),
    ("10.0.7.9", None, "d0", "10.0.7.1", None),
    ("fd00::9", None, "d0", "fd00::1", None),
    ("fd77::5", None, "d0", "fd00::1", "fd00::fe"),
    ("fe80::9%e0", "fe80::1%e0", "d0", "fe80::1", None),
    ("10.0.1.1", None, "d1", "10.0.1.1", None),
    ("10.0.0.3", None, "d0", "10.0.0.1", None),
    ("fd00::1", None, "d0", "fd00::1", None),
    ("10.6.0.9", "10.6.0.1", "d2", "10.6.0.1", None),
]


class Routes:
    kind = ""

    def setUp(self):
        super().setUp()
        self.addCleanup(ip, "rule del table 5 ; rule del table 5 ; route del blackhole 172.19.0.0/16")
        ip(TOPOLOGY)
        rdma("\n".join(f"link add d{i} type {self.kind} netdev e{i}" for i in range(3)))
        self.daemon = self.start_daemon()
        self.daemon.wait_active("10.0.7.1", "fd00::1", "10.0.1.1", "10.6.0.1")

    def route(self, peer, source=None, **more):
        return self.daemon.call("Route", peer=peer, **{"from": source}, **more)

    def test_agrees_with_rdma_resolve_addr(self):
        asked = [route[:2] for route in ROUTES] + [(f"172.17.{i}.1", None) for i in range(24)]
        ours = [self.route(*question)["answers"][0] for question in asked]
        self.assertEqual([(each["device"], each["address"], each["gateway"]) for each in ours[:len(ROUTES)]],
                         [route[2:] for route in ROUTES])
        self.assertEqual({each["device"] for each in ours[len(ROUTES):]}, {"d0", "d1"})
        self.assertEqual(
            list(zip(asked, (f"{port_of(each)} {each['address']}" for each in ours))),
            list(zip(asked, ask_kernel([f"resolve {peer} {source or ''}" for peer, source in asked]))))
        client = self.spawn(CLIENT, self.daemon.directory)
        self.assertEqual(client.ask("route 172.16.3.4 10.0.1.1"),
                         f"1 d1 1 {ours[3]['gid_index']} 10.0.1.1 via=10.0.1.254 mac={GATEWAY_MAC}")
        self.assertEqual(ctl_json("route", "172.16.3.4", "--from", "10.0.1.1")["answers"], [ours[3]])

    def test_rails_reasons_and_silence(self):
        def rails(peer, **more):
            return [each["address"] for each in self.route(peer, **more)["answers"]]

        self.assertEqual(self.daemon.best("10.0.0.2", "device"), ("d1",))
        self.assertEqual(rails("10.0.0.9", all=True), ["10.0.0.1", "10.0.0.2"])
        self.assertEqual(rails("172.16.0.1", all=True), ["10.0.0.1", "10.0.1.1"])
        self.assertEqual(rails("10.0.0.9", device="d1"), ["10.0.0.2"])
        for question, reason in [
                (("203.0.113.1",), "no-route"), (("172.19.0.1",), "no-route"),
                (("10.0.7.9", "10.0.1.1"), "no-route"), (("10.9.0.2",), "no-rdma-device"),
                (("127.0.0.1",), "loopback"), (("fe80::9",), "no-scope"),
                (("172.18.0.1",), "source-elsewhere"), (("10.0.0.9", "10.0.0.77"), "not-local")]:
            result = self.route(*question)
            self.assertEqual((result["answers"], result["reason"]), ([], reason), question)
        self.assertIsNone(self.route("10.0.0.200")["answers"][0]["next_hop_mac"])
        self.assertNotIn("10.0.0.200", Path("/proc/net/arp").read_text())
        ip("link set e1p down")
        wait_equal(lambda: self.route("10.0.0.9", "10.0.0.2").get("reason"), "no-carrier")


class Roce(Routes, LabTest):
    kind = "rxe"


class Iwarp(Routes, LabTest):
    kind = "siw"
