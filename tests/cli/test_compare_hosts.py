"""rdma-mapctl compare: what doctor finds on each host, rings, and one host at different times."""

import json

from support.compare import RecordingsTest
from support.harness import ctl, ctl_json
from support.pings import Fabric, save_results
from support.recorded import Recording, gpu_node

UNLIMITED = 2 ** 31 - 1
GONE = "No such file or directory"


def full_node(number):
    """Returns a host whose recording has its PCIe links, rates and limit on locked memory."""
    node = gpu_node(number)
    node.host["memlock_kib"] = UNLIMITED
    for device in node.host["devices"]:
        device.update(pcie_speed=32000, pcie_width=16, pcie_max_speed=32000, pcie_max_width=16)
        device["ports"][0]["rate_mbps"] = 400000
    return node


def address_on(node, netdev):
    return next(each["address"] for each in node.host["addresses"] if each.get("label") == netdev)


def two_port_node(number, *addresses):
    node = gpu_node(number)
    for rail in range(8):
        node.remove_address(address_on(node, f"rail{rail}"))
    node.host["devices"] = [node.device("mlx5_0"), node.device("mlx5_1")]
    for rail, address in enumerate(addresses):
        node.add_address(f"rail{rail}", address, f"mlx5_{rail}")
    node.host["has_routes"] = True
    return node


def ring(count, prefix=24):
    """The first port of each host is cabled to the second port of the next."""
    return [two_port_node(n, f"10.72.{n}.1/{prefix}", f"10.72.{(n - 1) % count}.2/{prefix}") for n in range(count)]


class Doctor(RecordingsTest):
    def setUp(self):
        super().setUp()
        self.nodes = [full_node(number) for number in range(16)]

    def test_a_narrow_link_and_little_locked_memory_among_sixteen(self):
        self.assertEqual(self.compare(), {})
        self.nodes[3].device("mlx5_1")["pcie_width"] = 4
        self.nodes[11].host["memlock_kib"] = 64
        self.assertEqual(self.compare(), {"error memlock-low: ulimit -l": ("ulimit -l", "node11"),
                                          "warning pcie-link-degraded: mlx5_1": ("mlx5_1", "node3")})
        self.assertIn("1 of 16 hosts. On node3 (mlx5_1): Its PCIe link runs at 32 GT/s x4", self.done.stdout)
        self.assertIn("prlimit", self.told["findings"][0]["commands"][0])

    def test_an_id_is_one_finding_and_takes_the_subjects_of_doctor(self):
        for number, device in ((2, "mlx5_0"), (2, "mlx5_1"), (5, "mlx5_1")):
            self.nodes[number].device(device)["pcie_width"] = 4
        self.compare()
        finding, = self.told["findings"]
        self.assertEqual((finding["subjects"], finding["groups"]),
                         (["mlx5_0", "mlx5_1"], [{"value": "mlx5_1", "hosts": ["node2", "node5"]},
                                                 {"value": "mlx5_0", "hosts": ["node2"]}]))
        self.assertEqual(self.compare("--ignore", "pcie-link-degraded:mlx5_0"),
                         {"warning pcie-link-degraded: mlx5_1": ("mlx5_1", "node2", "node5")})
        self.assertEqual(self.compare("--ignore", "pcie-link-degraded"), {})

    def test_a_note_that_all_share_is_said_once_and_apart_from_a_warning(self):
        for node in self.nodes:
            node.device("mlx5_0")["pcie_max_speed"] = 64000
        names = [f"node{number}" for number in range(16)]
        self.assertEqual(self.compare(), {"note pcie-link-degraded: mlx5_0": ("mlx5_0", *names)})
        self.nodes[0].device("mlx5_0")["pcie_width"] = 4
        self.assertEqual(self.compare(), {"warning pcie-link-degraded: mlx5_0": ("mlx5_0", "node0"),
                                          "note pcie-link-degraded: mlx5_0": ("mlx5_0", *names[1:])})

    def test_a_fault_that_the_comparison_names_is_not_repeated(self):
        self.nodes[1].unplug("rail1", "mlx5_1")
        self.nodes[2].port("mlx5_0")["rate_mbps"] = 100000
        self.assertEqual(list(self.compare()), ["error missing-rail: 10.1.0.0/16", "warning rate-differs: 10.0.0.0/16"])
        self.assertEqual(self.compare("--ignore", "missing-rail,rate-differs"), {})

    def test_a_slow_rail_on_every_host_is_no_difference_but_is_found(self):
        for node in self.nodes:
            node.port("mlx5_0")["rate_mbps"] = 100000
        self.assertEqual(list(self.compare()), ["warning rate-differs: mlx5_0:1"])

    def test_the_settings_of_this_machine_play_no_part(self):
        (self.tmp / "nccl.conf").write_text("NCCL_IB_GID_INDEX=99\n")
        settings = {"NCCL_IB_HCA": "nothing", "NCCL_CONF_FILE": str(self.tmp / "nccl.conf"), "UCX_TLS": "tcp"}
        path = self.nodes[0].save(self.tmp / "node0.json")
        self.assertIn("env-device", ctl("--replay", path, "doctor", env=settings, status=1).stdout)
        self.assertEqual(ctl("compare", path, env=settings).stdout,
                         "No findings on 1 host, which had no other to be compared with.\n")


