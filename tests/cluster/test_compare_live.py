"""rdma-mapctl compare on the recordings and ping results of a routed cluster."""

import json
from concurrent.futures import ThreadPoolExecutor

from support.fabric import FabricTest, Shape
from support.harness import CTL, ctl


class Compare(FabricTest):
    shape = Shape(hosts=4)

    def setUp(self):
        super().setUp()
        self.tmp.chmod(0o755)

    def collect(self, directory, *arguments):
        """Runs the command on all hosts at once, and keeps each host's output in the directory."""
        def save(host):
            (self.tmp / directory / host.name).write_text(host.run(CTL, *arguments, status=None).stdout)

        (self.tmp / directory).mkdir(exist_ok=True)
        with ThreadPoolExecutor(len(self.hosts)) as pool:
            list(pool.map(save, self.hosts))
        return self.tmp / directory

    def compare(self, *directories):
        done = ctl("--json", "compare", *directories, status=None)
        self.told = json.loads(done.stdout)
        self.assertEqual(done.returncode, 1 if self.told["findings"] else 0, done.stdout)
        return [(finding["id"], finding["subject"]) for finding in self.told["findings"]]

    def examine(self, *options):
        hosts = self.collect("hosts", "record")
        return self.compare(hosts, self.collect("pings", "ping", "--json", *options, *sorted(hosts.iterdir())))

    def test_a_healthy_cluster(self):
        self.assertEqual(self.examine(), [])
        self.assertEqual([(each["paths"], each["failed"]) for each in self.told["results"]], [(6, 0)] * 4)

    def test_a_cable_is_out(self):
        with self.hosts[2].rails[1].dead():
            self.assertEqual(self.examine(), [("missing-rail", "routed eth1"), ("port-down", "node3 rxe3_1:1")])

    def test_a_switch_port_with_a_small_mtu(self):
        with self.hosts[1].rails[0].with_switch_mtu(1500):
            self.assertEqual(self.examine(), [("port-unreachable", "node2 rxe2_0:1")])

    def test_a_firewall(self):
        with self.hosts[3].rails[0].dropping_roce(), self.hosts[3].rails[1].dropping_roce():
            self.assertEqual(self.examine(), [("host-unreachable", "node4")])

    def assert_names(self, router, *options):
        (finding_id, subject), = self.examine(*options)
        self.assertEqual(finding_id, "router-drops")
        self.assertLessEqual({subject, *(group["value"] for group in self.told["findings"][0]["groups"])},
                             router.addresses)

    def test_a_spine_that_drops_roce(self):
        with self.fabric.spines[1].dropping_roce():
            self.assert_names(self.fabric.spines[1])

    def test_a_leaf_that_drops_the_class(self):
        with self.fabric.leaves[0].dropping_dscp(26):
            self.assert_names(self.fabric.leaves[0], "--tclass", 106)

    def test_a_host_that_drops_the_class(self):
        with self.hosts[2].firewall("ip dscp 26 drop"):
            self.assertEqual(self.examine("--tclass", 106), [("host-unreachable", "node3")])
        self.assertIn("Traffic class 106 (DSCP 26) is blocked", self.told["findings"][0]["evidence"])

    def test_what_changed(self):
        before = self.collect("before", "record")
        with self.hosts[0].rails[0].with_mtu(8000):
            self.assertEqual(self.compare(before, self.collect("after", "record")), [("mtu-differs", "routed eth0")])
        changed, = (note for note in self.told["notes"] if note["id"] == "changed")
        self.assertEqual(changed["groups"], [{"value": "no change", "hosts": ["node2", "node3", "node4"]},
                                             {"value": "MTU of address 10.0.1.1 was 9000, is 8000",
                                              "hosts": ["node1"]}])
