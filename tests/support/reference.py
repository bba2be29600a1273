"""The kernel's rdma_cm as the reference for a map."""

import time
from itertools import zip_longest
from typing import Any

from support.harness import BUILD, DEADLINE, Daemon, TestCase, Varlink, ctl_json, run, wait_equal

KERNEL = BUILD / "tests/tools/kernel"
CLIENT = BUILD / "tests/tools/client"
CANCELLED = BUILD / "tests/tools/cancelled"
EMBEDDER = BUILD / "tests/tools/embedder"

Answer = dict[str, Any]


def ask_kernel(requests: list[str], prefix: tuple[Any, ...] = ()) -> list[str]:
    """One process for all of them, which must end: it keeps the devices open."""
    replies = run(*prefix, KERNEL, stdin="".join(f"{line}\n" for line in requests)).stdout
    assert len(replies.splitlines()) == len(requests), replies
    return replies.splitlines()


def port_of(answer: Answer) -> str:
    return f"{answer['ibdev_index']} {answer['port']}"


def by_address(listed: list[Answer]) -> dict[str, list[Answer]]:
    found: dict[str, list[Answer]] = {}
    for answer in listed:
        if address := answer["address"]:
            scope = f"%{answer['netdev']}" if address.startswith("fe80:") else ""
            found.setdefault(address + scope, []).append(answer)
    return found


def judge_bind(bound: str, answers: list[Answer]) -> str:
    """What is wrong with these answers, best first, given what rdma_bind_addr said; or ''."""
    active = [answer for answer in answers if answer["state"] == "active"]
    if not bound[0].isdigit():
        return f"active, but the kernel says {bound}" if active else ""
    same = [answer for answer in answers if port_of(answer) == bound]
    if not same:
        # An IPoIB bond keeps the GID of a member that has left. Without a carrier, it reaches nobody.
        if any(len((each["mac"] or "").split(":")) == 20 and not each["carrier"] for each in answers):
            return ""
        return f"the kernel's port, {bound}, is not among the answers"
    if same[0]["reason"] in ("iwarp-stacked", "bind-refused", "shadowed", "stale-gid"):
        return f"the kernel binds to {bound}, which is said to refuse"
    if port_of(answers[0]) != bound and same[0]["state"] == "active":
        return f"the kernel's port, {bound}, lives and is not the best"
    return ""


def disagreements(listed: list[Answer], prefix: tuple[Any, ...] = ()) -> list[str]:
    """Checks each address with rdma_bind_addr, and each GID index with ibv_query_gid_ex."""
    addresses = by_address(listed)
    entries = [answer for answer in listed if answer["gid_index"] is not None]
    replies = ask_kernel([f"bind {address}" for address in addresses]
                         + [f"gid {port_of(each)} {each['gid_index']}" for each in entries], prefix)
    faults = [f"{address}: {fault}: {answers}"
              for (address, answers), bound in zip(addresses.items(), replies)
              if (fault := judge_bind(bound, answers))]
    for answer, reply in zip(entries, replies[len(addresses):]):
        gid, _, ifindex = reply.partition(" ")
        if gid != answer["gid"] or (answer["transport"] == "roce"
                                    and int(ifindex) != answer["ifindex"]):
            faults.append(f"the entry is {reply}: {answer}")
    return faults


def watch(test: TestCase, daemon: Daemon, **filters: Any) -> Varlink:
    """A watcher that has read the present state."""
    watcher = test.enterContext(Varlink(daemon.directory))
    watcher.send("Watch", more=True, **filters)
    assert watcher.receive()["parameters"]["event"] == "state"
    return watcher


def changes_until(watcher: Varlink, address: str) -> list[dict[str, Any]]:
    """Every change before the first one of that address."""
    changes = []
    while True:
        message = watcher.receive()["parameters"]
        assert message["event"] == "changes", message
        others = [each for each in message["changes"] if (each["new"] or each["old"])["address"] != address]
        changes += others
        if len(others) < len(message["changes"]):
            return changes


def check_daemon(daemon: Daemon, prefix: tuple[Any, ...] = ()) -> list[Answer]:
    """Waits until the daemon's map equals a fresh scan and agrees with the kernel."""
    end = time.monotonic() + DEADLINE
    while True:
        scanned = ctl_json("--direct", "show", prefix=prefix)["answers"]
        served = daemon.call("List")["answers"]
        faults = [f"only the {name} has {answer}"
                  for name, ours, theirs in (("scan", scanned, served), ("daemon", served, scanned))
                  for answer in ours if answer not in theirs]
        faults = faults or disagreements(served, prefix)
        if not faults and scanned == served:
            return served
        assert time.monotonic() < end, "\n".join(faults or ["the order differs"])


def check_daemons(first: Daemon, second: Daemon) -> None:
    """Both are asked anew each time, since the kernel may still be adding link-local addresses."""
    def differences() -> list[tuple[Answer | None, Answer | None]]:
        pairs = zip_longest(first.call("List")["answers"], second.call("List")["answers"])
        return [(one, other) for one, other in pairs if one != other]

    check_daemon(first)
    wait_equal(differences, [])
