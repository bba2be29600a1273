"""A made-up cluster, and the results that rdma-mapctl ping --json would write on it."""

import ipaddress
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

STEPS = ("route", "neighbour", "mtu", "rdma", "flows", "data")
DOWN_REASONS = ("netdev-down", "no-carrier", "port-down")
STEP_OF = {**dict.fromkeys(("no-route", "no-ipoib", "peer-has-no-address", *DOWN_REASONS), "route"),
           "no-neighbour": "neighbour", "mtu-black-hole": "mtu", "rdma-blocked": "rdma", "cannot-probe": "rdma",
           "no-server": "data", "server-failed": "data", "neighbour-table-full": "neighbour",
           "some-flows-lost": "flows", "class-blocked": "rdma", "wrong-port": "rdma",
           "prohibited": "rdma", "unreachable": "rdma", "peer-silent": "rdma", "router-mtu": "mtu"}
TRACED = ("some-flows-lost", "class-blocked", "rdma-blocked", "prohibited", "unreachable", "router-mtu")
FLOWS = 16
# The members of a path that the first writers of version 1 lack.
LATER_MEMBERS = {"result", "tclass", "flows", "flows_lost", "flows_step", "flows_one_way", "last_hop"}
# The other fields that ping writes for a path's source. compare must ignore them.
ANSWER = {"ifindex": 10, "label": "rail", "lower_netdev": "rail", "vlans": [], "mac": "02:00:00:08:01:00",
          "mtu": 9000, "carrier": True, "ibdev_index": 0, "transport": "roce", "port_state": "active",
          "gid_index": 3, "gid": "::ffff:10.8.0.1", "gid_type": "roce-v2", "lid": None, "pkey": 65535,
          "pkey_index": 0, "rdma_mtu": 4096, "pci": "0000:14:00.0", "numa_node": 0, "max_qp_rd_atom": 16,
          "max_qp_init_rd_atom": 16, "max_res_rd_atom": 2097152, "reason": None, "ambiguous": False,
          "path_mtu": 4096, "rate_mbps": 400000, "function": "pf", "gateway": None, "next_hop_mac": None}
# Each layout gives a port its address and prefix length. "subnets" has the addresses of gpu_node().
LAYOUTS: dict[str, Callable[[Port], tuple[str, int]]] = {
    "subnets": lambda port: (f"10.{port.rail}.{port.host // 250}.{port.host % 250 + 1}", 16),
    "flat": lambda port: (f"10.{port.rail}.{port.host // 250}.{port.host % 250 + 1}", 8),
    "routed": lambda port: (f"10.{port.rail}.{port.host // 125}.{2 * (port.host % 125)}", 31),
}


class Fabric:
    """Each host pings all others, or a sample. With every_rail it tries each pair of rails, as ping --all does."""

    def __init__(self, hosts: int, rails: int = 4, layout: str = "subnets", sample: Optional[int] = None,
                 every_rail: bool = False, seed: int = 0) -> None:
        self.rails, self.layout, self.every_rail = rails, LAYOUTS[layout], every_rail
        self.peers = {host: [other for other in range(hosts) if other != host] for host in range(hosts)}
        if sample:
            chance = random.Random(seed)
            self.peers = {host: chance.sample(others, sample) for host, others in self.peers.items()}
        self.faults: list[tuple[Fault, str]] = []
        self.down: set[Port] = set()
        self.down_reason = "no-carrier"
        self.unknown: set[str] = set()  # the steps that ping cannot judge
        self.silent: set[int] = set()
        self.names_peers = True
        self.tclass = 0
        self.has_servers = True
        self.last_hop: Callable[[Port, Port], Optional[str]] = lambda source, target: None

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
            # A netdev that is down loses its routes, and ping finds its rail by the subnet alone.
            lost = self.down_reason == "netdev-down" and self.layout is LAYOUTS["routed"]
            return "no-route" if lost else self.down_reason
        if target in self.down:
            return "no-neighbour"
        return next((cause for fault, cause in self.faults if fault(source, target)), None)

    def answer(self, source: Port, cause: Optional[str]) -> dict[str, Any]:
        answer = {**self.rail(source), **ANSWER}
        if cause in DOWN_REASONS:
            return {**answer, "carrier": False, "port_state": "down", "reason": cause}
        if cause and STEP_OF[cause] == "route":
            return {**dict.fromkeys(answer), "vlans": [], "ambiguous": False}
        return answer

    def steps(self, cause: Optional[str]) -> dict[str, str]:
        steps = {**dict.fromkeys(STEPS, "ok"), "data": "skipped"}
        if cause:
            steps.update(dict.fromkeys(STEPS[STEPS.index(STEP_OF[cause]):], "skipped"))
        steps.update(dict.fromkeys(self.unknown, "unknown"))
        if cause:
            steps[STEP_OF[cause]] = "failed"
        return steps

    def path(self, source: Port, target: Port) -> dict[str, Any]:
        cause = self.cause(source, target)
        steps = self.steps(cause)
        answered = steps["rdma"] in ("ok", "unknown")
        has_flows = steps["flows"] in ("ok", "failed")
        result = "failed" if cause else "unproved" if steps["rdma"] == "unknown" else "passed"
        return {**self.answer(source, cause), "local": False,
                "peer": self.layout(target)[0], "peer_name": f"node{target.host}" if self.names_peers else None,
                "peer_device": None, "peer_port": None, **{f"{step}_step": steps[step] for step in STEPS},
                "result": result, "tclass": self.tclass, "flows": FLOWS if has_flows else None,
                "flows_lost": FLOWS // 2 * (steps["flows"] == "failed") if has_flows else None,
                "flows_one_way": steps["flows"] == "ok" and not self.has_servers,
                "last_hop": self.last_hop(source, target) if cause in TRACED else None,
                "failed_step": cause and STEP_OF[cause], "cause": cause,
                "message": cause and f"The probe ended with {cause}.",
                "check_here": cause and "the source's cable", "check_there": cause and "the target's cable",
                "full_size": 4156 if steps["route"] == "ok" else None, "passing_size": None,
                "sent": int(steps["rdma"] != "skipped"), "received": int(answered),
                **dict.fromkeys(("rtt_us", "rtt_min_us", "rtt_max_us"), 4100 if answered else None), "counters": {}}

    def pairs(self, host: int) -> Iterator[tuple[Port, Port]]:
        for peer in self.peers[host]:
            for rail in range(self.rails):
                for own in range(self.rails) if self.every_rail else (rail,):
                    if own == rail or Port(host, own) not in self.down:
                        yield Port(host, own), Port(peer, rail)

    def result(self, host: int) -> dict[str, Any]:
        return {"ping": 1, "hostname": f"node{host}",
                "rails": [self.rail(Port(host, rail)) for rail in range(self.rails)],
                "paths": [self.path(*pair) for pair in self.pairs(host)], "unfinished": 0, "left_out": []}

    def results(self) -> list[dict[str, Any]]:
        return [self.result(host) for host in self.peers if host not in self.silent]


