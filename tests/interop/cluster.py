"""Sets up two nodes in one guest, runs real consumers on them, and records their packets.

Start these tests with make interop, which fetches the programs and tells the guest where they are.
"""

import functools
import ipaddress
import json
import os
from pathlib import Path
from typing import Any, Union

from support.harness import CTL, run, wait_for
from support.network import LabTest, batch, devices, ip, rdma
from support.recorded import forget_consumer_settings

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ["RDMAMAP_TEST_INTEROP"])
CONDA = CACHE / "conda"
NCCL_RANK = ("python3", "-S", HERE / "nccl_rank.py", CONDA / "lib/libnccl.so.2")
NODES = {"a": 1, "b": 2}
PATIENCE = 150
RAIL_ADDRESSES = {"10.8.1.1", "10.8.1.2", "10.8.2.1", "10.8.2.2"}

# UCX posts thousands of receives by default, and each is a system call on rxe.
SMALL_UCX = {"UCX_IB_RX_QUEUE_LEN": "256", "UCX_IB_RX_BUFS_GROW": "256", "UCX_IB_TX_BUFS_GROW": "256"}

WITNESS = """
table inet witness {
    set ipv4 { type ipv4_addr; flags dynamic; }
    set ipv6 { type ipv6_addr; flags dynamic; }
    chain arrivals {
        type filter hook prerouting priority 0;
        udp dport 4791 add @ipv4 { ip saddr }
        udp dport 4791 add @ipv6 { ip6 saddr }
    }
}
"""


@functools.cache
def put_debian_in_place() -> None:
    """Copies the unpacked packages into the guest's throw-away root."""
    run("cp", "--archive", "--no-clobber", CACHE / "debian/etc", CACHE / "debian/usr", "/")


def on_node(node: str, *command: Any) -> tuple[Any, ...]:
    return (HERE / "on-node", node, *command)


def under_exec(*question: Any) -> tuple[Any, ...]:
    return (CTL, "exec", *question, "--")


def gids(device: str) -> list[Union[ipaddress.IPv4Address, ipaddress.IPv6Address]]:
    """Returns the first entries of the device's GID table, read from the kernel."""
    table = [ipaddress.IPv6Address(Path(f"/sys/class/infiniband/{device}/ports/1/gids/{index}").read_text().strip())
             for index in range(8)]
    return [gid.ipv4_mapped or gid for gid in table]


def packets_received(device: str) -> int:
    return int(Path(f"/sys/class/infiniband/{device}/ports/1/hw_counters/rcvd_pkts").read_text())


def busy_devices() -> set[str]:
    """Returns the devices that have received a packet."""
    return {device for device in devices() if packets_received(device)}


def senders() -> set[str]:
    """The source address, and so the GID, of every RoCE packet that has crossed a cable."""
    listing = json.loads(run("nft", "--json", "list", "table", "inet", "witness").stdout)["nftables"]
    return {address for entry in listing for address in entry.get("set", {}).get("elem", [])}


def forget_senders() -> None:
    run("nft", "flush set inet witness ipv4; flush set inet witness ipv6")


def listens(port: int) -> bool:
    return bool(run("ss", "-Hltn", "sport", port).stdout)


class ClusterTest(LabTest):
    """Nodes a and b. Port N of each is the rxe device aN or bN, on the netdev ethaN or ethbN."""

    def setUp(self) -> None:
        super().setUp()
        forget_consumer_settings()
        os.environ.update(SMALL_UCX)
        put_debian_in_place()
        # Each node's addresses are local to the other, yet their packets must cross the cables.
        Path("/proc/sys/net/ipv4/conf/all/accept_local").write_text("1")
        Path("/proc/sys/net/ipv4/conf/all/arp_ignore").write_text("1")
        run("nft", "--file", "-", stdin=WITNESS)
        self.addCleanup(run, "nft", "delete", "table", "inet", "witness")

    def add_port(self, number: int, joined: bool = True) -> None:
        """A port on each node. Unless a cable joins the two, each leads to a switch of its own."""
        a, b = f"etha{number}", f"ethb{number}"
        cables = [(a, b)] if joined else [(a, f"switcha{number}"), (b, f"switchb{number}")]
        ip("".join(f"link add {one} type veth peer name {other} ; link set {one} up ; link set {other} up\n"
                   for one, other in cables))
        rdma(f"link add a{number} type rxe netdev {a} ; link add b{number} type rxe netdev {b}")
        wait_for(lambda: all(gids(f"{node}{number}")[0].is_link_local for node in NODES), "first GID")

    def add_address(self, port: int, pattern: str, nodes: str = "ab", kind: str = "eth") -> None:
        """Adds an address on each node, whose number replaces {} in @pattern. It gets the next GID index."""
        for node in nodes:
            address = ipaddress.ip_interface(pattern.format(NODES[node]))
            ip(f"addr add {address} dev {kind}{node}{port}")
            wait_for(lambda: address.ip in gids(f"{node}{port}"), f"GID for {address}")

    def add_vlan(self, port: int, nodes: str, pattern: str = "10.50.0.{}/24") -> None:
        """Adds a VLAN with an address. Its tag differs between the nodes, so it connects nothing."""
        for node in nodes:
            ip(f"link add vlan{node}{port} link eth{node}{port} type vlan id {50 + NODES[node]}\n"
               f"link set vlan{node}{port} addrgenmode none ; link set vlan{node}{port} up")
        self.add_address(port, pattern, nodes, "vlan")

    def route_over_cable(self, port: int, pattern: str) -> None:
        """A lookup for IPv6, or with no netdev given, would find the peer's address to be local."""
        a, b = (ipaddress.ip_interface(pattern.format(number)).ip for number in NODES.values())
        family = ("ip", f"-{a.version}", "-batch", "-")
        run(*family, stdin=batch(f"route add {b} dev etha{port} src {a} table 100\n"
                                 f"route add {a} dev ethb{port} src {b} table 100\n"
                                 "rule add pref 1 iif lo lookup 100 ; rule add pref 2 lookup local ; rule del pref 0"))
        self.addCleanup(run, *family, stdin=batch("rule add pref 0 lookup local ; rule del pref 1 ; rule del pref 2"))

    def add_front_end(self) -> None:
        """Port 0, which holds the default route and has no RDMA path to the other node."""
        self.add_port(0, joined=False)
        self.add_address(0, "10.1.0.{}/24")
        ip("route append default via 10.1.0.254 dev etha0 ; route append default via 10.1.0.254 dev ethb0")

    def add_uneven_rails(self) -> None:
        """Two rails. A VLAN takes index 1 on b1 and a2, so no index is right for a node, or for a rail."""
        for port, node in ((1, "b"), (2, "a")):
            self.add_port(port)
            self.add_vlan(port, node)
            self.add_address(port, f"10.8.{port}.{{}}/24")

    def run_pair(self, port: int, server: tuple[Any, ...], client: tuple[Any, ...]) -> tuple[list[int], str]:
        """The statuses and output of a server on b, which listens on a TCP port, and its client on a."""
        serving = self.spawn(*on_node("b", *server))
        wait_for(lambda: serving.popen.poll() is not None or listens(port), "server", PATIENCE)
        done = run(*on_node("a", *client), status=None, timeout=PATIENCE)
        statuses = [serving.wait(PATIENCE), done.returncode]
        return statuses, serving.popen.stdout.readall().decode() + serving.log() + done.stdout + done.stderr
