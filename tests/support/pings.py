"""A made-up cluster, and the results that rdma-mapctl ping --json would write on it."""

import json
import random
from pathlib import Path
from typing import Any, Callable, Iterator, NamedTuple, Optional


class Port(NamedTuple):
    host: int
    rail: int

    def __str__(self) -> str:
        return f"node{self.host} mlx5_{self.rail}:1"


Fault = Callable[[Port, Port], bool]

STEPS = ("route", "neighbour", "mtu", "rdma", "data")
STEP_OF = {"no-route": "route", "rail-down": "route", "no-neighbour": "neighbour", "mtu-black-hole": "mtu",
           "rdma-blocked": "rdma", "cannot-probe": "rdma"}
# The rest of an answer, which compare must pass over.
ANSWER = {"ifindex": 10, "label": "rail", "lower_netdev": "rail", "vlans": [], "mac": "02:00:00:08:01:00",
          "mtu": 9000, "carrier": True, "ibdev_index": 0, "transport": "roce", "port_state": "active",
          "gid_index": 3, "gid": "::ffff:10.8.0.1", "gid_type": "roce-v2", "lid": None, "pkey": 65535,
          "pkey_index": 0, "rdma_mtu": 4096, "pci": "0000:14:00.0", "numa_node": 0, "max_qp_rd_atom": 16,
          "max_qp_init_rd_atom": 16, "max_res_rd_atom": 2097152, "reason": None, "ambiguous": False,
          "path_mtu": 4096, "rate_mbps": 400000, "function": "pf", "gateway": None, "next_hop_mac": None}
# From a port to its address and prefix length. The first has the addresses of gpu_node().
LAYOUTS: dict[str, Callable[[Port], tuple[str, int]]] = {
    "subnets": lambda port: (f"10.{port.rail}.{port.host // 250}.{port.host % 250 + 1}", 16),
    "flat": lambda port: (f"10.{port.rail}.{port.host // 250}.{port.host % 250 + 1}", 8),
    "routed": lambda port: (f"10.{port.rail}.{port.host // 125}.{2 * (port.host % 125)}", 31),
}


class Fabric:
    """Each host pings all others, or a sample; with every_rail, as ping --all does."""

    def __init__(self, hosts: int, rails: int = 4, layout: str = "subnets", sample: Optional[int] = None,
                 every_rail: bool = False, seed: int = 0) -> None:
        self.rails, self.layout, self.every_rail = rails, LAYOUTS[layout], every_rail
        self.peers = {host: [other for other in range(hosts) if other != host] for host in range(hosts)}
        if sample:
            chance = random.Random(seed)
            self.peers = {host: chance.sample(others, sample) for host, others in self.peers.items()}
        self.faults: list[tuple[Fault, str]] = []
        self.down: set[Port] = set()
        self.silent: set[int] = set()
        self.names_peers = True

    def fail(self, fault: Fault, cause: str = "no-neighbour") -> "Fabric":
        self.faults.append((fault, cause))
        return self

    def cut(self, *ports: Port) -> "Fabric":
        return self.fail(lambda source, target: source in ports or target in ports)

    def hang(self, host: int) -> "Fabric":
        self.silent.add(host)
        return self.fail(lambda source, target: target.host == host)

    def rail(self, port: Port) -> dict[str, Any]:
        address, prefix_len = self.layout(port)
        return {"address": address, "prefix_len": prefix_len, "netdev": f"rail{port.rail}",
                "device": f"mlx5_{port.rail}", "port": 1, "state": "down" if port in self.down else "active"}

    def cause(self, source: Port, target: Port) -> Optional[str]:
        if source in self.down:
            return "no-route"
        if target in self.down:
            return "no-neighbour"
        return next((cause for fault, cause in self.faults if fault(source, target)), None)

    def path(self, source: Port, target: Port) -> dict[str, Any]:
        cause = self.cause(source, target)
        failed = STEPS.index(STEP_OF[cause]) if cause else len(STEPS)
        answer = {**self.rail(source), **ANSWER}
        return {**(dict.fromkeys(answer) if cause == "no-route" else answer), "local": False,
                "peer": self.layout(target)[0], "peer_name": f"node{target.host}" if self.names_peers else None,
                "peer_device": None, "peer_port": None,
                **{f"{step}_step": "ok" if i < failed else "failed" if i == failed else "skipped"
                   for i, step in enumerate(STEPS)},
                "failed_step": cause and STEPS[failed], "cause": cause,
                "message": cause and f"The probe ended with {cause}.",
                "check_here": cause and "Look at the source.", "check_there": cause and "Look at the target.",
                "passing_size": None, "sent": 1, "received": 0 if cause else 1,
                "rtt_us": None if cause else 4100, "counters": {}}

    def pairs(self, host: int) -> Iterator[tuple[Port, Port]]:
        for peer in self.peers[host]:
            for rail in range(self.rails):
                for own in range(self.rails) if self.every_rail else (rail,):
                    if own == rail or Port(host, own) not in self.down:
                        yield Port(host, own), Port(peer, rail)

    def result(self, host: int) -> dict[str, Any]:
        return {"ping": 1, "hostname": f"node{host}",
                "rails": [self.rail(Port(host, rail)) for rail in range(self.rails)],
                "paths": [self.path(*pair) for pair in self.pairs(host)]}

    def results(self) -> list[dict[str, Any]]:
        return [self.result(host) for host in self.peers if host not in self.silent]


def save_results(results: list[dict[str, Any]], directory: Path) -> list[Path]:
    directory.mkdir(exist_ok=True)
    files = [directory / f"ping-{number}.json" for number in range(len(results))]
    for result, path in zip(results, files):
        path.write_text(json.dumps(result))
    return files
