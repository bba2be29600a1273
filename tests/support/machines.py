"""Builds synthetic GPU nodes from a list of rails, so that a test knows the right answer."""

import random
from typing import Any, Optional

from support.recorded import Recording


class Machine(Recording):
    def __init__(self) -> None:
        self.host = {"format": "rdma-mapd-host", "version": 1, "synthetic": True, "has_details": True,
                     "has_routes": True, "routes": [], "addresses": [], "devices": [],
                     "links": [{"ifindex": 1, "name": "lo", "mtu": 65536, "up": True, "carrier": True}]}
        self.cards = 0
        self.rails: list[str] = []

    def new_card(self) -> str:
        self.cards += 1
        return f"0000:{self.cards:02x}:00"

    def add_port(self, transport: str, model: int, gbps: int, pci: str, address: Optional[str] = None,
                 manager: int = 1, **members: Any) -> str:
        """Adds a device with one active port, and returns its name. Its netdev's name is "e" plus that name."""
        index = len(self.host["devices"])
        name = f"hca{index}x"
        port = {"number": 1, "transport": transport, "state": "active", "rate_mbps": 1000 * gbps, "active_mtu": 4096,
                "max_mtu": 4096, "gid_table_size": 256, "pkeys": [{"index": 0, "pkey": 0xffff}], "gids": []}
        self.host["devices"].append({"index": index, "name": name, "pci": pci, "pci_device_id": model,
                                     "board_id": f"B{model}", "function": "pf", "numa_node": index % 2,
                                     "node_guid": f"0200:0000:0000:{index + 1:04x}", "ports": [port], **members})
        if transport == "ib":
            port.update(sm_lid=manager, gids=[{"index": 0, "gid": f"fe80::200:0:0:{index + 1:x}", "type": "ib"}])
            return name
        self.add_link(f"e{name}", pci=pci, mac=f"02:00:00:00:00:{index:02x}")
        port["ifindex"] = self.link(f"e{name}")["ifindex"]
        self.add_entries(name, f"fe80::ff:fe00:{index:x}", f"e{name}", port["ifindex"], at=0)
        self.add_address(f"e{name}", f"fe80::ff:fe00:{index:x}/64")
        if address:
            self.add_address(f"e{name}", address, name)
        return name

    def take_down(self, name: str, forgets_manager: bool = True) -> "Machine":
        """Takes a port down. It loses its rate, but some cards keep showing the last subnet manager."""
        port = self.port(name)
        port.update(state="down", phys_state="polling", rate_mbps=-1)
        if port["transport"] != "ib":
            self.link(f"e{name}")["carrier"] = False
        elif forgets_manager:
            port["sm_lid"] = 0
        return self

    def names(self) -> list[str]:
        return [device["name"] for device in self.host["devices"]]

    def add_bond(self, active: str, standby: str, address: str) -> None:
        self.add_link("bond0", kind="bond", bond_mode=1, bond_active=self.link(f"e{active}")["ifindex"])
        for member in (active, standby):
            self.link(f"e{member}").update(master=self.link("bond0")["ifindex"], member_backup=member == standby)
        self.add_address("bond0", address, active)


def random_machine(dice: random.Random) -> Machine:
    """A healthy node, with any of the other ports that real ones have."""
    machine = Machine()
    transport = dice.choice(("ib", "roce"))
    has_unused_ports = dice.random() < 0.3
    for number in range(dice.randint(3, 8)):
        card = machine.new_card()
        machine.rails.append(machine.add_port(transport, 4129, 400, f"{card}.0", f"10.8.{number}.1/24"))
        if has_unused_ports:
            unused = machine.add_port(transport, 4129, 400, f"{card}.1")
            if transport == "ib" or dice.random() < 0.5:
                machine.take_down(unused)
    storage = dice.choice(("none", "other model", "same model", "bond"))
    if storage == "bond":
        members = [machine.add_port("roce", 4125, 100, f"{machine.new_card()}.0") for _ in range(2)]
        machine.add_bond(*members, "172.16.0.5/24")
    elif storage != "none":
        kind = (transport, 4129, 400) if storage == "same model" else (dice.choice(("ib", "roce")), 4125, 200)
        for number in range(dice.randint(1, 2)):
            machine.add_port(*kind, f"{machine.new_card()}.0", f"172.16.{number}.5/24", manager=7)
    if dice.random() < 0.5:
        front = machine.add_port("roce", *dice.choice(((4129, 400), (4117, 25))), f"{machine.new_card()}.0",
                                 "10.200.0.5/24")
        machine.add_route("0.0.0.0/0", f"e{front}", "10.200.0.254")
    for _ in range(dice.randint(0, 2)):
        machine.take_down(machine.add_port(dice.choice(("ib", "roce")), 4123, 100, f"{machine.new_card()}.0"))
    for rail in machine.rails[:dice.choice((0, 0, 2))]:
        parent = machine.device(rail)["pci"]
        machine.add_port(transport, 4126, 400, f"{parent[:-1]}2", function="vf", physfn=parent)
    return machine
