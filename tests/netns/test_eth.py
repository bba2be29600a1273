"""<rdmamap/eth.h> on a plain veth, against the kernel's own UDP, ARP, ND, IGMP and MLD."""

import errno
import os
import socket
import time
from pathlib import Path

from support.ethernet import (FAR_MAC, FRAME_OPTIONAL, NEAR_MAC, NO_HIDDEN_TAGS, PORT, RAW_FRAME,
                              UD_MESSAGE, EthernetTest, addresses, capture)
from support.harness import BUILD, DEADLINE, HOSTS, run, wait_for
from support.network import ip, veth

NO_CAPABILITIES = ("setpriv", "--bounding-set=-all", "--inh-caps=-all")


class Frames(EthernetTest):
    def test_unicast_arrives(self) -> None:
        for destination, limit in (("10.0.1.2", 1472), ("fd00:1::2", 1452)):
            self.assert_has(self.assert_delivers(destination), source_mac=NEAR_MAC, cast=1,
                            destination_mac=FAR_MAC, tags=[], max_frame_payload=limit,
                            max_ud_payload=-1, netdev="e0", device="")

    def test_multicast_arrives(self) -> None:
        self.assert_has(self.assert_delivers("239.129.2.3", source="10.0.1.1"), cast=2,
                        destination_mac="01:00:5e:01:02:03")
        self.assert_has(self.assert_delivers("ff05::1:3", source="fd00:1::1"), cast=2,
                        destination_mac="33:33:00:01:00:03")

    def test_broadcast_arrives(self) -> None:
        for destination in ("10.0.1.255", "255.255.255.255"):
            self.assert_has(self.assert_delivers(destination, source="10.0.1.1"), cast=3,
                            destination_mac="ff:ff:ff:ff:ff:ff")

    def test_ipv4_without_a_udp_checksum_arrives(self) -> None:
        udp, path = self.receiver("10.0.1.2"), self.path("10.0.1.2")
        frame = self.build(b"bare", flags=1)
        self.assertEqual(frame[40:42], bytes(2))
        self.send(path, frame)
        self.assertEqual(udp.recv(100), b"bare")

    def test_the_kernel_reads_our_hop_limit_and_traffic_class(self) -> None:
        ip_recvttl = 12
        for destination, level, options in (
                ("10.0.1.2", socket.IPPROTO_IP, (ip_recvttl, socket.IP_RECVTOS)),
                ("fd00:1::2", socket.IPPROTO_IPV6,
                 (socket.IPV6_RECVHOPLIMIT, socket.IPV6_RECVTCLASS))):
            udp = self.receiver(destination)
            for option in options:
                udp.setsockopt(level, option, 1)
            self.send(self.path(destination), self.build(b"x", hop_limit=9, traffic_class=0xb8))
            self.assertEqual([max(data) for _, _, data in udp.recvmsg(9, 256)[1]], [9, 0xb8])

    def test_the_parser_reads_the_kernels_frames(self) -> None:
        tap, deadline = self.tap(), time.monotonic() + DEADLINE
        for family, destination in ((socket.AF_INET, "10.0.1.2"), (socket.AF_INET6, "fd00:1::2")):
            with socket.socket(family, socket.SOCK_DGRAM) as udp:
                # Sent in two parts, the checksum is made in software and not left to the veth.
                udp.sendto(b"from the ", socket.MSG_MORE, (destination, PORT))
                udp.sendto(b"kernel", (destination, PORT))
            while (reply := self.attempt("parse", frame=capture(tap, deadline).hex()))["err"]:
                self.assertEqual(reply["err"], -errno.EPROTONOSUPPORT, reply)
            self.assert_has(reply, payload=b"from the kernel".hex(), port=PORT, verified=True)

    def test_the_example_sends(self) -> None:
        example = BUILD / "examples/send_frame"
        for destination, *source in (("10.0.1.2",), ("fd00:1::2",), ("239.1.2.3", "10.0.1.1")):
            udp = self.receiver(destination)
            run(example, destination, PORT, "hello", *source)
            self.assertEqual(udp.recv(100), b"hello")
        self.assertIn("1473 bytes is over the 1472",
                      run(example, "10.0.1.2", PORT, "x" * 1473, status=1).stderr)


