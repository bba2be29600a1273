"""rdma-mapctl compare on the results of ping from made-up fabrics of leaves and spines."""

import random

from support.compare import PingTest
from support.harness import ctl
from support.pings import LATER_MEMBERS, Fabric, LeafSpine, Port

SEEDS = 140


def touches(port):
    return lambda source, target: port in (source, target)


def touches_host(host):
    return lambda source, target: host in (source.host, target.host)


class Routers(PingTest):
    def test_a_spine_that_drops_flows(self):
        self.assertEqual(self.compare(LeafSpine(7, leaves=3, rails=2).kill_spine(1)), [("router-drops", "172.16.1.0")])
        self.assertEqual(list(self.groups().items()), [("172.16.1.0", ["node0", "node3", "node6"]),
                                                       ("172.16.1.2", ["node1", "node4"]),
                                                       ("172.16.1.4", ["node2", "node5"])])
        self.assert_says("172.16.1.0 (24 paths), 172.16.1.2 (20 paths)")
        self.assert_says("some-flows-lost (64). The flows were in traffic class 106.")
        self.assertEqual([each["failed"] for each in self.told["results"]], [8, 10, 10, 8, 10, 10, 8])

    def test_the_router_with_most_failures_comes_first_however_few_hosts_saw_it(self):
        fabric = LeafSpine(6, rails=1).fail(lambda a, b: a.host == 5 or b.host == 0, "some-flows-lost")
        fabric.trace(lambda a, b: "172.16.0.9" if a.host == 5 else "172.16.0.1")
        self.assertEqual(self.compare(fabric), [("router-drops", "172.16.0.9")])
        self.assertEqual([len(hosts) for hosts in self.groups().values()], [1, 4])

    def test_the_leaves_are_not_named_for_a_spine_that_is_dead_and_silent(self):
        fabric = LeafSpine(4, rails=1).kill_spine(0, answers=False)
        self.assertEqual(self.compare(fabric), [("router-drops", "fabric")])
        self.assertEqual(self.groups(), {fabric.gateway(Port(host, 0)): [f"node{host}"] for host in range(4)})
        self.assert_says("a spine that does not answer")

    def test_lost_flows_where_no_router_answers(self):
        self.assertEqual(self.compare(LeafSpine(8, silent_routers=True).kill_spine(0)), [("router-drops", "fabric")])
        self.assertEqual(list(self.groups()), ["unknown router"])
        self.assert_says("got no answer")

    def test_a_few_traced_paths_among_many_silent_ones_point_at_no_host(self):
        fabric = LeafSpine(6).fail(lambda a, b: (a, b) in ((Port(0, 0), Port(1, 0)), (Port(3, 0), Port(0, 0))),
                                   "some-flows-lost")
        fabric.fail(lambda a, b: a.rail == 1 and fabric.crosses(a, b), "rdma-blocked")
        self.assertEqual(self.compare(fabric), [("router-drops", "fabric")])
        self.assertNotIn("starts or ends", self.told["findings"][0]["evidence"])

    def test_a_bad_port_is_found_beside_a_bad_spine(self):
        for cause in ("no-neighbour", "mtu-black-hole", "rdma-blocked", "class-blocked"):
            fabric = LeafSpine(8).fail(touches(Port(3, 1)), cause).kill_spine(0)
            self.assertEqual(self.compare(fabric),
                             [("port-unreachable", "node3 mlx5_1:1"), ("router-drops", "172.16.0.0")])

    def test_flows_that_one_host_loses_do_not_hide_a_firewall(self):
        fabric = LeafSpine(6).fail(touches_host(2), "rdma-blocked").fail(touches(Port(4, 0)), "some-flows-lost")
        self.assertEqual(self.compare(fabric), [("host-unreachable", "node2"), ("port-unreachable", "node4 mlx5_0:1")])

    def test_a_port_that_loses_flows_on_most_of_its_paths(self):
        port = Port(2, 1)
        fabric = LeafSpine(6).fail(lambda a, b: port in (a, b) and 0 not in (a.host, b.host), "some-flows-lost")
        self.assertEqual(self.compare(fabric), [("port-unreliable", str(port))])

    def test_lost_flows_stay_with_the_fabric_unless_only_a_port_explains_them(self):
        self.assertEqual(self.compare(LeafSpine(6).fail(touches_host(2), "some-flows-lost")),
                         [("router-drops", "fabric")])
        self.assert_says("No trace showed where")
        self.assert_says("starts or ends at node2,")
        fabric = LeafSpine(6).fail(touches(Port(2, 1)), "some-flows-lost").trace(lambda a, b: "172.16.0.1")
        self.assertEqual(self.compare(fabric), [("router-drops", "172.16.0.1")])
        self.assert_says("starts or ends at node2 mlx5_1:1,")
        fabric = LeafSpine(5)
        fabric.fail(lambda a, b: a.rail == 1 and fabric.crosses(a, b), "some-flows-lost")
        self.assertEqual(self.compare(fabric), [("router-drops", "fabric")])

    def test_bad_switch_ports_are_each_named(self):
        for cause in ("rdma-blocked", "class-blocked", "prohibited", "router-mtu", "some-flows-lost"):
            for ports in ({Port(1, 0), Port(2, 1)}, {Port(1, 0), Port(2, 0), Port(3, 1)}):
                fabric = LeafSpine(6).fail(lambda a, b: bool({a, b} & ports), cause)
                fabric.trace(lambda a, b: fabric.gateway(a) if a in ports and cause != "some-flows-lost" else None)
                self.assertEqual(self.compare(fabric), sorted(("port-unreachable", str(port)) for port in ports))

    def test_a_leaf_that_refuses_packets(self):
        for cause in ("prohibited", "router-mtu"):
            for rails in ([0, 1, 2, 3], [1]):
                fabric = LeafSpine(9, leaves=3)
                fabric.fail(lambda a, b: a.rail in rails and 1 in (fabric.leaf(a), fabric.leaf(b)), cause)
                self.assertEqual(self.compare(fabric.trace(lambda a, b: fabric.arrival(a, 1))),
                                 [("router-drops", "172.16.0.3")])

    def test_spines_that_cannot_forward_to_a_leaf(self):
        for cause in ("router-mtu", "unreachable"):
            fabric = LeafSpine(6).trace(lambda a, b: "172.16.0.0")
            fabric.fail(lambda a, b: fabric.leaf(a) < fabric.leaf(b), cause).fail(fabric.crosses, "mtu-black-hole")
            self.assertEqual(self.compare(fabric), [("router-drops", "172.16.0.0")])

    def test_a_router_is_not_blamed_for_reporting_dead_hosts(self):
        for dead in ({1, 2}, {1, 3}, {1, 3, 5}):
            fabric = LeafSpine(8).fail(lambda a, b: b.host in dead, "unreachable")
            fabric.trace(lambda a, b: fabric.arrival(a, fabric.leaf(b))).silent = dead
            self.assertEqual(self.compare(fabric), [("host-unreachable", f"node{host}") for host in sorted(dead)])
            self.assertNotIn("in the same way", str(self.told))

    def test_a_router_is_not_blamed_for_keeping_rails_apart(self):
        for cause in ("unreachable", "prohibited"):
            fabric = LeafSpine(4, every_rail=True).fail(lambda a, b: a.rail != b.rail, cause)
            self.assertEqual(self.compare(fabric.trace(lambda a, b: fabric.gateway(a))),
                             [("cross-rail-fails", "all rails")])

    def test_a_spine_that_no_trace_shows(self):
        fabric = LeafSpine(6, rails=2)
        fabric.fail(lambda a, b: fabric.crosses(a, b) and (a.host + 2 * b.host + a.rail) % 3 == 0, "rdma-blocked")
        self.assertEqual(self.compare(fabric), [("paths-fail", "all rails")])
        self.assertNotIn("spine", str(self.told))
        fabric.unknown = {"flows"}
        self.assertEqual(self.compare(fabric), [("paths-fail", "all rails")])
        self.assert_says("a broken spine would look the same")
        self.assert_says("rdma-mapctl check", "fix")
        self.assertNotIn("Check on", self.told["findings"][0]["fix"])


