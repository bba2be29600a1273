"""The guest as a machine for containers: the engines, two rails, and what the kernel says of them.

Start these tests with make interop, which fetches the programs and tells the guest where they are.
"""

import functools
import ipaddress
import json
import os
from pathlib import Path
from typing import Any

from support import image
from support.harness import run
from support.network import ip, rdma, veth

CACHE = Path(os.environ["RDMAMAP_TEST_INTEROP"])
PLUGINS = Path("/usr/lib/cni")
PATIENCE = 400
RAILS = (0, 1)
PODMAN = """
[network]
network_backend = "cni"
[engine]
cgroup_manager = "cgroupfs"
events_logger = "none"
runtime = "runc"
"""
CONFINED = ("--cap-drop=all", "--security-opt=no-new-privileges")


@functools.cache
def prepare() -> None:
    """Links the unpacked packages into the guest's throw-away root, and mounts what engines need."""
    assert os.environ.get("OUT") == "/lab", "these tests change the system: run make interop"
    run("cp", "--archive", "--no-clobber", "--symbolic-link", CACHE / "engines/etc", CACHE / "engines/usr", "/",
        timeout=PATIENCE)
    run("modprobe", "-a", "rdma_rxe", "rdma_ucm", "veth", "macvlan")
    run("mount", "-t", "cgroup2", "none", "/sys/fs/cgroup")
    # An overlay cannot be the upper layer of another.
    for directory in ("/var/lib", "/var/log", "/var/tmp", "/etc/cni"):
        run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", directory)
    run("mount", "--make-rshared", "/")


def podman(*arguments: Any, **options: Any) -> Any:
    return run("podman", *arguments, timeout=PATIENCE, **options)


@functools.cache
def load_into_podman() -> None:
    Path("/etc/containers/containers.conf").write_text(PODMAN)
    podman("load", "--input", image.ARCHIVE)


def add_rails() -> None:
    """Devices rN on eN. The host's own addresses take the first GID indices, and more of r1's than of r0's."""
    ip(veth("e0", "10.7.0.1/24") + veth("e1", "10.7.1.1/24", "10.7.1.2/24"))
    rdma("".join(f"link add r{rail} type rxe netdev e{rail}\n" for rail in RAILS))


def macvlan(rail: int) -> dict[str, Any]:
    """The CNI plug-in's settings."""
    return {"type": "macvlan", "master": f"e{rail}",
            "ipam": {"type": "host-local", "subnet": f"10.8.{rail}.0/24", "rangeStart": f"10.8.{rail}.100"}}


def write_network(name: str, plugin: dict[str, Any]) -> None:
    path = Path(f"/etc/cni/net.d/{name}.conflist")
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"cniVersion": "0.4.0", "name": name, "plugins": [plugin]}))


def ipv4_gids(device: str) -> dict[str, int]:
    """The index of each IPv4 address among the first entries of the kernel's table."""
    table = Path(f"/sys/class/infiniband/{device}/ports/1/gids")
    gids = [ipaddress.IPv6Address((table / str(index)).read_text().strip()) for index in range(16)]
    return {str(gid.ipv4_mapped): index for index, gid in enumerate(gids) if gid.ipv4_mapped}


def in_network_of(pid: int) -> tuple[Any, ...]:
    return ("nsenter", "--net", "--target", pid)


def address_of(pid: int, netdev: str) -> str:
    """Returns the netdev's IPv4 address in the network namespace of that process."""
    return json.loads(run(*in_network_of(pid), "ip", "-json", "-4", "addr", "show", netdev).stdout)[0][
        "addr_info"][0]["local"]
