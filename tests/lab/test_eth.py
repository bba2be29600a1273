"""<rdmamap/eth.h> where it takes VLANs, bonds, tunnels or an RDMA device."""

import errno
import socket
import time

from support.ethernet import (DOT1AD, DOT1Q, FRAME_OPTIONAL, PORT, UD_MESSAGE, EthernetTest,
                              addresses, capture)
from support.harness import DEADLINE, run, wait_for
from support.network import LabTest, ip, rdma, veth


def vlans(host: int) -> str:
    """VLAN 10 in subnet 2; VLAN 20 inside 802.1ad's 100 in subnet 3, and inside 10 in subnet 4."""
    return ("link add v10 link e0 type vlan id 10 egress-qos-map 4:5\n"
            "link add s100 link e0 up type vlan proto 802.1ad id 100 egress-qos-map 4:3\n"
            "link add c20 link s100 type vlan id 20 egress-qos-map 4:6\n"
            "link add q20 link v10 type vlan id 20\n"
            + addresses("v10", 2, host) + addresses("c20", 3, host) + addresses("q20", 4, host))


class Ethernet(EthernetTest, LabTest):
    def test_tagged_frames_arrive(self) -> None:
        ip(vlans(1))
        ip(vlans(2), netns="far")
        for subnet, netdev, tags in ((2, "v10", [[DOT1Q, 10, 5]]),
                                     (3, "c20", [[DOT1AD, 100, 3], [DOT1Q, 20, 6]]),
                                     (4, "q20", [[DOT1Q, 10, 5], [DOT1Q, 20, 0]])):
            for destination in (f"10.0.{subnet}.2", f"fd00:{subnet}::2"):
                with self.subTest(destination):
                    self.assert_has(self.assert_delivers(destination, priority=4), tags=tags,
                                    netdev=netdev, frame_ifindex=socket.if_nametoindex("e0"))
        self.assert_has(self.assert_delivers("239.1.2.3", "v10", source="10.0.2.1"),
                        tags=[[DOT1Q, 10, 0]], max_frame_payload=1472)
        self.assert_link_header_is_the_kernels("10.0.3.2", priority=4)

    def assert_link_header_is_the_kernels(self, destination: str, priority: int) -> None:
        self.path(destination, priority=priority)
        tap, deadline = self.tap(), time.monotonic() + DEADLINE
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
            udp.setsockopt(socket.SOL_SOCKET, socket.SO_PRIORITY, priority)
            udp.sendto(b"compare", (destination, PORT))
        while not (frame := capture(tap, deadline)).endswith(b"compare"):
            pass
        self.assertEqual(self.build(b"compare")[:22].hex(), frame[:22].hex())

    def test_reports_go_out_on_the_right_vlan(self) -> None:
        ip(vlans(1))
        self.assert_joins_and_leaves("10.0.2.1", "239.1.2.3", None, (10,))
        self.assert_joins_and_leaves("fd00:2::1", "ff05::1:3", None, (10,))
        self.assert_joins_and_leaves("10.0.3.1", "232.1.2.3", "10.0.3.2", (100, 20))
        self.assert_joins_and_leaves("fd00:3::1", "ff35::8000:1", "fd00:3::2", (100, 20))

    def test_tags_are_found_through_a_stack_and_tunnels_have_no_frame(self) -> None:
        run("modprobe", "-a", "vxlan", "ipip")
        ip(veth("e1") + """
            link add bond0 type bond mode active-backup
            link set e1 down ; link set e1 master bond0 ; link set bond0 up
            link add v7 link bond0 up type vlan id 7
            link add br0 up type bridge ; link set v7 master br0
            link add m0 link br0 up type macvlan ; addr add 10.0.5.1/24 dev m0
            link add x0 up type vxlan id 5 dev e0 dstport 4789 ; addr add 10.0.6.1/24 dev x0
            link add v8 link x0 up type vlan id 8 ; addr add 10.0.7.1/24 dev v8
            link add t0 up type ipip local 10.0.1.1 remote 10.0.1.2 ; addr add 10.0.8.1/24 dev t0
            link add br1 up type bridge vlan_filtering 1 ; addr add 10.0.9.1/24 dev br1
            link add i0 link e0 up type ipvlan mode l3 ; addr add 10.0.10.1/24 dev i0
            link add br2 up type bridge ; addr add 10.0.11.1/24 dev br2
            link add v5 link e0 master br2 type vlan id 5
            link add v6 link e0 master br2 type vlan id 6""")
        wait_for(lambda: self.attempt("path", source="10.0.5.1")["reason"] != "down", "carrier")
        self.assert_has(self.path(None, source="10.0.5.1"), netdev="m0", tags=[[DOT1Q, 7, 0]],
                        frame_ifindex=socket.if_nametoindex("bond0"))
        for source, words in (("10.0.6.1", "x0 is a tunnel (vxlan)"),
                              ("10.0.7.1", "x0 is a tunnel (vxlan)"),
                              ("10.0.8.1", "t0 is a tunnel (ipip)")):
            self.assert_refused(errno.EMEDIUMTYPE, "tunnel", words, source=source)
        self.assert_has(self.path("10.0.6.2", flags=FRAME_OPTIONAL), reason="tunnel",
                        max_frame_payload=-1)
        for source, words in (("10.0.9.1", "VLAN filtering"), ("10.0.10.1", "L3 mode"),
                              ("10.0.11.1", "members of br2 differ")):
            self.assert_refused(errno.EMEDIUMTYPE, "unknown-framing", words, source=source)

    def test_group_gid_is_the_kernels(self) -> None:
        ip("link add v10 link e0 mtu 1000 up type vlan id 10 ; addr add 10.0.2.1/24 dev v10")
        rdma("link add r0 type rxe netdev e0")
        wait_for(lambda: self.path(None, source="10.0.2.1")["max_ud_payload"] > 0, "active port")
        for source, group, limit in (("10.0.2.1", "224.129.0.255", 512),
                                     ("10.0.1.1", "239.1.2.3", 1024)):
            self.assert_has(self.path(group, source=source), device="r0", max_ud_payload=limit,
                            group_gid=self.call("kernel_gid", source=source, group=group)["gid"])
        self.assert_refused(errno.EMSGSIZE, "too-large", "1025 bytes is over the 1024", "check",
                            carrier=UD_MESSAGE, length=1025)
