"""Turns the findings of a report into the parts of a fabric that they blame."""

from typing import Any

from support.fabric import Fabric

COMPARISONS = ("missing-rail", "mtu-differs", "rdma-mtu-differs")


def blamed_by(fabric: Fabric, finding: Any) -> set[Any]:
    hosts = {host.name: host for host in fabric.hosts}
    groups = sorted(finding["groups"], key=lambda group: -len(group["hosts"]))
    if finding["id"] == "router-drops":
        routers = {address: router for router in fabric.routers for address in router.addresses}
        named = {routers.get(group["value"], group["value"]) for group in groups}
        # With this subject, the report says that the fault is somewhere behind the hosts' own leaves.
        return {"fabric"} | named - set(fabric.leaves) if finding["subject"] == "fabric" else named
    if finding["id"] == "node-missing":
        return {hosts[name] for group in groups for name in group["hosts"]}
    if finding["id"] in COMPARISONS:
        return {rail for group in groups[1:] for name in group["hosts"] for rail in hosts[name].rails
                if finding["subject"] == f"routed {rail.netdev}"} or {finding["subject"]}
    ports = {f"{rail.host.name} {rail.device}:1": rail for rail in fabric.rails}
    return {ports.get(subject) or hosts.get(subject, subject) for subject in finding["subjects"]}


def blamed(fabric: Fabric, findings: list[Any]) -> set[Any]:
    """Rails, hosts and routers. Whatever else a finding names stays as text."""
    return {part for finding in findings for part in blamed_by(fabric, finding)}
