"""rdma-mapctl compare on the results of ping from made-up clusters."""

import itertools
import json
import random

from support.compare import PingTest
from support.harness import ROOT, TestCase, ctl, ctl_json
from support.pings import DOWN_REASONS, LATER_MEMBERS, LAYOUTS, STEP_OF, Fabric, Port
from support.recorded import ODD_NAMES, Recording, gpu_node

SAMPLE = ROOT / "tests/formats/ping-1.json"


class Simulator(TestCase):
    def test_it_writes_the_keys_that_ping_does(self):
        real = json.JSONDecoder().raw_decode(SAMPLE.read_text())[0]
        for cause in (None, *STEP_OF):
            made = Fabric(2).fail(lambda a, b: True, cause).result(0)
            self.assertEqual(set(made), set(real))
            for key in ("rails", "paths"):
                self.assertEqual(set(made[key][0]) - LATER_MEMBERS, set(real[key][0]))

    def test_its_causes_are_documented(self):
        words = "".join((ROOT / f"man/rdma-mapctl{page}.8").read_text() for page in ("", "-ping", "-compare")).split()
        self.assertEqual(set(STEP_OF) - set(words), set())


class Culprits(PingTest):
    def test_a_healthy_cluster(self):
        self.assertEqual(self.compare(Fabric(4)), [])
        self.assertEqual(self.told["notes"], [])
        self.assertEqual([(each["name"], each["paths"], each["failed"]) for each in self.told["results"]],
                         [(f"node{number}", 12, 0) for number in range(4)])
        self.assertIn("\nNo findings in 48 paths from 4 hosts.\n", ctl("compare", *self.files(Fabric(4))).stdout)

    def test_a_dead_port(self):
        self.assertEqual(self.compare(Fabric(3).cut(Port(2, 1))), [("port-unreachable", "node2 mlx5_1:1")])
        self.assert_says("Nor does any path from it. Its peers work with others. The address is 10.1.0.3, on rail1.")
        self.assert_says("no-neighbour (4)")
        self.assert_says("Check on node2: the target's cable.", "fix")

    def test_failures_in_one_direction(self):
        for fault, expected in (
                (lambda source, target: target == Port(1, 2), ("port-unreachable", "node1 mlx5_2:1")),
                (lambda source, target: source == Port(1, 2), ("port-reaches-none", "node1 mlx5_2:1")),
                (lambda source, target: target.host == 1, ("host-unreachable", "node1")),
                (lambda source, target: source.host == 1, ("host-reaches-none", "node1"))):
            self.assertEqual(self.compare(Fabric(3).fail(fault, "rdma-blocked")), [expected])
            self.assert_says("it do work")

    def test_a_port_that_is_down_is_known_from_two_hosts(self):
        for layout, reason in itertools.product(LAYOUTS, DOWN_REASONS):
            fabric = Fabric(2, layout=layout)
            fabric.down_reason = reason
            fabric.down.add(Port(1, 3))
            self.assertEqual(self.compare(fabric), [("port-down", "node1 mlx5_3:1")])

    def test_a_port_that_is_down_and_that_no_path_met(self):
        fabric = Fabric(3)
        fabric.down.add(Port(1, 3))
        results = fabric.results()
        for result in results:
            result["paths"] = [path for path in result["paths"] if not path["cause"]]
        self.assertEqual(self.compare(results), [("port-down", "node1 mlx5_3:1")])

    def test_a_rail_or_a_host_that_is_down_throughout(self):
        fabric = Fabric(5)
        fabric.down = {Port(host, 2) for host in range(5)}
        self.assertEqual(self.compare(fabric), [("rail-fails", "10.2.0.0/16")])
        fabric.down = {Port(3, rail) for rail in range(4)}
        self.assertEqual(self.compare(fabric), [("host-unreachable", "node3")])

    def test_a_hung_host_with_no_file_or_an_empty_one(self):
        fabric = Fabric(3).hang(1)
        self.assertEqual(self.compare(fabric), [("host-unreachable", "node1")])
        self.assertEqual(self.groups(), {"wrote no result": ["node1"]})
        (self.tmp / "node1.json").write_text("")
        self.assertEqual(self.compare(fabric, self.tmp / "node1.json"),
                         [("host-unreachable", "node1"), ("no-result", "empty files")])
        self.assertEqual(self.compare(Fabric(3), self.tmp / "node1.json"), [("no-result", "empty files")])

    def test_a_recording_names_the_addresses_of_a_silent_host(self):
        fabric = Fabric(3, rails=2).hang(2)
        fabric.names_peers = False
        self.assertEqual(self.compare(fabric), [("port-unreachable", "10.0.0.3"), ("port-unreachable", "10.1.0.3")])
        nodes = [gpu_node(number) for number in range(3)]
        nodes[0].link("rail5")["mtu"] = 8000
        recordings = [node.save(self.tmp / f"{number}.json") for number, node in enumerate(nodes)]
        self.assertEqual(self.compare(fabric, *recordings),
                         [("host-unreachable", "node2"), ("mtu-differs", "10.5.0.0/16")])
        self.assertEqual([each["name"] for each in self.told["results"]], ["node0", "node1"])

    def test_a_bad_rail_and_a_bad_port(self):
        for layout, rail in (("subnets", "10.2.0.0/16"), ("flat", "rail2"), ("routed", "rail2")):
            fabric = Fabric(4, layout=layout).cut(Port(1, 0)).fail(lambda source, target: target.rail == 2)
            self.assertEqual(self.compare(fabric), [("port-unreachable", "node1 mlx5_0:1"), ("rail-fails", rail)])

    def test_rails_that_are_not_joined(self):
        for layout in LAYOUTS:
            fabric = Fabric(4, layout=layout, every_rail=True)
            self.assertEqual(self.compare(fabric), [])
            fabric.fail(lambda source, target: source.rail != target.rail)
            self.assertEqual(self.compare(fabric), [("cross-rail-fails", "all rails")])
            self.assertEqual(self.compare(fabric.cut(Port(3, 1))),
                             [("cross-rail-fails", "all rails"), ("port-unreachable", "node3 mlx5_1:1")])

    def test_unjoined_rails_on_a_host_with_other_names(self):
        for layout in LAYOUTS:
            results = Fabric(4, layout=layout, every_rail=True).fail(lambda a, b: a.rail != b.rail).results()
            for each in results[2]["rails"] + results[2]["paths"]:
                each.update(netdev=f"odd-{each['netdev']}", device=f"odd-{each['device']}")
            self.assertEqual(self.compare(results), [("cross-rail-fails", "all rails")])

    def test_two_planes(self):
        fabric = Fabric(3, layout="routed", every_rail=True).fail(lambda a, b: a.rail // 2 != b.rail // 2)
        self.assertEqual(self.compare(fabric), [("cross-rail-fails", "all rails")])
        self.assertEqual(set(self.groups()), {f"rail{a} and rail{b}" for a in (0, 1) for b in (2, 3)})

    def test_a_bad_pair(self):
        fabric = Fabric(4).fail(lambda a, b: {a, b} == {Port(0, 1), Port(3, 1)})
        self.assertEqual(self.compare(fabric), [("pair-fails", "node0 and node3")])
        self.assert_says("between them")
        self.assertEqual(self.groups(), {"cannot reach node0 mlx5_1:1": ["node3"],
                                         "cannot reach node3 mlx5_1:1": ["node0"]})

    def test_two_hosts_cannot_tell(self):
        for ports in ([Port(1, 1)], [Port(1, rail) for rail in range(4)]):
            self.assertEqual(self.compare(Fabric(2).cut(*ports)), [("pair-fails", "node0 and node1")])
            self.assert_says("cannot tell")

    def test_the_result_of_one_host(self):
        self.assertEqual(self.compare([Fabric(5).cut(Port(3, 1)).result(0)]), [("pair-fails", "node0 and node3")])
        self.assert_says("node3 is the likelier")
        self.assertEqual(self.compare([Fabric(9).cut(Port(0, 1)).result(0)]), [("port-reaches-none", "node0 mlx5_1:1")])
        self.assert_says("the switches may be at fault")
        self.assertEqual(self.compare([Fabric(9).fail(lambda a, b: True).result(0)]), [("all-paths-fail", "all rails")])
        self.assert_says("starts or ends at node0")

    def test_clients_that_ping_one_server(self):
        fabric = Fabric(5).cut(Port(0, 1))
        fabric.peers = {host: [0] for host in range(1, 5)}
        self.assertEqual(self.compare(fabric), [("port-unreachable", "node0 10.1.0.1")])
        self.assertEqual(self.compare(fabric.hang(0)), [("host-unreachable", "node0")])

    def test_no_port_is_blamed_for_loss_or_a_split_in_a_sparse_sample(self):
        chance = random.Random(1)
        fabric = Fabric(100, 2, sample=3).fail(lambda a, b: a.rail == 1 and chance.random() < 0.3).cut(Port(7, 0))
        self.assertEqual(self.compare(fabric), [("paths-fail", "all rails"), ("port-unreachable", "node7 mlx5_0:1")])
        fabric = Fabric(100, 2, sample=16).fail(lambda a, b: a.rail == 1 and a.host // 16 != b.host // 16)
        self.assertEqual(set(self.compare(fabric)) - {("paths-fail", "all rails")}, {("fabric-split", "10.1.0.0/16")})

    def test_a_ring(self):
        fabric = Fabric(6).cut(Port(2, 0))
        fabric.peers = {host: [(host + 1) % 6] for host in range(6)}
        self.assertEqual(self.compare(fabric), [("port-unreachable", "node2 mlx5_0:1")])

    def test_two_groups(self):
        for rails, subject in ((range(4), "all rails"), ([1], "10.1.0.0/16")):
            fabric = Fabric(5).fail(lambda a, b: (a.host < 3) != (b.host < 3) and a.rail in rails)
            self.assertEqual(self.compare(fabric), [("fabric-split", subject)])
            self.assertEqual(list(self.groups().values()), [["node0", "node1", "node2"], ["node3", "node4"]])
        fabric = Fabric(8).fail(lambda a, b: (a.host < 4) != (b.host < 4)).cut(Port(2, 3))
        self.assertEqual(self.compare(fabric), [("fabric-split", "all rails"), ("port-unreachable", "node2 mlx5_3:1")])

    def test_everything_fails(self):
        self.assertEqual(self.compare(Fabric(5).fail(lambda a, b: True)), [("all-paths-fail", "all rails")])
        self.assertEqual(self.compare(Fabric(5).fail(lambda a, b: True, "no-route")), [("no-route", "all rails")])

    def test_a_recorded_peer_without_an_address(self):
        bare = Recording("infiniband")
        bare.host["hostname"] = "node3"
        recording = bare.save(self.tmp / "bare.json")
        for cause, own in (("no-ipoib", "no-ipoib"), ("peer-has-no-address", "no-route")):
            fabric = Fabric(4, 1).fail(lambda a, b: b.host == 3, cause).fail(lambda a, b: a.host == 3, own)
            results = fabric.results()
            results[3]["rails"] = []
            for result in results[:3]:
                result["paths"][-1]["peer"] = None
            for given, more in ((results[:1], []), (results[:3], []), (results, []), (results, [recording])):
                self.assertEqual(self.compare(given, *more), [("no-address", "node3")])

    def test_a_host_that_lacks_a_route(self):
        fabric = Fabric(4).fail(lambda source, target: source == Port(2, 1), "no-route")
        self.assertEqual(self.compare(fabric), [("no-route", "node2")])
        self.assertEqual(self.groups(), {"no route for 3 paths on 10.1.0.0/16": ["node2"]})

    def test_hosts_that_lost_a_card(self):
        for lost, subjects in (({Port(2, 3)}, ["node2"]), ({Port(2, 3), Port(2, 1)}, ["node2"]),
                               ({Port(2, 3), Port(4, 3)}, ["10.3.0.0/16"]),
                               ({Port(2, 3), Port(4, 1)}, ["node2", "node4"])):
            fabric = Fabric(6).fail(lambda source, target: source in lost, "no-route")
            results, gone = fabric.results(), {fabric.layout(port)[0] for port in lost}
            for result in results:
                result["rails"] = [rail for rail in result["rails"] if rail["address"] not in gone]
                result["paths"] = [path for path in result["paths"] if path["peer"] not in gone]
            self.assertEqual(self.compare(results), [("no-route", subject) for subject in subjects])

    def test_a_port_that_fails_with_half_its_peers(self):
        fabric = Fabric(10).fail(lambda a, b: Port(0, 1) in (a, b) and (a.host + b.host) % 2 == 1)
        self.assertEqual(self.compare(fabric), [("port-unreliable", "node0 mlx5_1:1")])

    def test_the_ports_of_a_dead_switch_are_one_finding(self):
        self.assertEqual(self.compare(Fabric(30).cut(*(Port(host, 1) for host in range(12)))),
                         [("port-unreachable", "10.1.0.0/16")])
        self.assertEqual(sorted(self.groups()["mlx5_1:1"]), sorted(f"node{host}" for host in range(12)))

    def test_two_addresses_of_a_port_are_one_finding(self):
        results = Fabric(3).cut(Port(2, 1)).results()
        for result in results:
            second = json.loads(json.dumps(result).replace('"10.', '"11.'))
            result["rails"] += second["rails"]
            result["paths"] += second["paths"]
        self.assertEqual(self.compare(results), [("port-unreachable", "node2 mlx5_1:1")])

    def test_scattered_failures_are_all_listed_and_the_text_is_short(self):
        fabric = Fabric(30).fail(lambda a, b: a.rail == 0 and b.host == (a.host + 7) % 30).cut(Port(5, 2))
        self.assertEqual(self.compare(fabric), [("paths-fail", "all rails"), ("port-unreachable", "node5 mlx5_2:1")])
        self.assertEqual(len(self.told["findings"][1]["groups"]), 30)
        self.assertLess(ctl("compare", *self.files(fabric), status=1).stdout.count("\n"), 40)

    def test_planted_faults_are_named_and_nothing_else(self):
        for seed in range(60):
            chance = random.Random(seed)
            count, layout, every_rail = chance.randint(10, 14), chance.choice(list(LAYOUTS)), seed % 5 == 0
            fabric = Fabric(count, 3, layout, chance.choice([None, 8]), every_rail, seed)
            expected, rails = [], [0, 1, 2]
            if every_rail:
                fabric.fail(lambda a, b: a.rail != b.rail)
                expected.append(("cross-rail-fails", "all rails"))
            if chance.random() < 0.3:
                fabric.fail(lambda a, b: a.rail == 2)
                expected.append(("rail-fails", "10.2.0.0/16" if layout == "subnets" else "rail2"))
                rails.pop()
            for host in chance.sample(range(count), chance.randint(0, 3)):
                expected.append(self.plant(fabric, Port(host, chance.choice(rails)), chance.randrange(5)))
            with self.subTest(seed=seed):
                self.assertEqual(self.compare(fabric), sorted(expected))

    def test_a_failed_path_always_gives_a_finding(self):
        for seed in range(300):
            chance = random.Random(seed)
            fabric = Fabric(chance.randint(2, 5), chance.randint(1, 3), chance.choice(list(LAYOUTS)),
                            chance.choice([None, 1]), seed % 3 == 0, seed)
            ports = [Port(host, rail) for host in fabric.peers for rail in range(fabric.rails)]
            addresses = {port: fabric.layout(port) for port in ports}
            shared = chance.choice([("fe80::1", 64), addresses[ports[0]]])
            addresses.update(dict.fromkeys(chance.sample(ports, chance.randint(0, 2)), shared))
            fabric.layout = addresses.get
            pairs = [pair for host in fabric.peers for pair in fabric.pairs(host)]
            for pair in chance.choices(pairs, k=chance.randint(1, 5)):
                fabric.fail(lambda *ends, pair=pair: ends == pair, chance.choice(list(STEP_OF)))
            with self.subTest(seed=seed):
                self.assertNotEqual(self.compare(fabric), [])

    def plant(self, fabric, port, kind):
        if kind == 0:
            fabric.hang(port.host)
            return "host-unreachable", f"node{port.host}"
        if kind == 1:
            fabric.down.add(port)
            return "port-down", str(port)
        if kind == 2:
            fabric.fail(lambda source, target: source == port, "rdma-blocked")
            return "port-reaches-none", str(port)
        fabric.fail(lambda source, target: target == port or (kind == 3 and source == port), "mtu-black-hole")
        return "port-unreachable", str(port)


class Gaps(PingTest):
    def test_a_host_that_cannot_probe_is_no_fault_of_a_path(self):
        for cause in ("cannot-probe", "neighbour-table-full"):
            with self.subTest(cause):
                fabric = Fabric(3).fail(lambda source, target: source.host == 1, cause)
                self.assertEqual(self.compare(fabric), [("cannot-probe", "hosts")])
                self.assertEqual(self.groups(), {f"The probe ended with {cause}.": ["node1"]})

    def test_a_run_that_was_interrupted(self):
        results = Fabric(3).cut(Port(2, 1)).results()
        for result in results:
            done = [path for path in result["paths"] if not path["cause"]]
            result.update(unfinished=len(result["paths"]) - len(done), paths=done)
        for more in ([], Fabric(3).results()):
            self.assertEqual(self.compare(more + results), [("unfinished", "hosts")])
            self.assertEqual(self.groups(), {"1 path unfinished": ["node0", "node1"], "2 paths unfinished": ["node2"]})

    def test_steps_that_ping_could_not_judge(self):
        fabric = Fabric(2)
        for step in ("mtu", "flows", "data", "rdma"):
            fabric.unknown = {step}
            self.status_without_findings = 4 if step == "rdma" else 0
            self.assertEqual(self.compare(fabric), [])
            self.assertEqual([(each["id"], each["subject"]) for each in self.told["notes"]], [("step-unknown", step)])
            self.assertEqual(self.groups("notes"), {"4 paths": ["node0", "node1"]})
            self.assertRegex(self.told["notes"][0]["fix"], "--serve.*--data")
        text = ctl("compare", *self.files(fabric), status=4).stdout
        self.assertIn("node0    -      0/4?\n", text)
        self.assertIn("\nNothing failed in 8 paths from 2 hosts; 8 paths unproved; 1 note.\n", text)
        self.assertIn("node0    -      0/4?\n", ctl("compare", *self.files(fabric.cut(Port(1, 1))), status=1).stdout)

    def test_ports_that_ping_left_out(self):
        lines = [f"node{host} has no IPoIB address on mlx5_7:1 (LID {host})" for host in range(40)]
        results = [{**result, "left_out": lines} for result in Fabric(2).results()]
        self.assertEqual(self.compare(results * 2), [])
        self.assertEqual(self.groups("notes"), dict.fromkeys(lines, ["node0", "node1"]))
        text = ctl("compare", *self.files(results)).stdout
        self.assertEqual((text.count("no IPoIB"), text.count("No findings")), (8, 0))

    def test_a_server_is_no_fault_of_the_path(self):
        for cause in ("no-server", "server-failed"):
            fabric = Fabric(4).fail(lambda a, b: b.host == 2, cause)
            self.assertEqual(self.compare(fabric), [(cause, "node2")])
            self.assertIn("node0    -      ok     0/4?   ok\n", ctl("compare", *self.files(fabric), status=1).stdout)
            self.assertEqual(self.compare(Fabric(3).cut(Port(1, 1)).fail(lambda a, b: True, cause)),
                             sorted([("port-unreachable", "node1 mlx5_1:1"), *((cause, f"node{n}") for n in range(3))]))
            self.assertEqual(self.compare(Fabric(9, 1).fail(lambda a, b: True, cause)), [(cause, "all rails")])

    def test_results_with_no_paths(self):
        fabric = Fabric(3)
        fabric.peers[2] = []
        self.assertEqual(self.compare(fabric), [])
        self.assertEqual(self.groups("notes"), {"tried by others": ["node2"]})
        results = Fabric(2).fail(lambda a, b: True).results()
        for path in results[0]["paths"] + results[1]["paths"]:
            path["local"] = True
        self.assertEqual(self.compare(results), [("not-tested", "hosts")])

    def test_ports_that_no_path_met(self):
        results = Fabric(2).results()
        for result in results:
            result["paths"].pop()
        self.assertEqual(self.compare(results), [])
        self.assertEqual(self.groups("notes"), {"mlx5_3:1": ["node0", "node1"]})

    def test_an_address_on_two_hosts(self):
        results = Fabric(3).results()
        results[2]["rails"].append(results[0]["rails"][0])
        self.assertEqual(self.compare(results), [("duplicate-address", "10.0.0.1")])

    def test_an_address_on_two_hosts_explains_its_failed_paths(self):
        fabric = Fabric(4).cut(Port(3, 1))
        fabric.layout = lambda port: LAYOUTS["subnets"](Port(2, 1) if port == Port(3, 1) else port)
        self.assertEqual(self.compare(fabric), [("duplicate-address", "10.1.0.3")])

    def test_a_link_local_address_on_two_hosts_excuses_no_failure(self):
        results = Fabric(3).fail(lambda source, target: source == Port(2, 1), "rdma-blocked").results()
        for result in results:
            for each in result["rails"] + result["paths"]:
                if each["netdev"] == "rail1":
                    each.update(address="fe80::1", prefix_len=64)
        self.assertEqual(self.compare(results), [("port-reaches-none", "node2 mlx5_1:1")])

    def test_two_runs_are_one_host_and_namesakes_are_two(self):
        results = Fabric(3).cut(Port(2, 1)).results()
        self.assertEqual(self.compare(results * 2), [("port-unreachable", "node2 mlx5_1:1")])
        self.assertEqual(len(self.told["results"]), 3)
        for result in results:
            result["hostname"] = "localhost"
        self.assertEqual(self.compare(results), [("port-unreachable", f"{self.tmp}/ping-2.json mlx5_1:1")])


class Text(PingTest):
    def test_the_matrix(self):
        text = ctl("compare", *self.files(Fabric(4).cut(Port(1, 0)).hang(3)), status=1).stdout
        self.assertEqual(text.splitlines()[:5], ["FROM\\TO  node0  node1  node2  node3",
                                                 "node0    -      3/4    ok     0/4",
                                                 "node1    3/4    -      3/4    0/4",
                                                 "node2    ok     3/4    -      0/4",
                                                 "node3    -      -      -      -"])

    def test_long_names_get_numbered_columns(self):
        results = Fabric(3).results()
        for result in results:
            result["hostname"] += ".rack-17.hall-2.example.org"
        self.assertEqual([line.split() for line in ctl("compare", *self.files(results)).stdout.splitlines()[:2]],
                         [["FROM\\TO", "1", "2", "3"], ["1", results[0]["hostname"], "-", "ok", "ok"]])

    def test_a_large_cluster_has_no_matrix(self):
        self.assertEqual(ctl("compare", *self.files(Fabric(13, 1))).stdout,
                         "No findings in 156 paths from 13 hosts.\n")

    def test_names_stay_text(self):
        results = Fabric(3).cut(Port(2, 1)).results()
        for name in (*ODD_NAMES, "\033[2J%s"):
            results[2]["hostname"] = results[0]["paths"][5]["message"] = name
            self.assertEqual(self.compare(results), [("port-unreachable", f"{name} mlx5_1:1")])
            self.assertNotIn("\033", ctl("compare", *self.files(results), status=1).stdout)


class Files(PingTest):
    def setUp(self):
        super().setUp()
        self.texts = [json.dumps(each, indent=1) + "\n" for each in Fabric(3).cut(Port(2, 1)).results()]
        self.path = self.tmp / "all.json"

    def refusal(self, text):
        self.path.write_text(text)
        done = ctl("compare", self.path, status=2)
        self.assertEqual(done.stdout, "")
        return done.stderr

    def test_the_sample_of_version_1(self):
        told = ctl_json("compare", SAMPLE, status=1)
        self.assertEqual([(each["id"], each["subject"]) for each in told["findings"]],
                         [("port-down", "node2 rxe0:1")])

    def test_documents_one_after_another(self):
        whole = "".join(self.texts)
        for data in (whole.encode(), whole.replace("\n", "").encode(), whole.replace("\n", "\r\n").encode("utf-16")):
            self.path.write_bytes(data)
            self.assertEqual(self.compare([], self.path), [("port-unreachable", "node2 mlx5_1:1")])
        self.assertIn("node2 mlx5_1:1", ctl("compare", "-", stdin=whole, status=1).stdout)

    def test_a_banner_before_a_result_is_skipped(self):
        self.path.write_text("Welcome to node0!\n\n" + self.texts[0])
        (others := self.tmp / "others.json").write_text("".join(self.texts[1:]))
        self.assertEqual(self.compare([], self.path, others), [("port-unreachable", "node2 mlx5_1:1")])
        self.assertEqual(len(self.told["results"]), 3)

    def test_a_bad_document_among_several_is_named_by_its_line(self):
        line = self.texts[0].count("\n") + 1
        said = self.refusal(self.texts[0] + self.texts[1].replace('"paths"', '"ways"'))
        self.assertIn(f"{self.path}:{line}: paths: expected an array", said)

    def test_the_prefixes_of_launchers(self):
        for prefix in ("node-1.example: ", " 0: "):
            said = self.refusal("".join(prefix + line for line in self.texts[0].splitlines(True)))
            self.assertIn("line 1: not JSON", said)
            self.assertIn("no prefix", said)

    def test_files_that_are_cut_short_or_mixed(self):
        self.assertIn("cut short", self.refusal(self.texts[0] + self.texts[1][:900]))
        self.assertIn("mixed", self.refusal(self.texts[0][:900] + self.texts[1] + self.texts[0][900:]))
        line = self.texts[0].count("\n") + 1
        self.assertIn(f"line {line}: not JSON", self.refusal(self.texts[0] + "srun: error: node1: task 1: Killed\n"))

    def test_a_bad_member_is_named(self):
        for old, new, cause in (('"ping": 1', '"ping": 2', "version 2"), ('"paths"', '"ways"', "paths: expected"),
                                ('"failed_step"', '"failed"', "paths[0].failed_step: is missing"),
                                ('"peer": "10.0.0.2"', '"peer": "ten"', "paths[0].peer"),
                                ('"prefix_len": 16', '"prefix_len": 99', "rails[0]"),
                                ('"ping"', '"pong"', "nor a result of ping")):
            self.assertIn(cause, self.refusal(self.texts[0].replace(old, new)))