class SilentLeaves(PingTest):
    def test_the_hosts_behind_a_leaf_are_one_finding(self):
        for cause in ("peer-silent", "mtu-black-hole"):
            for rails, bad, finding in ((2, [0, 1], ("host-unreachable", "all rails")),
                                        (2, [1], ("port-unreachable", "rail1")),
                                        (1, [0], ("port-unreachable", "rail0"))):
                fabric = LeafSpine(6, rails=rails)
                fabric.fail(lambda a, b: a.rail in bad and 1 in (fabric.leaf(a), fabric.leaf(b)), cause)
                self.assertEqual(self.compare(fabric), [finding])
                self.assertEqual(list(self.groups().values()), [["node1", "node3", "node5"]])
                self.assert_says("a switch that they share may be the cause")

    def test_two_hosts_stay_apart(self):
        fabric = LeafSpine(6).fail(touches_host(1), "peer-silent").fail(touches_host(3), "peer-silent")
        self.assertEqual(self.compare(fabric), [("host-unreachable", "node1"), ("host-unreachable", "node3")])
        self.assert_says("node3 fails in the same way")

    def test_hosts_that_fail_in_other_ways_stay_apart(self):
        fabric = LeafSpine(12).fail(touches_host(0), "rdma-blocked").hang(2)
        fabric.fail(lambda a, b: bool({a.host, b.host} & {1, 5, 9}), "peer-silent")
        self.assertEqual(self.compare(fabric), [("host-unreachable", name) for name in ("all rails", "node0", "node2")])