class Access(RecordingsTest):
    def test_a_host_that_cannot_open_a_device(self):
        self.nodes.pop()
        for error in (GONE, "Permission denied", "Cannot allocate memory"):
            self.nodes[1].device("mlx5_1")["open_error"] = error
            self.assertEqual(self.compare(),
                             {"error missing-rail: 10.1.0.0/16": ("none (cannot open mlx5_1)", "node1")})

    def test_hosts_that_were_given_the_same_devices_or_different_ones(self):
        for node in self.nodes:
            node.device("mlx5_1")["open_error"] = GONE
        self.assertEqual(list(self.compare()), ["note no-verbs-access: mlx5_1"])
        self.nodes[2].device("mlx5_0")["open_error"] = self.nodes[2].device("mlx5_1").pop("open_error")
        self.assertEqual(list(self.compare()), ["error missing-rail: 10.0.0.0/16", "error missing-rail: 10.1.0.0/16"])

    def test_another_finding_about_the_host_does_not_hide_it(self):
        self.nodes = [Recording("rails/eight-ib") for _ in range(3)]
        for number, node in enumerate(self.nodes):
            node.host["hostname"] = f"node{number}"
        self.nodes[2].device("mlx5_1")["open_error"] = GONE
        self.nodes[2].port("mlx5_0")["active_mtu"] = 2048
        self.assertEqual(self.compare()["error missing-rail: all rails"],
                         ("7 rails (cannot open some devices)", "node2"))


