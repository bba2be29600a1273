"""For the tests of <rdmamap/eth.h>: its driver, and a far end in the namespace "far"."""

import contextlib
import ctypes
import errno
import ipaddress
import json
import os
import select
import socket
import struct
import time
from typing import Any, Iterator, NamedTuple, Optional

from support.harness import BUILD, DEADLINE
from support.network import NetworkTest, ip

PORT = 5000
DOT1Q, DOT1AD = 0x8100, 0x88a8
FRAME_OPTIONAL, NO_HIDDEN_TAGS = 1, 2
RAW_FRAME, UD_MESSAGE = 1, 2
NEAR_MAC, FAR_MAC = "02:00:00:00:00:01", "02:00:00:00:00:02"
# Record types of IGMPv3 and MLDv2.
TO_INCLUDE, TO_EXCLUDE, ALLOW, BLOCK = 3, 4, 5, 6
CLONE_NEWNET, ETH_P_ALL, SOL_PACKET, PACKET_AUXDATA, TP_STATUS_VLAN_VALID = 1 << 30, 3, 263, 8, 16


@contextlib.contextmanager
def far_namespace() -> Iterator[None]:
    """Sockets that are made in here stay in that namespace."""
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/self/ns/net") as home, open("/run/netns/far") as far:
        assert libc.setns(far.fileno(), CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
        try:
            yield
        finally:
            assert libc.setns(home.fileno(), CLONE_NEWNET) == 0


def family_of(address: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def addresses(netdev: str, subnet: int, host: int) -> str:
    """ip commands that bring a netdev up with 10.0.SUBNET.HOST and fd00:SUBNET::HOST."""
    return (f"link set {netdev} up\naddr add 10.0.{subnet}.{host}/24 brd + dev {netdev}\n"
            f"addr add fd00:{subnet}::{host}/64 dev {netdev} nodad\n")


class Record(NamedTuple):
    """One group record of an IGMPv3 or MLDv2 report."""

    vlans: tuple[int, ...]
    kind: int
    group: str
    senders: tuple[str, ...]


def untag(frame: bytes) -> tuple[tuple[int, ...], int, bytes]:
    """A frame's VLAN ids, EtherType and packet."""
    vlans, at = [], 12
    while (kind := int.from_bytes(frame[at:at + 2], "big")) in (DOT1Q, DOT1AD):
        vlans.append(int.from_bytes(frame[at + 2:at + 4], "big") & 0xfff)
        at += 4
    return tuple(vlans), kind, frame[at + 2:]


def records_of(frame: bytes) -> Iterator[Record]:
    vlans, kind, packet = untag(frame)
    if kind == 0x0800 and packet[9] == socket.IPPROTO_IGMP:
        report, size = packet[4 * (packet[0] & 15):], 4
    elif kind == 0x86dd and packet[6] == 0 and packet[40] == socket.IPPROTO_ICMPV6:
        report, size = packet[48:], 16
    else:
        return
    at = 8
    for _ in range(int.from_bytes(report[6:8], "big") if report[0] in (0x22, 143) else 0):
        record_kind, _, count = struct.unpack_from("!BBH", report, at)
        group, *senders = (str(ipaddress.ip_address(report[start:start + size]))
                           for start in range(at + 4, at + 4 + size * (count + 1), size))
        yield Record(vlans, record_kind, group, tuple(senders))
        at += 4 + size * (count + 1)


def capture(tap: socket.socket, deadline: float) -> bytes:
    """The next frame, with the tag that the kernel took off put back."""
    assert select.select([tap], [], [], max(deadline - time.monotonic(), 0))[0], "no such frame"
    frame, extras, _, _ = tap.recvmsg(65536, 256)
    status, _, _, _, _, control, protocol = struct.unpack("IIIHHHH", extras[0][2])
    tag = struct.pack("!HH", protocol, control) if status & TP_STATUS_VLAN_VALID else b""
    return frame[:12] + tag + frame[12:]


class EthernetTest(NetworkTest):
    """e0 here, with 10.0.1.1 and fd00:1::1, is wired to e0 in "far", with .2 and ::2."""

    def setUp(self) -> None:
        super().setUp()
        ip(f"netns add far\nlink add e0 address {NEAR_MAC} type veth "
           f"peer name e0 address {FAR_MAC} netns far\n" + addresses("e0", 1, 1))
        with far_namespace():
            for netdev in ("default", "e0"):
                with open(f"/proc/sys/net/ipv6/conf/{netdev}/accept_dad", "w") as setting:
                    setting.write("0")
        ip(addresses("e0", 1, 2), netns="far")
        self.tool = self.spawn(BUILD / "tests/tools/eth")

    def attempt(self, call: str, **arguments: Any) -> dict[str, Any]:
        return json.loads(self.tool.ask(json.dumps({"call": call, **arguments})))

    def call(self, call: str, **arguments: Any) -> dict[str, Any]:
        reply = self.attempt(call, **arguments)
        self.assertEqual(reply["err"], 0, reply)
        return reply

    def path(self, destination: Optional[str], **arguments: Any) -> dict[str, Any]:
        return self.call("path", destination=destination,
                         **{"resolve_ms": int(DEADLINE * 1000), **arguments})

    def assert_has(self, reply: dict[str, Any], **expected: Any) -> None:
        self.assertEqual({name: reply[name] for name in expected}, expected)

    def assert_refused(self, code: int, reason: str, words: str, call: str = "path",
                       **arguments: Any) -> None:
        reply = self.attempt(call, **arguments)
        self.assertEqual((errno.errorcode.get(-reply["err"]), reply["reason"]),
                         (errno.errorcode[code], reason), reply)
        self.assertIn(words, reply["message"])

    def build(self, payload: bytes, **arguments: Any) -> bytes:
        return bytes.fromhex(self.call("build", payload=payload.hex(), port=PORT,
                                       **arguments)["frame"])

    def send(self, path: dict[str, Any], *frames: bytes) -> None:
        # A veth queues by CPU, so frames stay in order only when one CPU sends them.
        cpus = os.sched_getaffinity(0)
        os.sched_setaffinity(0, {min(cpus)})
        try:
            for frame in frames:
                self.packet_socket().sendto(frame,
                                            (socket.if_indextoname(path["frame_ifindex"]), 0))
        finally:
            os.sched_setaffinity(0, cpus)

    def packet_socket(self) -> socket.socket:
        if not hasattr(self, "sender"):
            self.sender = self.enterContext(socket.socket(socket.AF_PACKET, socket.SOCK_RAW))
        return self.sender

    def receiver(self, address: str, netdev: str = "e0") -> socket.socket:
        """An ordinary UDP socket at the far end. It joins the address if that is a group."""
        family = family_of(address)
        with far_namespace():
            udp = self.enterContext(socket.socket(family, socket.SOCK_DGRAM))
            index = struct.pack("i", socket.if_nametoindex(netdev))
        udp.settimeout(DEADLINE)
        udp.bind((address, PORT))
        if ipaddress.ip_address(address).is_multicast:
            group = socket.inet_pton(family, address)
            if family == socket.AF_INET:
                udp.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP,
                               group + bytes(4) + index)
            else:
                udp.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_JOIN_GROUP, group + index)
        return udp

    def tap(self) -> socket.socket:
        """Sees every frame on the wire, from the far end."""
        with far_namespace():
            tap = self.enterContext(socket.socket(socket.AF_PACKET, socket.SOCK_RAW))
            tap.setsockopt(SOL_PACKET, PACKET_AUXDATA, 1)
            tap.bind(("e0", ETH_P_ALL))
        return tap

    def assert_delivers(self, destination: str, far_netdev: str = "e0",
                        **arguments: Any) -> dict[str, Any]:
        """Sends every kind of payload, and damaged frames, to a UDP socket. Returns the path."""
        udp = self.receiver(destination, far_netdev)
        path = self.path(destination, **arguments)
        # A payload that holds the checksum of the same frame with zeros makes the sum zero.
        zero_sum = self.build(bytes(2))[-4:-2]
        self.assertEqual(self.build(zero_sum)[-4:-2], b"\xff\xff")
        for payload in (b"", b"o", b"odd", b"even", zero_sum, b"\xff" * path["max_frame_payload"]):
            self.send(path, self.build(payload))
            data, sender = udp.recvfrom(65536)
            self.assertEqual((data, sender[:2]), (payload, (path["source"], PORT)))
        good = self.build(b"damage")
        # The payload, the UDP checksum, the UDP length, and the IPv4 checksum or IPv6 source.
        places = (-1, -7, -9, -23 if family_of(destination) == socket.AF_INET else -31)
        damaged = [good[:at] + bytes([good[at] ^ 16]) + good[at:][1:] for at in places]
        self.send(path, *damaged, good[:-1], self.build(b"intact"))
        self.assertEqual(udp.recv(65536), b"intact")
        udp.close()
        return path

    def assert_reports(self, tap: socket.socket, expected: Record) -> None:
        """Waits for this record. One for the same group on other VLANs is a failure."""
        deadline = time.monotonic() + DEADLINE
        while True:
            for record in records_of(capture(tap, deadline)):
                if record.group == expected.group:
                    self.assertEqual(record.vlans, expected.vlans)
                if record == expected:
                    return

    def assert_joins_and_leaves(self, source: str, group: str, sender: Optional[str],
                                vlans: tuple[int, ...] = ()) -> None:
        tap = self.tap()
        senders = (sender,) if sender else ()
        self.path(None, source=source)
        self.call("join", group=group, sender=sender)
        self.assert_reports(tap, Record(vlans, ALLOW if sender else TO_EXCLUDE, group, senders))
        self.assertIn(group, ip("maddr show").split())
        self.call("leave")
        self.assert_reports(tap, Record(vlans, BLOCK if sender else TO_INCLUDE, group, senders))
        self.assertNotIn(group, ip("maddr show").split())