class LeafSpine(Fabric):
    """A routed fabric whose hosts are spread over leaves, which two spines join.

    A router answers a trace from the address of the link on which the packet came in, unless the routers are silent.
    """

    def __init__(self, hosts: int, leaves: int = 2, silent_routers: bool = False, **options: Any) -> None:
        super().__init__(hosts, layout="routed", **options)
        self.leaves, self.silent_routers, self.tclass = leaves, silent_routers, 106
        self.chance = random.Random(options.get("seed", 0))

    def leaf(self, port: Port) -> int:
        return port.host % self.leaves

    def crosses(self, source: Port, target: Port) -> bool:
        return self.leaf(source) != self.leaf(target)

    def gateway(self, port: Port) -> str:
        return str(ipaddress.ip_address(self.layout(port)[0]) + 1)

    def spine_address(self, spine: int, leaf: int) -> str:
        return f"172.16.{spine}.{2 * leaf}"

    def uplink_address(self, spine: int, leaf: int) -> str:
        return f"172.16.{spine}.{2 * leaf + 1}"

    def trace(self, last_hop: Callable[[Port, Port], Optional[str]]) -> "LeafSpine":
        if not self.silent_routers:
            self.last_hop = last_hop
        return self

    def kill_spine(self, spine: int, answers: bool = True) -> "LeafSpine":
        """Without a trace, a path shows no lost flows if the spine has the flow of rdma_cm in either direction."""
        if self.silent_routers:
            crossing = [pair for host in self.peers for pair in self.pairs(host) if self.crosses(*pair)]
            blocked = set(self.chance.sample(crossing, 3 * len(crossing) // 4))
            self.fail(lambda a, b: (a, b) in blocked, "rdma-blocked")
        self.fail(self.crosses, "some-flows-lost")
        return self.trace(lambda a, b: None if self.cause(a, b) != "some-flows-lost" else
                          self.spine_address(spine, self.leaf(a)) if answers else self.gateway(a))

    def drop_class_on_leaf(self, leaf: int) -> "LeafSpine":
        self.fail(lambda a, b: leaf in (self.leaf(a), self.leaf(b)), "class-blocked")
        return self.trace(lambda a, b: self.arrival(a, leaf) if self.cause(a, b) == "class-blocked" else None)

    def arrival(self, source: Port, leaf: int) -> str:
        """The address from which the leaf answers the source."""
        return self.gateway(source) if self.leaf(source) == leaf else self.uplink_address(0, leaf)


def save_results(results: list[dict[str, Any]], directory: Path) -> list[Path]:
    directory.mkdir(exist_ok=True)
    files = [directory / f"ping-{number}.json" for number in range(len(results))]
    for result, path in zip(results, files):
        path.write_text(json.dumps(result))
    return files
