"""ping on a routed fabric: many flows, the job's traffic class, and routers that say little."""

import collections
import contextlib
import json

from support.fabric import ROCE, FabricTest, Shape, together
from support.harness import CTL
from support.pair import pick
from support.traffic import HUNG, write_bw

DSCP, CLASS = 26, 106
# With 16 flows and two spines, all flows take the same spine once in 30,000 paths.
OUTCOME = "result cause"
PASSED, UNPROVED = ("passed", None), ("unproved", None)
SOME_LOST, BLOCKED = ("failed", "some-flows-lost"), ("failed", "class-blocked")


class PingTest(FabricTest):
    """node1 probes. node2 and node4 are beyond the spines, and node3 is on its own leaf."""

    def ping(self, *arguments, status, variables=(), peers="node[2,4]", timeout=4):
        done = self.hosts[0].run("env", *variables, CTL, "ping", "--json", "--timeout", timeout, peers, *arguments,
                                 status=status)
        return json.loads(done.stdout)["paths"]

    @contextlib.contextmanager
    def servers(self):
        with contextlib.ExitStack() as stack:
            for server in [stack.enter_context(contextlib.closing(host.spawn(CTL, "ping", "--serve")))
                           for host in self.hosts[1::2]]:
                self.assertRegex(server.line(), "^Serving on port")
            yield

    def assert_blamed(self, paths, outcome, router):
        self.assertEqual(pick(paths, OUTCOME), 4 * [outcome], paths)
        self.assertLessEqual({path["last_hop"] for path in paths}, router.addresses)