class Classes(PingTest):
    def assert_blames(self, fabric, culprit):
        self.assertEqual(self.compare(fabric), [culprit])
        self.assert_says("class-blocked (")
        self.assert_says("Traffic class 106 (DSCP 26) is blocked, and class 0 works.")

    def test_one_port_or_host(self):
        for fault, culprit in ((touches(Port(3, 1)), ("port-unreachable", "node3 mlx5_1:1")),
                               (lambda a, b: a == Port(3, 1), ("port-reaches-none", "node3 mlx5_1:1")),
                               (touches_host(3), ("host-unreachable", "node3"))):
            self.assert_blames(LeafSpine(6).fail(fault, "class-blocked").trace(lambda a, b: "172.16.0.1"), culprit)

    def test_one_path_does_not_convict_a_router(self):
        fabric = LeafSpine(6).fail(lambda a, b: (a, b) == (Port(0, 1), Port(3, 1)), "class-blocked")
        self.assert_blames(fabric.trace(lambda a, b: "172.16.0.1"), ("pair-fails", "node0 and node3"))

    def test_a_path_that_gets_no_answer_beside_a_blocked_class(self):
        fabric = LeafSpine(6).fail(lambda a, b: (a, b) == (Port(0, 1), Port(3, 1)), "rdma-blocked")
        self.assert_blames(fabric.drop_class_on_leaf(1), ("router-drops", "172.16.0.3"))

    def test_one_leaf(self):
        self.assert_blames(LeafSpine(9, leaves=3).drop_class_on_leaf(1), ("router-drops", "172.16.0.3"))
        self.assert_blames(LeafSpine(9, leaves=3, silent_routers=True).drop_class_on_leaf(1),
                           ("router-drops", "fabric"))

    def test_everywhere_or_on_a_whole_rail(self):
        for hosts in (2, 3, 12):
            for fault in (lambda a, b: True, lambda a, b: a.rail == 1):
                self.assert_blames(LeafSpine(hosts).fail(fault, "class-blocked"), ("router-drops", "fabric"))

    def test_a_host_is_not_blamed_for_being_the_only_one_that_pings(self):
        for leaf, router in ((0, "fabric"), (1, "172.16.0.3")):
            self.assert_blames([LeafSpine(8).drop_class_on_leaf(leaf).result(0)], ("router-drops", router))