class Rings(RecordingsTest):
    def test_a_working_ring(self):
        for count, prefix in ((3, 24), (4, 24), (3, 30), (8, 30)):
            self.nodes = ring(count, prefix)
            self.assertEqual(self.compare(), {})
            self.assertEqual(self.done.stdout, f"No findings across {count} hosts.\n")

    def test_two_separate_rings_are_no_ring(self):
        self.nodes = [two_port_node(n, f"10.72.{n}.1/24", f"10.72.{n // 3 * 3 + (n - 1) % 3}.2/24") for n in range(6)]
        self.assertNotEqual(self.compare(), {})

    def test_a_ring_whose_hosts_route_for_each_other(self):
        self.nodes = ring(4)
        for number, node in enumerate(self.nodes):
            node.add_route(f"10.72.{(number + 1) % 4}.0/24", "rail0", f"10.72.{number}.2")
            node.add_route(f"10.72.{(number + 2) % 4}.0/24", "rail1", f"10.72.{(number - 1) % 4}.1")
        self.assertEqual(self.compare(), {})

    def test_one_end_or_both_ends_of_a_cable_are_down(self):
        self.nodes = ring(3)
        self.nodes[1].unplug("rail1", "mlx5_1")
        self.assertEqual(self.compare(), {"error missing-rail: 10.72.0.0/24": ("none (no-carrier)", "node1")})
        self.nodes[0].unplug("rail0", "mlx5_0")
        self.assertEqual(self.compare(), {"error rail-down: 10.72.0.0/24": ("no-carrier", "node0", "node1")})

    def test_an_address_is_lost_or_mistyped(self):
        self.nodes = ring(3)
        self.nodes[1].remove_address("10.72.0.2")
        self.assertEqual(self.compare(), {"error missing-port: all subnets": ("1 active port", "node1"),
                                          "warning rare-subnet: 10.72.0.0/24": ("1 active port", "node0")})
        self.nodes[1].add_address("rail1", "10.72.9.2/24", "mlx5_1")
        self.assertEqual(list(self.compare()),
                         ["warning rare-subnet: 10.72.0.0/24", "warning rare-subnet: 10.72.9.0/24"])

    def test_the_ends_of_a_cable_are_compared(self):
        self.nodes = ring(3)
        self.nodes[2].link("rail0")["mtu"] = 8000
        self.assertEqual(list(self.compare()), ["warning mtu-differs: 10.72.2.0/24"])

    def test_a_host_need_not_reach_the_cables_between_others(self):
        def cable(port):
            return (port.host - port.rail) % 3

        def compare(broken):
            fabric = Fabric(3, rails=2, every_rail=True).fail(lambda a, b: cable(a) != cable(b), "no-route")
            fabric.layout = lambda port: (f"10.72.{cable(port)}.{port.rail + 1}", 24)
            results = fabric.fail(lambda a, b: cable(a) == broken).results()
            for host, result in enumerate(results):
                result["paths"] = [path for (_, peer), path in zip(fabric.pairs(host), result["paths"])
                                   if path["cause"] != "no-route" or cable(peer) == (host + 1) % 3]
            return list(self.compare(*save_results(results, self.tmp)))

        self.nodes = ring(3)
        self.assertEqual(compare(None), ["note not-tested: cables"])
        self.assertIn("in 6 paths", self.done.stdout)
        self.assertEqual(compare(1), ["error pair-fails: node1 and node2", "note not-tested: cables"])

    def test_three_hosts_that_each_lack_another_rail_are_no_ring(self):
        for rail, node in enumerate(self.nodes):
            node.remove_address(address_on(node, f"rail{rail}"))
        self.assertEqual(list(self.compare()), [f"error missing-rail: 10.{rail}.0.0/16" for rail in range(3)])