class Paths(EthernetTest):
    def test_a_gateway_is_the_next_hop(self) -> None:
        ip("route add 10.9.0.0/16 via 10.0.1.2 mtu 1300 ; route add fd09::/16 via fd00:1::2\n"
           "route add 10.8.0.0/16 via inet6 fd00:1::2 dev e0")
        for destination, limit in (("10.8.0.1", 1472), ("10.9.0.1", 1272), ("fd09::1", 1452)):
            self.assert_has(self.path(destination), destination_mac=FAR_MAC,
                            max_frame_payload=limit)

    def test_the_route_chooses_the_source_of_a_group(self) -> None:
        self.assert_refused(errno.ENETUNREACH, "no-route", "no route to 239.1.2.3",
                            destination="239.1.2.3")
        ip(veth("e1", "10.0.2.1/24") + "route add 224.0.0.0/4 dev e1")
        self.assert_has(self.path("239.1.2.3"), source="10.0.2.1", netdev="e1")
        self.assert_has(self.path("239.1.2.3", source="10.0.1.1"), netdev="e0")
        self.assert_has(self.path("ff02::5%e0"), source="fe80::ff:fe00:1", netdev="e0")

    def test_link_local_addresses_need_a_scope(self) -> None:
        self.assert_has(self.path("fe80::ff:fe00:2%e0"), destination_mac=FAR_MAC)
        for destination in ("fe80::ff:fe00:2", "ff02::5"):
            self.assert_refused(errno.ENOTUNIQ, "ambiguous", "scope", destination=destination)

    def test_nothing_is_sent_without_a_wait(self) -> None:
        self.assert_refused(errno.EHOSTUNREACH, "no-neighbour", "resolve_ms",
                            destination="10.0.1.2")
        self.assertEqual(ip("neigh show 10.0.1.2 nud all"), "")
        ip("neigh add 10.0.1.2 lladdr 02:00:00:00:00:77 dev e0")
        self.assert_has(self.path("10.0.1.2", resolve_ms=0), destination_mac="02:00:00:00:00:77")

    def test_the_wait_for_a_silent_peer_is_bounded(self) -> None:
        start = time.monotonic()
        self.assert_refused(errno.EHOSTUNREACH, "no-neighbour", "did not answer on e0 within 300",
                            destination="10.0.1.9", resolve_ms=300)
        # The kernel's own attempts take 3 s.
        self.assertTrue(0.3 <= time.monotonic() - start < 2.9)

    def test_a_larger_payload_is_refused_with_both_sizes(self) -> None:
        ip("link set e0 mtu 9000")
        Path("/proc/sys/net/ipv6/conf/e0/mtu").write_text("4000")
        self.assert_has(self.path(None, source="fd00:1::1"), max_frame_payload=3952, cast=0)
        self.path("239.1.2.3", source="10.0.1.1")
        self.call("check", carrier=RAW_FRAME, length=8972)
        self.assert_refused(errno.EMSGSIZE, "too-large", "8973 bytes is over the 8972", "check",
                            carrier=RAW_FRAME, length=8973)
        self.assert_refused(errno.EMEDIUMTYPE, "no-ud", "no UD messages", "check",
                            carrier=UD_MESSAGE, length=1)

    def test_macvlan_and_bridge(self) -> None:
        ip("link add m0 link e0 address 02:00:00:00:00:33 type macvlan\n" + addresses("m0", 2, 1))
        ip(addresses("e0", 2, 2), netns="far")
        self.assert_has(self.assert_delivers("10.0.2.2"), source_mac="02:00:00:00:00:33")
        ip("link del m0 ; link add b0 type bridge ; link set e0 master b0\n"
           + addresses("b0", 2, 1))
        wait_for(lambda: "state UP" in ip("link show b0"), "carrier")
        self.assert_has(self.assert_delivers("10.0.2.2"), netdev="b0", tags=[])

    def test_a_parent_in_another_namespace_hides_its_tags(self) -> None:
        ip(f"link add m0 link e0 netns {os.getpid()} type macvlan", netns="far")
        ip(addresses("m0", 2, 1))
        self.assert_refused(errno.EMEDIUMTYPE, "hidden-parent", "another namespace",
                            source="10.0.2.1")
        self.assert_has(self.path(None, source="10.0.2.1", flags=NO_HIDDEN_TAGS), tags=[],
                        frame_ifindex=socket.if_nametoindex("m0"))

    def test_paths_without_a_frame_say_why(self) -> None:
        self.assert_refused(errno.EMEDIUMTYPE, "loopback", "no Ethernet frame", source="127.0.0.1")
        self.assert_refused(errno.EMEDIUMTYPE, "local", "this host", destination="10.0.1.1")
        ip("link set e0 down", netns="far")
        self.assert_refused(errno.ENETDOWN, "down", "no carrier", source="10.0.1.1")
        self.assert_has(self.path("239.1.2.3", source="10.0.1.1", flags=FRAME_OPTIONAL),
                        max_frame_payload=-1, reason="down", netdev="e0")
        self.assert_refused(errno.EMEDIUMTYPE, "no-frame", "no Ethernet frame", "build",
                            payload="", port=PORT)

    def test_an_address_on_two_netdevs_needs_an_ifindex(self) -> None:
        ip(veth("e1", "10.0.1.1/32"))
        self.assert_refused(errno.ENOTUNIQ, "ambiguous", "more than one", source="10.0.1.1")
        self.assert_has(self.path(None, source="10.0.1.1", ifindex=socket.if_nametoindex("e1")),
                        netdev="e1")

    def test_bad_requests(self) -> None:
        self.assert_refused(errno.EINVAL, "invalid", "a source, a destination or both")
        self.assert_refused(errno.EINVAL, "invalid", "0.0.0.0", source="0.0.0.0")
        self.assert_refused(errno.EINVAL, "invalid", "flags 0x40", source="10.0.1.1", flags=64)
        self.assert_refused(errno.EINVAL, "invalid", "one address family", source="10.0.1.1",
                            destination="ff05::1")
        self.assert_refused(errno.EADDRNOTAVAIL, "not-local", "10.0.1.2", source="10.0.1.2")
        self.assert_refused(errno.ESTALE, "no-map", str(self.tmp), source="10.0.1.1",
                            runtime_dir=str(self.tmp))

    def test_a_daemons_map_serves_too(self) -> None:
        directory = str(self.start_daemon().directory)
        self.assert_has(self.path("10.0.1.2", runtime_dir=directory), destination_mac=FAR_MAC)

    def test_a_replayed_map_is_not_mixed_with_this_kernel(self) -> None:
        directory = str(self.start_daemon("--replay", HOSTS / "mlx4.json").directory)
        self.assert_refused(errno.EOPNOTSUPP, "replay", "recorded host", source="10.3.0.1",
                            runtime_dir=directory)

    def test_resolving_and_joining_need_no_privilege(self) -> None:
        self.tool = self.spawn(*NO_CAPABILITIES, BUILD / "tests/tools/eth")
        self.assert_has(self.path("10.0.1.2"), destination_mac=FAR_MAC)
        self.assert_joins_and_leaves("10.0.1.1", "239.1.2.3", None)