class Outcomes(PingTest):
    def test_flows_that_were_only_traced(self):
        fabric = LeafSpine(3, rails=2)
        fabric.has_servers = False
        self.assertEqual(self.compare(fabric), [])
        self.assertEqual([(each["id"], each["subject"]) for each in self.told["notes"]], [("step-unknown", "one-way")])
        self.assertEqual(self.groups("notes"), {"4 paths": ["node0", "node1", "node2"]})
        self.assertIn("\nNothing failed in 12 paths", ctl("compare", *self.files(fabric)).stdout)

    def test_another_port_answers(self):
        fabric = Fabric(4).fail(lambda a, b: b == Port(2, 1) and a.host == 0, "wrong-port")
        self.assertEqual(self.compare(fabric), [("wrong-port", "node2 mlx5_1:1")])
        fabric = Fabric(10).fail(lambda a, b: b.rail == 1, "wrong-port")
        self.assertEqual(self.compare(fabric), [("wrong-port", "10.1.0.0/16")])

    def test_an_unproved_path_is_not_passed(self):
        results = Fabric(3, rails=2).results()
        results[0]["paths"][0].update(result="unproved", message="The server stayed busy.")
        self.status_without_findings = 4
        self.assertEqual(self.compare(results), [])
        self.assertEqual([each["unproved"] for each in self.told["results"]], [1, 0, 0])
        self.assertIn("The server stayed busy.", self.told["notes"][0]["evidence"])
        text = ctl("compare", *self.files(results), status=4).stdout
        self.assertIn("node0    -      1/2?   ok\n", text)
        self.assertIn("Nothing failed in 12 paths from 3 hosts; 1 path unproved; 1 note.\n", text)

    def test_results_of_an_earlier_release(self):
        fabric = Fabric(2)
        for fabric.unknown, self.status_without_findings in ((set(), 0), ({"mtu"}, 0), ({"rdma"}, 4)):
            results = fabric.results()
            for result in results:
                result["paths"] = [{key: path[key] for key in set(path) - LATER_MEMBERS} for path in result["paths"]]
            self.assertEqual(self.compare(results), [])

    def test_a_bad_member_is_named(self):
        for key, value in (("result", "failed"), ("result", "fine"), ("last_hop", "spine"), ("tclass", 256)):
            results = Fabric(2).results()
            results[0]["paths"][1][key] = value
            self.assertIn(f"paths[1].{key}", ctl("compare", *self.files(results), status=2).stderr)


class RandomFaults(PingTest):
    """One fault at a time. Two hosts cannot tell which of them has it, unless a port is down."""

    def plant(self, fabric, kind, port):
        """Returns the id and the subject that the only finding must have."""
        pair = len(fabric.peers) == 2 and ("pair-fails", "node0 and node1")
        if kind == "down port":
            fabric.down.add(port)
            return "port-down", str(port)
        if kind in ("dead port", "mtu"):
            fabric.fail(touches(port), "mtu-black-hole" if kind == "mtu" else "no-neighbour")
            return pair or ("port-unreachable", str(port))
        if kind == "firewall":
            fabric.fail(touches_host(port.host), "rdma-blocked")
            return pair or ("host-unreachable", f"node{port.host}")
        if kind == "class on a port":
            fabric.fail(touches(port), "class-blocked")
            return ("router-drops", None) if pair else ("port-unreachable", str(port))
        if kind == "spine":
            fabric.kill_spine(1, answers=port.rail == 0)
        else:
            fabric.drop_class_on_leaf(fabric.leaf(port))
        return "router-drops", None

    def check(self, seed, hosts, sample, kind):
        chance = random.Random(seed)
        fabric = LeafSpine(hosts, leaves=chance.randint(2, max(2, min(hosts // 2, 32))), rails=2, sample=sample,
                           silent_routers=chance.random() < 0.3, seed=seed)
        port = Port(chance.randrange(hosts), chance.randrange(2))
        expected_id, subject = self.plant(fabric, kind, port)
        if not any(port.host in peers for peers in fabric.peers.values()):
            expected_id = expected_id.replace("unreachable", "reaches-none")
        with self.subTest(seed=seed, hosts=hosts, sample=sample, kind=kind):
            found = self.compare(fabric)
            self.assertEqual([each[0] for each in found], [expected_id], found)
            if subject:
                self.assertEqual(found[0][1], subject)
            elif kind == "spine" and port.rail == 0 and not fabric.silent_routers:
                self.assertLessEqual(set(self.groups()), {fabric.spine_address(1, n) for n in range(fabric.leaves)})

    KINDS = ("down port", "dead port", "mtu", "firewall", "class on a port", "spine", "class on a leaf")

    def test_small_clusters(self):
        for seed in range(SEEDS):
            chance = random.Random(-seed)
            hosts = chance.choice((2, 4, 5, 6, 8, 12, 16, 24, 40))
            sample = chance.choice((None, 4, 8))
            self.check(seed, hosts, sample if sample and sample < hosts else None, self.KINDS[seed % len(self.KINDS)])

    def test_a_thousand_hosts_with_four_peers_each(self):
        for seed, kind in enumerate(self.KINDS):
            self.check(seed, 1000, 4, kind)