class History(RecordingsTest):
    def setUp(self):
        super().setUp()
        self.today, self.yesterday = self.nodes = [full_node(0), full_node(0)]
        self.today.host["recorded_at"] = "2026-03-02T08:00:00Z"
        self.yesterday.host["recorded_at"] = "2026-03-01T08:00:00Z"

    def changes(self):
        finding, = (each for each in self.told["findings"] + self.told["notes"] if each["id"] == "changed")
        return {group["value"]: group["hosts"] for group in finding["groups"]}

    def test_nothing_changed(self):
        self.assertEqual(self.compare(), {"note changed: hosts": ("no change", "node0")})
        self.assertEqual(self.told["hosts"], [{"name": "node0", "file": str(self.tmp / "0.json"), "active_ports": 8}])

    def test_what_changed(self):
        self.yesterday.device("mlx5_1")["firmware"] = "28.36.1010"
        self.today.device("mlx5_1")["firmware"] = "28.39.1002"
        self.today.link("rail2")["mtu"] = 8000
        self.today.remove_address("10.0.0.1").add_address("rail0", "10.0.0.9/16", "mlx5_0")
        self.yesterday.host["memlock_kib"] = 64
        self.assertEqual(list(self.compare()), ["note changed: hosts"])
        self.assertEqual(set(self.changes()), {
            "firmware of port mlx5_1:1 was 28.36.1010, is 28.39.1002", "MTU of address 10.2.0.1 was 9000, is 8000",
            "address 10.0.0.1 is gone", "address 10.0.0.9 is new",
            "locked memory of the host was 64 KiB, is unlimited"})

    def test_a_card_or_every_device_is_gone(self):
        self.today.host["devices"].remove(self.today.device("mlx5_1"))
        self.assertEqual(list(self.compare()), ["warning changed: hosts"])
        self.assertEqual(set(self.changes()), {"port mlx5_1:1 is gone", "address 10.1.0.1 is gone"})
        self.today.host["devices"] = []
        self.assertEqual(list(self.compare()), ["error no-rdma-device: this namespace", "warning changed: hosts"])

    def test_a_cluster_at_two_times(self):
        self.nodes = [full_node(number % 3) for number in range(6)]
        for number, node in enumerate(self.nodes):
            node.host.update(recorded_at=f"2026-03-0{1 + number // 3}T08:00:00Z", kernel=f"6.{number // 3}")
        self.nodes[1].link("rail0")["mtu"] = self.nodes[5].link("rail1")["mtu"] = 8000
        self.assertEqual(self.compare()["warning mtu-differs: 10.1.0.0/16"], ("8000", "node2"))
        self.assertEqual(len(self.told["findings"]), 1)
        self.assertEqual(self.changes()["kernel of the host was 6.0, is 6.1"], ["node0", "node1", "node2"])

    def rounds(self, *rounds):
        """Each round lists the hosts that were recorded on one day, a second apart."""
        self.nodes = []
        for day, numbers in enumerate(rounds, 1):
            for second, number in enumerate(numbers):
                self.nodes.append(full_node(number))
                self.nodes[-1].host["recorded_at"] = f"2026-03-0{day}T08:00:0{second}Z"

    def test_a_host_that_is_missing_from_the_last_round(self):
        for rounds in (([0, 1, 2], [0, 1]), ([2, 0], [0]), ([0, 1, 2], [0, 1, 2], [0, 1])):
            with self.subTest(rounds):
                self.rounds(*rounds)
                self.assertEqual(self.compare()["warning not-compared: old recordings"],
                                 (f"last recorded on 2026-03-0{len(rounds) - 1}", "node2"))

    def test_a_host_that_is_new_or_back_is_not_missing(self):
        for rounds in (([0, 1], [2, 0, 1]), ([0, 1, 2], [0, 1], [2, 0, 1])):
            with self.subTest(rounds):
                self.rounds(*rounds)
                self.assertEqual(list(self.compare()), ["note changed: hosts"])

    def test_a_renamed_host(self):
        for name, time in (("node0.lab", "2026-03-01T08:00:01Z"), ("gpu7", "2026-03-02T08:00:00Z")):
            self.today.host.update(hostname=name, recorded_at=time)
            self.assertEqual(self.compare(), {"note changed: hosts": (f"name of the host was node0, is {name}", name)})

    def test_a_clone_is_no_renamed_host(self):
        for rounds in (([0, 0],), ([0], [0, 0]), ([0, 0], [0, 0])):
            with self.subTest(rounds):
                self.rounds(*rounds)
                for node in self.nodes:
                    if node.host["recorded_at"].endswith("1Z"):
                        node.host["hostname"] = "clone"
                self.assertIn("error duplicate-address: 10.0.0.1", self.compare())

    def test_hosts_that_share_only_a_name_are_two(self):
        self.nodes[1] = full_node(1)
        for number, node in enumerate(self.nodes):
            node.host.update(hostname="localhost", recorded_at=f"2026-03-01T08:00:0{number}Z")
        for link in self.nodes[1].host["links"]:
            if link["name"].startswith("rail"):
                link["mac"] = "06" + link["mac"][2:]
        self.assertEqual(self.compare(), {})
        self.assertEqual(len(self.told["hosts"]), 2)


class Directories(RecordingsTest):
    def test_a_directory_stands_for_its_files(self):
        for number in (10, 2):
            gpu_node(number).save(self.tmp / f"node{number}")
        (self.tmp / ".node2.swp").write_text("not JSON")
        for arguments in ([self.tmp], [f"{self.tmp}/"], [self.tmp, self.tmp / "node2"]):
            self.assertEqual([host["file"] for host in ctl_json("compare", *arguments)["hosts"]],
                             [str(self.tmp / "node2"), str(self.tmp / "node10")])

    def test_nothing_in_it_is_passed_over(self):
        self.assertIn(f"{self.tmp}: the directory is empty", ctl("compare", self.tmp, status=2).stderr)
        (self.tmp / "rack").mkdir()
        (self.tmp / "other.json").write_text(json.dumps({}))
        said = ctl("compare", self.tmp, status=2).stderr
        self.assertIn(f"{self.tmp}/rack: cannot read the file: Is a directory", said)
        self.assertIn(f"{self.tmp}/other.json: neither a recording", said)
