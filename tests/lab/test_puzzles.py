"""Set-ups in which programs that guess have picked the wrong entry."""

from pathlib import Path

from support.harness import ctl, ctl_json, wait_equal, wait_for
from support.network import LabTest, ip, rdma, veth
from support.reference import check_daemon


class Puzzles(LabTest):
    def setUp(self):
        super().setUp()
        self.daemon = self.start_daemon()

    def fields(self, target, *names, **filters):
        return [tuple(each[name] for name in names) for each in self.daemon.answers(target, **filters)]

    def test_one_address_on_a_bond_and_on_its_tunnel(self):
        ip(veth("m0") + """link add bond1 type bond ; link set m0 down ; link set m0 master bond1
           link set bond1 up ; link add vx type vxlan id 1 dev bond1 dstport 4789 ; link set vx up""")
        rdma("link add r0 type rxe netdev bond1")
        ip("addr add 10.1.0.5/32 dev vx")
        (first,), = wait_for(lambda: self.fields("10.1.0.5", "gid_index"), "entry")
        ip("addr add 10.1.0.5/24 dev bond1")
        wait_equal(lambda: self.fields("10.1.0.5", "netdev", "gid_index", "ambiguous"),
                   [("bond1", first + 1, True), ("vx", first, True)])
        self.assertEqual(ctl("lookup", "10.1.0.5", "--netdev", "bond1", "-o", "gid_index").stdout,
                         f"{first + 1}\n")

    def test_a_fabric_with_ipv6_alone(self):
        ip(veth("e0", "fd00:1::5/64"))
        rdma("link add r0 type rxe netdev e0")
        for target in ("e0", "r0", "r0:1"):
            wait_equal(lambda: self.daemon.best(target, "gid", "gid_index"), ("fd00:1::5", 1))

    def test_a_bridge_with_the_mac_of_a_plain_nic(self):
        ip(veth("e0") + veth("e1") + veth("plain") + """link set plain address 02:00:00:00:00:01
           link add br0 type bridge ; link set e0 master br0 ; link set e1 master br0
           link set plain master br0 ; link set br0 up ; addr add 10.0.0.1/24 dev br0""")
        rdma("link add r0 type rxe netdev e0 ; link add r1 type rxe netdev e1")
        wait_equal(lambda: self.fields("10.0.0.1", "device", "state", "mac"),
                   [(name, "active", "02:00:00:00:00:01") for name in ("r0", "r1")])
        ip("link set e0 nomaster")
        wait_equal(lambda: self.fields("10.0.0.1", "device"), [("r1",)])
        self.assertEqual(self.daemon.best("e0", "device"), ("r0",))

    def test_an_alias_goes_down_with_its_netdev(self):
        ip(veth("eth0", "10.0.0.1/24", "10.0.0.2/24 label eth0:1"))
        rdma("link add r0 type rxe netdev eth0")
        self.daemon.wait_active("eth0:1")
        ip("link set eth0 down")
        wait_equal(lambda: self.fields("eth0", "address", "state"),
                   [("10.0.0.1", "down"), ("10.0.0.2", "down")])
        self.assertEqual(ctl("lookup", "eth0:1", "--all", "-o", "address,state", status=1).stdout,
                         "10.0.0.2 down\n")

    def test_a_tentative_address_has_a_gid_and_no_answer(self):
        ip(veth("e0"))
        rdma("link add r0 type rxe netdev e0")
        Path("/proc/sys/net/ipv6/conf/e0/accept_dad").write_text("1")
        Path("/proc/sys/net/ipv6/conf/e0/dad_transmits").write_text("1000")
        ip("addr add fd00::1/64 dev e0")
        wait_equal(lambda: self.daemon.call("Lookup", target="fd00::1").get("reason"), "tentative")
        check_daemon(self.daemon)

    def test_a_full_table(self):
        ip(veth("e0"))
        rdma("link add r0 type rxe netdev e0")
        self.daemon.kill()
        ip("\n".join(f"addr add 10.{i // 250}.{i % 250}.1/32 dev e0" for i in range(1030)))
        wait_equal(lambda: ctl_json("lookup", "10.4.29.1", status=None).get("reason"), "gid-table-full")
        self.assertEqual(ctl("lookup", "10.4.22.1", "-o", "gid_index").stdout, "1023\n")