class Flows(PingTest):
    def test_a_healthy_fabric(self):
        paths = self.ping(status=0, peers="node[1-4]")
        self.assertEqual(pick(paths, "peer_name result flows_step flows flows_lost flows_one_way tclass"),
                         [(f"node{n}", "passed", "ok", 16, 0, True, 0) for n in (2, 2, 3, 3, 4, 4)])
        with self.servers():
            paths = self.ping("--flows", 20, status=0)
        self.assertEqual(pick(paths, "data_step flows flows_lost flows_one_way"), 4 * [("ok", 20, 0, False)])

    def test_the_queue_pairs_use_many_source_ports_and_the_class_in_both_directions(self):
        here, there = self.hosts[:2]
        rules = ("set ports { typeof ip saddr . udp sport . ip dscp; flags dynamic; }; chain c { type filter "
                 "hook forward priority 0; udp dport 4791 meta length gt 4000 add @ports "
                 "{ ip saddr . udp sport . ip dscp }; };")
        here.switch.configure("nft", f"table ip seen {{ {rules} }}")
        self.addCleanup(here.switch.configure, "nft", "delete table ip seen")
        with self.servers():
            self.ping("--tclass", CLASS, status=0, peers=there.rails[0].address)
        listed = json.loads(here.switch.configure("nft", "-j", "list set ip seen ports"))["nftables"][1]["set"]
        seen = collections.Counter((address, dscp) for address, _, dscp in (item["concat"] for item in listed["elem"]))
        self.assertEqual(set(seen), {(host.rails[0].address, "af31") for host in (here, there)})
        self.assertEqual(set(seen.values()), {16})

    def test_a_spine_that_drops_roce(self):
        spine = self.fabric.spines[1]
        with spine.dropping_roce():
            self.assert_blamed(self.ping(status=1), SOME_LOST, spine)
            with self.servers():
                self.assert_blamed(self.ping(status=1), SOME_LOST, spine)
            report = self.hosts[0].run(CTL, "ping", "--timeout", 4, "node2", "node3", status=1).stdout
        self.assertRegex(" ".join(report.split()), r"flows failed \(some-flows-lost\) .* reached is 172\.17\.0\.1\.")
        self.assertIn("2 of 4 paths passed", report)

    def test_a_spine_with_too_small_an_mtu(self):
        spine = self.fabric.spines[0]
        with spine.dropping("meta length gt 1500"):
            self.assert_blamed(self.ping(status=1), SOME_LOST, spine)

    def test_a_spine_that_is_dead_and_silent(self):
        """The leaf before it is the last router to answer. If the answers come back through it, nothing does."""
        with self.fabric.spines[0].dead(), self.servers():
            paths = self.ping(status=1)
        self.assertEqual({path["result"] for path in paths}, {"failed"})
        self.assertLessEqual({path["last_hop"] for path in paths}, {None, *self.hosts[0].switch.addresses})

    def test_loss_on_the_way_back_blames_no_router(self):
        with self.fabric.spines[0].dropping_roce(towards=self.hosts[0].switch), self.servers():
            paths = self.ping(status=1)
        self.assertEqual(pick(paths, "result last_hop"), 4 * [("failed", None)])

    def test_a_broken_link_past_the_last_router_or_on_the_way_back_needs_no_server(self):
        here, far, near = (host.rails[0] for host in self.hosts[:3])
        for peer, match in ((near, f"oifname {near.port} th sport"), (far, f"oifname {here.port} th dport")):
            # The packets of 288 bytes are rdma_cm's one flow, whose loss is a different failure.
            with self.subTest(match), here.host.switch.dropping(
                    f"udp length 288 accept; meta l4proto {{ tcp, udp }} {match} & 1 == 1"):
                self.assertEqual(pick(self.ping(status=1, peers=peer.address, timeout=2), OUTCOME), [SOME_LOST])

    def test_a_peer_that_limits_its_tcp_answers_is_unproved(self):
        peer = self.hosts[2]
        with peer.firewall("tcp dport 14791 limit rate over 2/second burst 3 packets drop"):
            (path,) = self.ping(status=4, peers=peer.rails[0].address, timeout=2)
        self.assertIn("The flows step is unknown", path["message"])

    def test_ways_of_different_lengths_neither_fail_nor_pass(self):
        with self.fabric.leaves_joined():
            self.assertEqual(pick(self.ping(status=4, timeout=2), OUTCOME), 4 * [UNPROVED])

    def test_a_spine_that_lacks_a_route_names_itself(self):
        spine, rail = self.fabric.spines[1], self.hosts[1].rails[0]
        with spine.changed(f"route add unreachable {rail.address}", f"route del {rail.address}"):
            (path,) = self.ping(status=1, peers=rail.address)
        self.assertEqual(path["cause"], "some-flows-lost")
        self.assertIn(path["last_hop"], spine.addresses)

    def test_a_leaf_that_drops_all_roce(self):
        leaf = self.hosts[0].switch
        with leaf.dropping_roce():
            self.assert_blamed(self.ping(status=1), ("failed", "rdma-blocked"), leaf)

    def test_a_router_that_refuses_packets_is_the_last_hop(self):
        peer = self.hosts[1]
        leaf, rail = peer.switch, peer.rails[0]
        reject = f"{ROCE} reject with icmpx admin-prohibited"
        for cause, fault, routers in (
                ("prohibited", leaf.firewall(reject, "forward"), leaf.addresses),
                ("prohibited", peer.firewall(reject), {None}),
                ("unreachable", leaf.firewall("reject with icmpx host-unreachable", "forward"), leaf.addresses),
                ("router-mtu", rail.with_switch_mtu(1500), leaf.addresses)):
            with self.subTest(cause), fault:
                (path,) = self.ping("--flows", 1, status=1, peers=rail.address, timeout=0.5)
                self.assertEqual(path["cause"], cause)
                self.assertIn(path["last_hop"], routers)

    def test_a_peer_that_drops_roce_blames_no_router(self):
        with self.hosts[1].rails[0].dropping_roce():
            paths = self.ping(status=1, peers="node2")
        self.assertEqual(pick(paths, "cause flows_step last_hop"), [("rdma-blocked", "ok", None), (None, "ok", None)])


class QuietRouters(PingTest):
    def test_silent_routers_leave_a_path_unproved_until_the_peer_serves(self):
        with self.fabric.silent_routers():
            paths = self.ping(status=4)
            self.assertEqual(pick(paths, OUTCOME + " flows_step rdma_step"), 4 * [(*UNPROVED, "unknown", "ok")])
            self.assertIn("ping --serve", paths[0]["message"])
            self.assertEqual(pick(self.ping("--flows", 1, status=0), OUTCOME), 4 * [PASSED])
            with self.servers():
                self.assertEqual(pick(self.ping(status=0), OUTCOME), 4 * [PASSED])

    def test_one_silent_spine_hides_nothing(self):
        silent, broken = self.fabric.spines
        with silent.silent():
            self.assertEqual(pick(self.ping(status=0), OUTCOME), 4 * [PASSED])
            with broken.dropping_roce():
                self.assert_blamed(self.ping(status=1), SOME_LOST, broken)

    def test_a_broken_spine_never_passes_behind_silent_routers(self):
        with self.fabric.silent_routers(), self.fabric.spines[0].dropping_roce():
            paths = self.ping(status=None)
            self.assertNotIn(PASSED, pick(paths, OUTCOME))
            for path in (path for path in paths if path["cause"] == "rdma-blocked"):
                self.assertIn("one broken spine would look the same", path["message"])
                self.assertNotIn("rdma link del", path["check_there"])
            with self.servers():
                self.assertEqual(pick(self.ping(status=1), "result last_hop"), 4 * [("failed", None)])

    def test_routers_that_answer_only_some_packets_cause_no_alarm(self):
        expiry = "icmp type time-exceeded"
        last = self.hosts[1].switch
        for name, quiet in (("Linux's limit", self.fabric.rate_limited_routers),
                            ("at random", lambda: last.firewall(f"{expiry} numgen random mod 2 0 drop", "output")),
                            ("a fast limit", lambda: last.firewall(
                                f"{expiry} limit rate over 100/second burst 1 packets drop", "output")),
                            ("for some flows, as a pair of routers with a silent half does", lambda: last.firewall(
                                f"{expiry} @th,239,1 0 drop", "output"))):
            with self.subTest(name), quiet():
                self.assertLessEqual(set(pick(self.ping(status=None), OUTCOME)), {PASSED, UNPROVED})


