"""rdma-mapctl compare on small clusters of recorded hosts."""

import re

from support.harness import HOSTS, ROOT, ctl, ctl_json
from support.recorded import ODD_NAMES, RecordedTest, Recording, gpu_node


def ipoib_node(number):
    host = Recording("ipoib")
    host.host["hostname"] = f"node{number}"
    for address in host.host["addresses"][2:]:
        address["address"] = f"{address['address'][:-1]}{number + 1}"
    return host


class Compare(RecordedTest):
    def setUp(self):
        super().setUp()
        self.nodes = [gpu_node(number) for number in range(3)]

    def compare(self, *options):
        """Returns the groups of each finding, by its id and subject."""
        files = [node.save(self.tmp / f"{i}.json") for i, node in enumerate(self.nodes)]
        told = ctl_json("compare", *options, *files, status=None)["findings"]
        text = ctl("compare", *options, *files, status=1 if told else 0).stdout
        for finding in told:
            self.assertIn(f"{finding['id']}: {finding['subject']}\n", text)
            self.assertIn(finding["groups"][-1]["hosts"][0], text)
        return {(finding["id"], finding["subject"]):
                [(group["value"], *group["hosts"]) for group in finding["groups"]] for finding in told}

    def test_equal_hosts_may_share_addresses_that_are_on_no_port(self):
        self.assertEqual(self.compare(), {})

    def test_device_numbers_differ_between_nodes(self):
        told = ctl_json("compare", HOSTS / "gpu-node-a.json", HOSTS / "gpu-node-b.json")
        self.assertEqual(told["findings"], [])
        note = next(note for note in told["notes"] if note["id"] == "device-name-differs")
        self.assertEqual((note["subject"], note["groups"]),
                         ("10.8.1.0/24", [{"value": "mlx5_1:1", "hosts": ["gpu-node-a"]},
                                          {"value": "mlx5_5:1", "hosts": ["gpu-node-b"]}]))

    def test_a_rail_that_is_missing_or_down(self):
        self.nodes[1].remove_address("10.2.0.2")
        self.nodes[2].unplug("rail1", "mlx5_1")
        self.assertEqual(self.compare(), {
            ("missing-rail", "10.1.0.0/16"): [("1 active port", "node0", "node1"),
                                              ("none (no-carrier)", "node2")],
            ("missing-rail", "10.2.0.0/16"): [("1 active port", "node0", "node2"), ("none", "node1")]})

    def test_a_mistyped_address(self):
        self.nodes[1].remove_address("10.0.0.2").add_address("rail0", "10.90.0.2/16", "mlx5_0")
        self.assertEqual(list(self.compare()),
                         [("missing-rail", "10.0.0.0/16"), ("rare-subnet", "10.90.0.0/16")])

    def test_one_host_with_rdma_on_the_management_network(self):
        self.nodes[0].add_address("rail0", "192.0.2.99/24", "mlx5_0")
        self.assertEqual(list(self.compare()), [("rare-subnet", "192.0.2.0/24")])

    def test_seven_rails_in_one_subnet(self):
        self.nodes[1].unplug("rail1", "mlx5_1")
        self.assertEqual(self.compare("--subnet", "10.0.0.0/8"), {
            ("missing-rail", "10.0.0.0/8"): [("8 active ports", "node0", "node2"),
                                             ("7 active ports", "node1")]})

    def test_a_routed_fabric_with_a_link_for_each_port(self):
        for number, node in enumerate(self.nodes):
            self.nodes[number] = node = gpu_node(250 * number)
            for address in node.host["addresses"]:
                if address["prefix_len"] == 16:
                    address["prefix_len"] = 31
        self.nodes[1].link("rail0")["mtu"] = 8000
        self.assertEqual(list(self.compare()), [("mtu-differs", "routed rail0")])
        self.assertEqual(list(self.compare("--subnet", "10.0.0.0/16")), [("mtu-differs", "10.0.0.0/16")])
        self.nodes[2].unplug("rail1", "mlx5_1")
        self.assertEqual(self.compare()["missing-port", "all subnets"][1], ("7 active ports", "node500"))

    def test_mtus_types_and_indices(self):
        self.nodes[0].link("rail0")["mtu"] = 1500
        self.nodes[0].port("mlx5_0")["active_mtu"] = 1024
        self.nodes[1].add_address("rail1", "fe80::77/64", "mlx5_1", at=2)
        self.nodes[2].port("mlx5_6")["gids"].pop()
        self.assertEqual({key: groups[1] for key, groups in self.compare().items()}, {
            ("mtu-differs", "10.0.0.0/16"): ("1500", "node0"),
            ("rdma-mtu-differs", "10.0.0.0/16"): ("1024", "node0"),
            ("gid-index-differs", "10.1.0.0/16"): ("5", "node1"),
            ("gid-type-differs", "10.2.0.0/16"): ("roce-v1", "node2"),
            ("gid-index-differs", "10.2.0.0/16"): ("2", "node2")})
        self.assertEqual(len(self.compare("--ignore", "gid-index-differs", "--ignore", "mtu-differs")), 2)

    def test_an_alias_is_no_second_rail_but_can_be_a_duplicate(self):
        self.nodes[2].add_address("rail0", "10.0.0.1/16", "mlx5_0", secondary=True)
        self.assertEqual(self.compare(), {("duplicate-address", "10.0.0.1"): [("rail0", "node0", "node2")]})

    def test_partitions(self):
        self.nodes = [ipoib_node(number) for number in range(3)]
        self.assertEqual(self.compare(), {})
        child = self.nodes[1].link("fast0.8002")
        child["broadcast"] = child["broadcast"].replace("80:0a", "80:02")
        self.nodes[2].port("mlx4_0", 2)["pkeys"][1]["pkey"] = 0x8003
        self.assertEqual({key: groups[1] for key, groups in self.compare().items()}, {
            ("pkey-differs", "10.5.10.0/24"): ("0x8002", "node1"),
            ("pkey-table-differs", "InfiniBand fe80::/64"): ("0=0xffff 1=0x8003 2=0x000a", "node2")})

    def test_infiniband_without_ipoib(self):
        self.nodes = [Recording("infiniband") for _ in range(2)]
        self.nodes[1].port("mlx5_1")["state"] = "init"
        self.assertEqual(self.compare(), {("missing-rail", "InfiniBand fec0:0:0:a::/64"): [
            ("1 active port", str(self.tmp / "1.json")), ("2 active ports", str(self.tmp / "0.json"))]})

    def test_names_stay_text(self):
        for name in ODD_NAMES:
            self.nodes[2] = gpu_node(2).rename("mlx5_0", name)
            self.nodes[2].device(name).update(pcie_speed=8000, pcie_width=4, pcie_max_width=16)
            self.nodes[2].host["hostname"] = name
            self.assertEqual(self.compare(), {("pcie-link-degraded", name): [(name, name)]})

    def test_a_file_named_twice_is_one_host(self):
        path = HOSTS / "mlx4.json"
        self.assertEqual(ctl("compare", path, path).stdout,
                         "No findings on 1 host, which had no other to be compared with.\n")

    def test_every_bad_file_is_named(self):
        (self.tmp / "empty.json").write_text("")
        (self.tmp / "motd.json").write_text("Welcome!\n")
        names = ("empty.json", "motd.json", "absent.json")
        done = ctl("compare", HOSTS / "mlx4.json", *(self.tmp / name for name in names), status=2)
        self.assertEqual(done.stdout, "")
        for name in names:
            self.assertIn(name, done.stderr)

    def test_bad_usage(self):
        path = HOSTS / "mlx4.json"
        for words, cause in (((), "too few"), (("--subnet", "10.0.0.0", path), "--subnet"),
                             (("--replay", path, path), "arguments")):
            self.assertIn(cause, ctl("compare", *words, status=2).stderr)

    def test_the_manual_describes_every_id(self):
        known = ctl("compare", "--ignore", "colds", "x", status=2).stderr.split("are: ")[1].split()
        described = set()
        for command in ("compare", "doctor"):
            page = (ROOT / f"man/rdma-mapctl-{command}.8").read_text().split(".Sh FINDINGS")[1].split(".Sh ")[0]
            described.update(re.findall(r"^\.It Li (\S+)", page, re.M))
        self.assertEqual(sorted(known), sorted(described))