class Memberships(EthernetTest):
    def test_any_source(self) -> None:
        self.assert_joins_and_leaves("10.0.1.1", "239.1.2.3", None)
        self.assert_joins_and_leaves("fd00:1::1", "ff05::1:3", None)

    def test_source_specific(self) -> None:
        self.assert_joins_and_leaves("10.0.1.1", "232.1.2.3", "10.0.1.2")
        self.assert_joins_and_leaves("fd00:1::1", "ff35::8000:1", "fd00:1::2")

    def test_a_group_is_kept_until_its_last_membership_ends(self) -> None:
        self.path(None, source="10.0.1.1")
        for slot in (0, 1):
            self.call("join", group="239.1.2.3", slot=slot)
        for slot in (0, 1):
            self.assertIn("239.1.2.3", ip("maddr show dev e0"))
            self.call("leave", slot=slot)
        self.assertNotIn("239.1.2.3", ip("maddr show dev e0"))

    def test_bad_joins(self) -> None:
        self.assert_refused(errno.EINVAL, "invalid", "no netdev", "join", group="239.1.2.3")
        self.path(None, source="10.0.1.1")
        self.assert_refused(errno.EINVAL, "invalid", "not a group", "join", group="10.0.1.2")
        self.assert_refused(errno.EINVAL, "invalid", "of its family", "join", group="232.1.2.3",
                            sender="fd00:1::2")
        ip("link del e0")
        self.assert_refused(errno.ENODEV, "stale", "is gone", "join", group="239.1.2.3")