class Classes(PingTest):
    def test_a_leaf_that_drops_the_jobs_class(self):
        here, there = self.hosts[:2]
        for leaf in (here.switch, there.switch):
            with self.subTest(leaf), leaf.dropping_dscp(DSCP):
                paths = self.ping(status=1, variables=[f"NCCL_IB_TC={CLASS}"])
                self.assert_blamed(paths, BLOCKED, leaf)
                self.assertEqual({path["tclass"] for path in paths}, {CLASS})
        with there.switch.dropping_dscp(DSCP):
            self.assertFalse(write_bw(here.rails[0], there.rails[0], CLASS, HUNG))
            self.assertEqual(pick(self.ping("--tclass", 0, status=0, variables=[f"NCCL_IB_TC={CLASS}"]), OUTCOME),
                             4 * [PASSED])

    def test_a_class_that_is_dropped_only_on_the_way_back(self):
        with self.hosts[0].switch.dropping(f"ip daddr {self.hosts[0].rails[0].address} ip dscp {DSCP}"), self.servers():
            paths = self.ping("--tclass", CLASS, status=1, peers="node2")
        self.assertEqual(pick(paths, OUTCOME), [BLOCKED, PASSED])

    def test_each_class_of_the_job_is_tested(self):
        (conf := self.directory_of_nobody() / "nccl.conf").write_text("NCCL_IB_TC=96\n")
        with self.hosts[1].switch.dropping_dscp(DSCP):
            paths = self.ping(status=1, variables=[f"NCCL_CONF_FILE={conf}", f"UCX_IB_TRAFFIC_CLASS={CLASS}"],
                              peers=self.hosts[1].rails[0].address)
        self.assertEqual(pick(paths, "tclass cause"), [(96, None), (CLASS, "class-blocked")])


class OverIpv6(PingTest):
    shape = Shape(ipv6=True)

    def test_flows_and_classes(self):
        self.assertEqual(pick(self.ping("--tclass", CLASS, status=0), "result flows"), 4 * [("passed", 16)])
        spine, leaf = self.fabric.spines[0], self.hosts[1].switch
        with spine.dropping_roce():
            self.assert_blamed(self.ping(status=1), SOME_LOST, spine)
        with leaf.dropping_dscp(DSCP):
            self.assert_blamed(self.ping("--tclass", CLASS, status=1), BLOCKED, leaf)


class Planes(PingTest):
    def test_check_pairs_rails_by_their_addresses_and_not_by_their_order(self):
        """Each rail has a route to the other rail too, but the leaves drop what takes it."""
        hosts, directory = self.hosts[:2], self.directory_of_nobody()
        across = "ip saddr 10.0.0.0/16 ip daddr 10.1.0.0/16 drop; ip saddr 10.1.0.0/16 ip daddr 10.0.0.0/16"
        with contextlib.ExitStack() as stack:
            stack.enter_context(together(rail.routed_by_source() for host in hosts for rail in host.rails))
            stack.enter_context(together(leaf.dropping(across) for leaf in self.fabric.leaves))
            stack.enter_context(hosts[1].rails[0].renamed("rxe2_9"))
            nodes = [stack.enter_context(contextlib.closing(host.spawn(CTL, "check", "--dir", directory, "--hosts", 2)))
                     for host in hosts]
            statuses = [node.wait(120) for node in nodes]
            self.assertEqual(statuses, [0, 0], [node.popen.stdout.readall() for node in nodes])
