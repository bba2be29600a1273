"""Builds synthetic hosts with very many VFs or addresses."""

import ipaddress
from typing import Any

from support.recorded import Recording

CARDS = 8
# How the VFs are set up. A "guest" is a virtual machine, which has the VFs but not their PFs.
SHAPES = ("down", "no addresses", "one subnet", "source rules", "many subnets", "small MTU", "dead card",
          "infiniband", "partitions", "guest")


class LargeHost(Recording):
    """Eight cards, each beside a GPU. The PFs are the rails, in 10.R.0.0/16, and share the VFs equally."""

    def __init__(self, vfs: int, shape: str) -> None:
        self.host = {"format": "rdma-mapd-host", "version": 1, "hostname": "large", "synthetic": True,
                     "has_details": True, "has_routes": True, "links": [], "addresses": [], "routes": [],
                     "devices": [], "pci_devices": [], "rules": []}
        self.shape = shape
        self.assign(self.add_netdev("lo"), "127.0.0.1/8")
        self.assign(self.add_netdev("eno1", pci="0000:01:00.0"), "192.0.2.11/24")
        self.add_route("0.0.0.0/0", "eno1", "192.0.2.1")
        for card in range(CARDS):
            self.add_pci(card, 0, 0, class_code=0x030200, vendor=0x10de)
            if shape != "guest":
                self.add_function(card, 0, f"10.{card}.0.1/16")
        for vf in range(vfs):
            if shape in ("down", "no addresses", "infiniband"):
                address = ""
            elif shape in ("one subnet", "source rules"):
                address = f"10.100.{vf // 250}.{vf % 250 + 1}/16"
            else:
                address = f"10.{100 + vf // 250}.{vf % 250}.1/24"
            self.add_function(vf % CARDS, 1 + vf // CARDS, address)

    def add_netdev(self, name: str, **members: Any) -> dict[str, Any]:
        ifindex = len(self.host["links"]) + 1
        self.host["links"].append({"ifindex": ifindex, "name": name, "mtu": 9000, "up": True, "carrier": True,
                                   "mac": f"02:00:00:00:{ifindex >> 8:02x}:{ifindex & 255:02x}", "arp_ignore": 0,
                                   **members})
        return self.host["links"][-1]

    def assign(self, link: dict[str, Any], address: str) -> str:
        """Adds an address and the route that the kernel adds with it. Returns the address as a GID."""
        parsed = ipaddress.ip_interface(address)
        self.host["addresses"].append({"ifindex": link["ifindex"], "address": str(parsed.ip),
                                       "prefix_len": parsed.network.prefixlen})
        if parsed.version == 6:
            return str(parsed.ip)
        if parsed.network.prefixlen < 32:
            self.host["routes"].append({"destination": str(parsed.network.network_address),
                                        "prefix_len": parsed.network.prefixlen, "ifindex": link["ifindex"]})
        return f"::ffff:{parsed.ip}"

    def add_pci(self, card: int, switch_port: int, function: int, **members: Any) -> dict[str, Any]:
        bus = 0x10 * (card + 1)
        address = f"0000:{bus + 3 + switch_port:02x}:{function // 8:02x}.{function % 8}"
        path = (f"pci0000:{bus:02x}/0000:{bus:02x}:01.0/0000:{bus + 1:02x}:00.0/"
                f"0000:{bus + 2:02x}:{switch_port:02x}.0/{address}")
        self.host["pci_devices"].append({"address": address, "path": path, "numa_node": 2 * card // CARDS, **members})
        return self.host["pci_devices"][-1]

    def add_function(self, card: int, function: int, address: str) -> None:
        """Function 0 is the card's PF."""
        index = len(self.host["devices"])
        pci = self.add_pci(card, 1, function, class_code=0x020000, vendor=0x15b3)
        is_up = not (self.shape == "down" and function) and not (self.shape == "dead card" and card == 3)
        pkey = 0x8000 + index if self.shape == "partitions" and function else 0xffff
        port = {"number": 1, "state": "active" if is_up else "down", "rate_mbps": 400000, "active_mtu": 4096,
                "max_mtu": 4096, "gid_table_size": 256, "pkeys": [{"index": 0, "pkey": pkey}],
                "sample": {"window_ms": 1000, "counters": [{"name": "packet_seq_err", "rise": 0}]}}
        device = {"index": index, "name": f"mlx5_{index}", "node_guid": f"0200:0000:0000:{index + 1:04x}",
                  "pci": pci["address"], "pci_path": pci["path"], "numa_node": pci["numa_node"], "board_id": "MT_838",
                  "pci_device_id": 4126 if function else 4129, "function": "pf", "ports": [port]}
        if function and self.shape != "guest":
            device.update(function="vf", physfn=pci["address"][:8] + "00.0")
        self.host["devices"].append(device)
        if self.shape in ("infiniband", "partitions"):
            port.update(transport="ib", lid=index + 2, sm_lid=1,
                        gids=[{"index": 0, "gid": f"fe80::200:0:0:{index + 1:x}", "type": "ib"}])
            link = self.add_netdev(f"ib{index}", kind="ipoib", pci=pci["address"], mtu=4092,
                                   mac="00:00:00:48:fe:80:00:00:00:00:00:00:02:00:00:00:00:00:"
                                       f"{(index + 1) >> 8:02x}:{(index + 1) & 255:02x}",
                                   broadcast=f"00:ff:ff:ff:ff:12:40:1b:{pkey >> 8:02x}:{pkey & 255:02x}:"
                                             "00:00:00:00:00:00:ff:ff:ff:ff")
            if address:
                self.assign(link, address)
            return
        link = self.add_netdev(f"eth{index}", pci=pci["address"], up=is_up or bool(address), carrier=is_up,
                               mtu=1500 if self.shape == "small MTU" and function else 9000)
        link_local = f"fe80::ff:fe00:{link['ifindex']:x}"
        addresses = filter(None, (f"{link_local}/64", address))
        gids = [self.assign(link, each) for each in addresses] if link["up"] else [link_local]
        if self.shape == "source rules":
            self.host["rules"] += [{"family": "ipv4", "priority": 1000, "table": 1000 + index, **match} for match in (
                {"source": address.partition("/")[0], "source_len": 32}, {"oif": link["name"]})]
        port.update(transport="roce", ifindex=link["ifindex"], gids=[
            {"index": 2 * i + version - 1, "gid": gid, "type": f"roce-v{version}", "ifindex": link["ifindex"],
             "netdev": link["name"]} for i, gid in enumerate(gids) for version in (1, 2)])

    def add_services(self, count: int) -> "LargeHost":
        """Adds addresses as kube-proxy does, on a netdev that has no RDMA port."""
        link = self.add_netdev("kube-ipvs0", kind="dummy", up=False, carrier=False)
        for number in range(count):
            self.assign(link, f"172.20.{number // 250}.{number % 250 + 1}/32")
        return self
