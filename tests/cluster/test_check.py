"""check on twelve hosts, with one random fault at a time. Real programs must agree with each verdict.

CHECK_SEED and CHECK_ROUNDS choose the faults. Every six rounds hold each kind once, and a kind
repeats none of its forms until it has had them all. If LAB_OUT is set, the nodes' files stay there.
"""

import contextlib
import json
import os
import random
import shutil
from pathlib import Path
from typing import Any, NamedTuple

from support.blame import blamed
from support.fabric import FabricTest, Shape, together
from support.harness import CTL, wait_for
from support.traffic import HUNG, rping, write_bw

SEED = int(os.environ.get("CHECK_SEED", 1))
ROUNDS = int(os.environ.get("CHECK_ROUNDS", 6))
TCLASS, DSCP = 106, 26
PATIENCE = 300
# How long check waits for the next node, if one will never come.
SHORT_TIMEOUT = 15


class Fault(NamedTuple):
    injected: Any  # a context manager
    finding: str  # the report has this id
    parts: set  # and all its findings together blame exactly these
    broken: tuple  # a path through the fault
    sound: tuple  # a path that avoids the fault
    absent: Any = None  # a host that does not run check


def deck(generator, cards):
    """Deals the cards in a random order, again and again."""
    while True:
        yield from generator.sample(cards, len(cards))


class CheckTest(FabricTest):
    shape = Shape(hosts=12)

    def setUp(self):
        super().setUp()
        self.random = random.Random(SEED)
        self.directory = self.directory_of_nobody()

    def check(self, status, absent=None):
        """Runs check on every host, without privilege or a daemon. Returns the one report."""
        command = (CTL, "check", "--json", "--dir", self.directory, "--hosts", f"node[1-{len(self.hosts)}]",
                   "--timeout", SHORT_TIMEOUT if absent else PATIENCE)
        with contextlib.ExitStack() as stack:
            nodes = [stack.enter_context(contextlib.closing(host.spawn(*command, env={"NCCL_IB_TC": str(TCLASS)})))
                     for host in self.hosts if host is not absent]
            statuses = [node.wait(PATIENCE) for node in nodes]
            reports = [text.decode() for node in nodes if (text := node.popen.stdout.readall())]
            said = "".join(reports) + "".join(node.log() for node in nodes)
        self.assertEqual((statuses, len(reports)), ([status] * len(nodes), 1), said)
        return json.loads(reports[0])

    def tearDown(self):
        shutil.copytree(self.directory, Path(os.environ["OUT"], self.id()), dirs_exist_ok=True)

    def path_from(self, rail, same_leaf=False):
        """From the rail to the same rail of a random other host."""
        return rail, self.random.choice([host.rails[rail.number] for host in self.hosts if host is not rail.host
                                         and (host.switch is rail.host.switch) == same_leaf])

    def assert_programs_work(self, path):
        self.assertTrue(write_bw(*path, tclass=TCLASS), path)
        self.assertTrue(rping(*path), path)


class Healthy(CheckTest):
    def assert_passes(self):
        report = self.check(0)
        self.assertEqual(report["findings"], [])
        self.assertEqual({result["name"] for result in report["results"] if result["paths"]},
                         {host.name for host in self.hosts})
        self.assert_programs_work(self.path_from(self.random.choice(self.fabric.rails)))

    def test_it_finds_nothing(self):
        self.assert_passes()

    def test_silent_routers_cause_no_alarm(self):
        with self.fabric.silent_routers():
            self.assert_passes()

    def test_routers_that_limit_icmp_cause_no_alarm(self):
        with self.fabric.rate_limited_routers():
            self.assert_passes()


class SmallClusters(CheckTest):
    """Each fault is blamed on its own part, although few paths are there to tell."""

    shape = Shape(hosts=4)

    def test_a_leaf_that_drops_all_roce(self):
        leaf = self.fabric.leaves[1]
        with leaf.dropping_roce():
            (finding,) = self.check(1)["findings"]
        self.assertEqual(finding["id"], "router-drops")
        self.assertLessEqual({group["value"] for group in finding["groups"]}, leaf.addresses)

    def test_one_of_two_hosts_lacks_a_route(self):
        self.hosts = self.hosts[:2]
        rail = self.hosts[1].rails[1]
        with rail.host.changed("route del 10.1.0.0/16", f"route add 10.1.0.0/16 via {rail.gateway.ip}"):
            findings = self.check(1)["findings"]
        self.assertIn("missing-route", [finding["id"] for finding in findings])
        self.assertEqual([finding for finding in findings if "node1" in finding["subject"]], [])

    def test_a_port_for_the_server_that_is_taken(self):
        self.hosts = self.hosts[:2]
        server = self.hosts[1].spawn("rping", "-s", "-P", "-p", 14791)
        self.addCleanup(server.close)
        wait_for(lambda: ":14791" in self.hosts[1].configure("rdma", "resource", "show", "cm_id"), "listen")
        (note,) = (note for note in self.check(4)["notes"] if note["id"] == "left-out")
        self.assertEqual([(group["hosts"], "--port" in group["value"]) for group in note["groups"]],
                         [(["node2"], True)])


