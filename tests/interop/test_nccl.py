"""NCCL's own InfiniBand transport between two nodes: it fails alone, and works under exec."""

import os

from cluster import (NCCL_RANK, PATIENCE, RAIL_ADDRESSES, ClusterTest, busy_devices, forget_senders, gids, on_node,
                     senders, under_exec)
from support.harness import run, wait_equal
from support.network import ip


class NcclTest(ClusterTest):
    def setUp(self):
        super().setUp()
        # By default NCCL tries for minutes to reach a peer that does not answer.
        os.environ.update(NCCL_IB_MQP_RETRY_CNT="0", NCCL_SOCKET_IFNAME="lo", NCCL_DEBUG="WARN",
                          NCCL_DEBUG_FILE=str(self.tmp / "%h.log"))

    def warnings(self):
        return "".join(log.read_text() for log in self.tmp.glob("*.log"))

    def start(self, wrapper):
        """A sender on a, a receiver on b, and the devices that each has chosen."""
        ranks = [self.spawn(*on_node(node, *wrapper, *NCCL_RANK, role))
                 for node, role in (("a", "send"), ("b", "receive"))]
        return *ranks, [rank.line(PATIENCE).split() for rank in ranks]

    def failure_alone(self, node="b"):
        """What that node says when it fails on NCCL's first device, and NCCL's warnings."""
        sender, receiver, _ = self.start(())
        sender.popen.stdin.write(receiver.line(PATIENCE).encode() + b"\n")
        said = {"a": sender, "b": receiver}[node].line(PATIENCE)
        sender.kill()
        receiver.kill()
        return said, self.warnings()

    def assert_fails_alone(self, device, gid_index):
        """NCCL takes that device and index first, and finds no peer there."""
        said, warnings = self.failure_alone()
        self.assertRegex(said, "^accept failed")
        self.assertRegex(warnings, rf"ibv_modify_qp failed .* on dev {device}:1, .*local GID index {gid_index},")
        self.assertEqual(busy_devices(), set())

    def assert_works(self, question, ports, addresses):
        """Under exec, a message crosses each of these ports, from these addresses and no others."""
        sender, receiver, chosen = self.start(under_exec(*question))
        self.assertEqual(chosen, [[f"{node}{port}" for port in ports] for node in "ab"])
        for _ in ports:
            sender.popen.stdin.write(receiver.line(PATIENCE).encode() + b"\n")
            for rank in (receiver, sender):
                self.assertEqual(rank.line(PATIENCE), "done", self.warnings())
        self.assertEqual(busy_devices(), {*chosen[0], *chosen[1]})
        self.assertEqual(senders(), addresses)


class WithATarget(NcclTest):
    def test_a_storage_port_comes_first(self):
        """The rail's name, a1, is also a prefix of a third port's name, a10."""
        self.add_port(0, joined=False)
        self.add_port(1)
        self.add_port(10, joined=False)
        for port, address in ((0, "10.1.0.{}/24"), (1, "10.8.1.{}/24"), (10, "10.2.0.{}/24")):
            self.add_address(port, address)
        self.assert_fails_alone("b0", 1)
        self.assert_works(["nccl", "10.8.0.0/16"], [1], {"10.8.1.1", "10.8.1.2"})

    def test_another_vlan_comes_first_on_some_ports(self):
        self.add_uneven_rails()
        self.assert_fails_alone("b1", 1)
        self.assert_works(["nccl", "10.8.0.0/16"], [1, 2], RAIL_ADDRESSES)

    def test_an_inherited_index_is_overridden(self):
        self.add_port(1)
        self.add_address(1, "10.8.1.{}/24")
        self.add_vlan(1, "ab")
        os.environ["NCCL_IB_GID_INDEX"] = "2"
        self.assert_fails_alone("b1", 2)
        self.assert_works(["nccl", "10.8.0.0/16"], [1], {"10.8.1.1", "10.8.1.2"})

    def test_an_inherited_partition_is_overridden(self):
        self.add_port(1)
        self.add_address(1, "10.8.1.{}/24")
        os.environ["NCCL_IB_PKEY_VALUE"] = "0x8002"
        said, warnings = self.failure_alone("a")
        self.assertRegex(said, "^connect failed")
        self.assertIn("NCCL_IB_PKEY_VALUE=0x8002 not found", warnings)
        self.assert_works(["nccl", "10.8.0.0/16"], [1], {"10.8.1.1", "10.8.1.2"})

    def test_a_pinned_index(self):
        self.add_port(1)
        self.add_vlan(1, "ab")
        self.add_address(1, "10.8.1.{}/24")
        self.assert_fails_alone("b1", 1)
        self.assert_works(["nccl", "10.8.0.0/16", "--gid-by", "index"], [1], {"10.8.1.1", "10.8.1.2"})

    def test_an_ipv6_fabric_beside_an_ipv4_vlan(self):
        self.add_port(1)
        self.add_vlan(1, "ab")
        self.add_address(1, "fd00:8::{}/64")
        self.route_over_cable(1, "fd00:8::{}/64")
        self.assert_fails_alone("b1", 1)
        self.assert_works(["nccl", "fd00:8::/64"], [1], {"fd00:8::1", "fd00:8::2"})


class WithNoTarget(NcclTest):
    def test_the_front_end_port_comes_first(self):
        self.add_front_end()
        self.add_uneven_rails()
        self.assert_fails_alone("b0", 1)
        self.assert_works(["nccl"], [1, 2], RAIL_ADDRESSES)

    def test_the_address_of_a_pod_comes_first(self):
        self.add_port(1)
        ip("netns add pod ; link add podb1 link ethb1 type macvlan ; link set podb1 netns pod")
        ip("link set podb1 addrgenmode none ; link set podb1 up ; addr add 10.8.1.77/24 dev podb1", "pod")
        wait_equal(lambda: str(gids("b1")[1]), "10.8.1.77")
        self.add_address(1, "10.8.1.{}/24")
        said, warnings = self.failure_alone()
        self.assertRegex(said, "^test failed")
        self.assertRegex(warnings, r"localGid\S* ::ffff:10\.8\.1\.77")
        forget_senders()
        self.assert_works(["nccl"], [1], {"10.8.1.1", "10.8.1.2"})

    def test_an_inherited_exclusion_is_read_as_nccl_reads_it(self):
        for port in (1, 2, 10):
            self.add_port(port)
            self.add_address(port, f"10.8.{port}.{{}}/24")
        for exclusion, kept in (("^a1", "a2"), ("^=a1", "a2 a10")):
            os.environ["NCCL_IB_HCA"] = exclusion
            for wrapper in ((), under_exec("nccl")):
                chosen = run(*on_node("a", *wrapper, *NCCL_RANK, "list")).stdout
                self.assertCountEqual(chosen.split(), kept.split(), (exclusion, wrapper))
