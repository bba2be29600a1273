"""The cluster that the other tests rely on: its faults break real programs, and are undone."""

import contextlib
import json
import select
import socket

from support.fabric import NOBODY, FabricTest, Shape, together
from support.harness import CTL
from support.traffic import HUNG, rping, write_bw

IP_RECVERR = 11
IPV6_RECVERR = 25
FLOWS = 32


def answers(source, peer, hops):
    """Sends flows to RoCE's port that live for so many hops. Returns who answered, once for each flow."""
    family, level, errors, limit, address = {
        4: (socket.AF_INET, socket.IPPROTO_IP, IP_RECVERR, socket.IP_TTL, slice(20, 24)),
        6: (socket.AF_INET6, socket.IPPROTO_IPV6, IPV6_RECVERR, socket.IPV6_UNICAST_HOPS, slice(24, 40)),
    }[source.interface.version]
    with source.host.network(), contextlib.ExitStack() as stack:
        waiting = [stack.enter_context(socket.socket(family, socket.SOCK_DGRAM)) for _ in range(FLOWS)]
        for flow in waiting:
            flow.setsockopt(level, errors, 1)
            flow.setsockopt(level, limit, hops)
            flow.sendto(bytes(16), (peer.address, 4791))
        routers = []
        while waiting and (ready := select.select(waiting, [], [], 1)[0]):
            for flow in ready:
                routers.append(socket.inet_ntop(family, flow.recvmsg(0, 256, socket.MSG_ERRQUEUE)[1][0][2][address]))
                waiting.remove(flow)
        return routers


class FaultTest(FabricTest):
    """The path under test joins the first rails of the first two hosts."""

    def setUp(self):
        super().setUp()
        self.path = self.source, self.peer = self.hosts[0].rails[0], self.hosts[1].rails[0]

    def assert_breaks(self, fault, program, **options):
        with fault:
            self.assertFalse(program(*self.path, deadline=HUNG, **options))
        self.assertTrue(program(*self.path, **options))

    def assert_doctor_finds_nothing(self):
        for host in self.hosts:
            self.assertEqual(json.loads(host.run(CTL, "doctor", "--json").stdout)["findings"], [])

    def routers_at(self, hops):
        return {next(router for router in self.fabric.routers if address in router.addresses)
                for address in answers(*self.path, hops)}


class Routed(FaultTest):
    def test_each_host_is_a_healthy_node(self):
        self.assert_doctor_finds_nothing()
        host = self.hosts[2]
        self.assertEqual(host.run("sh", "-c", "hostname; id -u; ls /sys/class/net").stdout.split(),
                         ["node3", str(NOBODY), "eth0", "eth1", "lo"])
        self.assertEqual(host.run("id", "-u", root=True).stdout, "0\n")

    def test_flows_cross_every_spine(self):
        self.assertEqual([self.routers_at(hops) for hops in (1, 2, 3)],
                         [{self.source.host.switch}, set(self.fabric.spines), {self.peer.host.switch}])

    def test_a_dead_port(self):
        self.assert_breaks(self.peer.dead(), write_bw)
        self.assert_breaks(self.source.dead(), rping)
        self.assert_doctor_finds_nothing()

    def test_a_wrong_mtu(self):
        self.assert_breaks(self.peer.with_mtu(1500), rping)
        self.assert_breaks(self.peer.with_switch_mtu(1500), write_bw)

    def test_a_firewall(self):
        self.assert_breaks(self.peer.dropping_roce(), rping)
        self.assert_breaks(self.peer.dropping_roce_at_switch(), rping)

    def test_a_device_that_a_firewall_has_broken_is_made_anew(self):
        with self.source.host.firewall("udp dport 4791 drop", "output"):
            self.assertFalse(rping(*self.path, deadline=HUNG))
            self.assertIn("gsi-failed", self.source.host.run(CTL, "doctor", status=1).stdout)
        self.assertTrue(rping(*self.path))

    def test_a_spine_that_drops_roce(self):
        self.assert_breaks(self.fabric.spines[0].dropping_roce(), write_bw)

    def test_a_spine_that_drops_in_one_direction(self):
        with together(spine.dropping_roce(towards=self.peer.host.switch) for spine in self.fabric.spines):
            self.assertEqual((len(answers(self.source, self.peer, 3)), len(answers(self.peer, self.source, 3))),
                             (0, FLOWS))
            self.assertFalse(write_bw(*self.path, deadline=HUNG))
        self.assertTrue(write_bw(*self.path))

    def test_a_dead_spine(self):
        dead, alive = self.fabric.spines
        with dead.dead():
            self.assertEqual(self.routers_at(2), {alive})
            self.assertFalse(write_bw(*self.path, deadline=HUNG))
        self.assertTrue(write_bw(*self.path))

    def test_a_dropped_class(self):
        for router in (self.fabric.leaves[0], self.fabric.spines[1]):
            with router.dropping_dscp(26):
                self.assertTrue(write_bw(*self.path))
                self.assertFalse(write_bw(*self.path, tclass=106, deadline=HUNG))
        self.assertTrue(write_bw(*self.path, tclass=106))

    def test_routers_that_withhold_icmp_still_forward(self):
        for fault, expected in ((self.fabric.silent_routers, [0]), (self.fabric.rate_limited_routers, range(1, FLOWS))):
            with fault():
                self.assertIn(len(answers(*self.path, 1)), expected)
                self.assertTrue(rping(*self.path))
            self.assertEqual(len(answers(*self.path, 1)), FLOWS)


class RoutedIpv6(FaultTest):
    shape = Shape(hosts=2, ipv6=True)

    def test_ipv6_crosses_every_spine(self):
        self.assert_doctor_finds_nothing()
        self.assertEqual(self.routers_at(2), set(self.fabric.spines))
        self.assert_breaks(self.fabric.spines[1].dead(), write_bw)

    def test_ipv6_returns_to_a_dead_port(self):
        self.assert_breaks(self.peer.dead(), rping)


class Flat(FaultTest):
    shape = Shape(hosts=2, flat=True)

    def test_a_firewall_on_a_port_of_the_switch(self):
        self.assert_doctor_finds_nothing()
        self.assert_breaks(self.peer.dropping_roce_at_switch(), rping)
