"""rdma-mapctl doctor on a real kernel: its findings are true, and its commands fix them."""

from pathlib import Path

from support.harness import AS_NOBODY, ctl, ctl_json, run, wait_equal
from support.network import LabTest, ip, rdma, veth
from support.recorded import forget_consumer_settings
from support.reference import ask_kernel, port_of

JUMBO = "link set {0} mtu 9000 ; link set {0}p mtu 9000\n"


def findings(*options, **more):
    return ctl_json("doctor", *options, status=None, **more)["findings"]


def ids(*options, **more):
    return [finding["id"] for finding in findings(*options, **more)]


def follow_advice():
    run("sh", "-e", stdin="".join(f"{line}\n" for each in findings() for line in each["commands"]))


class Doctor(LabTest):
    def setUp(self):
        super().setUp()
        forget_consumer_settings()

    def test_a_small_mtu_and_a_port_that_is_down(self):
        ip(veth("e0", "10.0.0.1/24"))
        rdma("link add r0 type rxe netdev e0")
        wait_equal(ids, ["mtu-lowers-rdma-mtu"])
        self.assertEqual(ctl("lookup", "e0", "-o", "rdma_mtu").stdout, "1024\n")
        follow_advice()
        self.assertEqual(ctl("lookup", "e0", "-o", "mtu,rdma_mtu").stdout, "4192 4096\n")
        self.assertEqual(ctl("doctor").stdout, "No findings.\n")
        ip("link set e0 down")
        wait_equal(ids, ["port-down"])
        follow_advice()
        wait_equal(ids, [])

    def test_rails_in_one_subnet(self):
        for name in ("arp_ignore", "arp_announce"):
            self.addCleanup(Path("/proc/sys/net/ipv4/conf/all", name).write_text, "0")
        self.addCleanup(run, "ip", "-force", "-batch", "-", status=None,
                        stdin="".join(f"rule del table {100 + i}\n" for i in range(8)))
        ip("".join(veth(f"e{i}", f"10.9.0.1{i}/24") + JUMBO.format(f"e{i}") for i in range(8)))
        rdma("\n".join(f"link add r{i} type rxe netdev e{i}" for i in range(8)))
        wait_equal(ids, ["shared-subnet-routing", "shared-subnet-arp"])
        self.assertIn("dev e0 ", ip("route get 10.9.0.99 from 10.9.0.17"))
        follow_advice()
        self.assertEqual(ids(), [])
        self.assertIn("dev e7 ", ip("route get 10.9.0.99 from 10.9.0.17"))

    def test_rdma_cm_does_pick_the_dead_member(self):
        def bound():
            return ask_kernel(["bind 10.1.0.1"])[0]

        def port(device):
            return port_of(ctl_json("lookup", device, status=None)["answers"][0])

        ip(veth("m0") + veth("m1") + """link add bond0 type bond mode balance-xor miimon 50
           link set m0 down ; link set m1 down ; link set m0 master bond0 ; link set m1 master bond0
           link set bond0 mtu 9000 up ; addr add 10.1.0.1/24 dev bond0""")
        rdma("link add r0 type rxe netdev m0 ; link add r1 type rxe netdev m1")
        wait_equal(ids, ["bond-across-cards"])
        ip("link set m1p down")
        wait_equal(ids, ["port-down", "bond-across-cards"])
        ip("link set m1p up ; link set m0p down")
        wait_equal(ids, ["port-down", "dead-member-picked", "bond-across-cards"])
        self.assertEqual(bound(), port("r0"))
        follow_advice()
        wait_equal(bound, port("r1"))
        self.assertNotIn("dead-member-picked", ids())

    def test_iwarp_under_a_bridge(self):
        ip(veth("e0") + """link add br0 type bridge ; link set e0 master br0 ; link set br0 up
           addr add 10.4.0.1/24 dev br0""")
        rdma("link add s0 type siw netdev e0")
        wait_equal(ids, ["iwarp-stacked"])
        follow_advice()
        wait_equal(ids, [])
        ctl("lookup", "10.4.0.1")

    def test_a_user_without_access_is_told_so_beside_a_daemon_that_has_it(self):
        ip(veth("e0", "10.0.0.1/24") + JUMBO.format("e0"))
        rdma("link add r0 type rxe netdev e0")
        daemon = self.start_daemon()
        daemon.wait_active("10.0.0.1")
        for mode, wanted in ((0o600, ["no-verbs-access", "no-rdma-cm"]), (0o666, [])):
            for node in Path("/dev/infiniband").iterdir():
                self.addCleanup(node.chmod, node.stat().st_mode)
                node.chmod(mode)
            self.assertEqual(ids("--runtime-dir", daemon.directory, prefix=AS_NOBODY), wanted)