class WithoutRouters(CheckTest):
    shape = Shape(hosts=4, flat=True)

    @contextlib.contextmanager
    def cabled(self, *cables):
        """Each cable joins two rails in a subnet of its own. A rail is given as its host's index and its number."""
        with contextlib.ExitStack() as stack:
            switch = self.hosts[0].switch
            for number, ends in enumerate(cables):
                stack.enter_context(switch.changed(f"link add c{number} up type bridge", f"link del c{number}"))
                for last, (host, index) in enumerate(ends, 1):
                    rail = self.hosts[host].rails[index]
                    old, new = f"{rail.interface} dev {rail.netdev}", f"10.9.{number}.{last}/30 dev {rail.netdev}"
                    stack.enter_context(switch.changed(f"link set {rail.port} master c{number}",
                                                       f"link set {rail.port} master bridge{index}"))
                    stack.enter_context(rail.host.changed(f"addr del {old} ; addr add {new}",
                                                          f"addr del {new} ; addr add {old}"))
            yield

    def test_a_ring_passes_and_two_separate_pairs_do_not(self):
        with self.cabled(*(((host, 1), ((host + 1) % 4, 0)) for host in range(4))):
            self.assertIn("cables", [note["subject"] for note in self.check(0)["notes"]])
        with self.cabled(*(((host, rail), (host + 1, rail)) for host in (0, 2) for rail in (0, 1))):
            self.assertEqual([finding["id"] for finding in self.check(1)["findings"]], ["fabric-split"])

    def test_a_duplicate_address_is_one_finding(self):
        rail, other = self.hosts[2].rails[1], self.hosts[1].rails[1]
        old, new = (f"{each.interface} dev {rail.netdev}" for each in (rail, other))
        self.addCleanup(lambda: [host.ip("neigh flush all") for host in self.hosts])
        with rail.host.changed(f"addr del {old} ; addr add {new}", f"addr del {new} ; addr add {old}"):
            self.assertEqual([finding["id"] for finding in self.check(1)["findings"]], ["duplicate-address"])


class RandomFaults(CheckTest):
    def at_port(self, finding, inject):
        rail = self.random.choice(self.fabric.rails)
        other_rail = rail.host.rails[1 - rail.number]
        return Fault(inject(rail), finding, {rail}, self.path_from(rail)[::-1], self.path_from(other_rail))

    def at_spine(self, inject, parts=None):
        """The path under test leads to the leaf that @inject is given."""
        spine, rail = self.random.choice(self.fabric.spines), self.random.choice(self.fabric.rails)
        source, peer = self.path_from(rail)
        return Fault(inject(spine, peer.host.switch), "router-drops", parts or {spine}, (source, peer),
                     self.path_from(rail, same_leaf=True))

    def dead_port(self):
        return self.at_port("port-down", lambda rail: rail.dead())

    def small_mtu_on_a_host(self):
        return self.at_port("rdma-mtu-differs", lambda rail: rail.with_mtu(1500))

    def small_mtu_on_a_switch_port(self):
        return self.at_port("port-unreachable", lambda rail: rail.with_switch_mtu(1500))

    def firewall_on_a_host(self):
        return self.at_port("port-unreachable", lambda rail: rail.dropping_roce())

    def firewall_on_a_switch_port(self):
        return self.at_port("port-unreachable", lambda rail: rail.dropping_roce_at_switch())

    def spine_drops_roce(self):
        return self.at_spine(lambda spine, _: spine.dropping_roce())

    def spine_drops_roce_one_way(self):
        return self.at_spine(lambda spine, leaf: spine.dropping_roce(towards=leaf))

    def spine_is_dead(self):
        """No host can learn the address of a spine that never answers. So the fabric is the right part."""
        return self.at_spine(lambda spine, _: spine.dead(), {"fabric"})

    def spine_drops_the_class(self):
        return self.at_spine(lambda spine, _: spine.dropping_dscp(DSCP))

    def leaf_drops_the_class(self):
        source, peer = self.path_from(self.random.choice(self.fabric.rails))
        leaf = peer.host.switch
        return Fault(leaf.dropping_dscp(DSCP), "router-drops", {leaf}, (source, peer),
                     self.path_from(source, same_leaf=True))

    def node_is_off(self):
        source, peer = self.path_from(self.random.choice(self.fabric.rails))
        return Fault(together(rail.dead() for rail in peer.host.rails), "node-missing", {peer.host},
                     (source, peer), self.path_from(source, same_leaf=True), absent=peer.host)

    def assert_blamed(self, fault):
        with fault.injected:
            findings = self.check(1, fault.absent)["findings"]
            shown = json.dumps(findings, indent=1)
            self.assertIn(fault.finding, [finding["id"] for finding in findings], shown)
            self.assertEqual(blamed(self.fabric, findings), fault.parts, shown)
            self.assertFalse(write_bw(*fault.broken, tclass=TCLASS, deadline=HUNG)
                             and rping(*fault.broken, deadline=HUNG), fault.broken)
            self.assert_programs_work(fault.sound)

    def test_it_blames_the_right_part(self):
        kinds = [[self.dead_port],
                 [self.small_mtu_on_a_host, self.small_mtu_on_a_switch_port],
                 [self.firewall_on_a_host, self.firewall_on_a_switch_port],
                 [self.spine_drops_roce, self.spine_drops_roce_one_way, self.spine_is_dead],
                 [self.spine_drops_the_class, self.leaf_drops_the_class],
                 [self.node_is_off]]
        decks = deck(self.random, [deck(self.random, forms) for forms in kinds])
        for number in range(max(ROUNDS, len(kinds))):
            form = next(next(decks))
            fault = form()
            print(f"Seed {SEED}, round {number}: {form.__name__}, {fault.parts}", flush=True)
            with self.subTest(seed=SEED, round=number, fault=form.__name__):
                self.assert_blamed(fault)
