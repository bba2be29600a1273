"""Each rule of rdma-mapctl doctor, firing and quiet, on recorded hosts."""

import re

from support.doctor import DoctorTest
from support.harness import ROOT, ctl, ctl_json
from support.recorded import ODD_NAMES, Recording

HEALTHY = ("gpu-node-a", "gpu-node-b", "mlx5-lag", "mlx5-pod", "mlx4", "missed-mac-change",
           "infiniband", "efa")


def one_port():
    return Recording("missed-mac-change")


class Rules(DoctorTest):
    def test_healthy_hosts(self):
        for host in HEALTHY:
            with self.subTest(host=host):
                self.quiet(host)

    def test_no_rdma_device(self):
        host = Recording("mlx5-pod").remove_address("10.2.0.7").remove_address("fe80::ff:fe00:aa03")
        host.host["links"].remove(host.link("net1"))
        self.assertIn("macvlan or a VF", self.only(host, "no-rdma-device")["fix"])
        host.host["devices"] = []
        self.assertIn("driver", self.only(host, "no-rdma-device")["fix"])

    def test_link_local_only(self):
        host = Recording("gpu-node-a").remove_address("10.8.1.1")
        self.assertEqual(self.only(host, "link-local-only")["subject"], "mlx5_1:1")
        self.quiet(host.add_address("rail1", "fd00::1/64", "mlx5_1"))

    def test_link_local_only_where_containers_share_the_port(self):
        self.quiet(one_port().remove_address("10.6.0.1").add_entries("mlx5_0", "10.6.0.9", "net1", 3))
        self.only(Recording("mlx5-pod").remove_address("10.2.0.7"), "link-local-only")

    def test_a_table_fills_up(self):
        host = one_port()
        for size, wanted in ((8, None), (7, "gid-table-nearly-full"), (6, "gid-table-full")):
            host.port("mlx5_0")["gid_table_size"] = size
            if wanted:
                self.assertIn(f"6 of its {size}", self.only(host, wanted)["evidence"])
            else:
                self.quiet(host)

    def test_addresses_without_gid_are_one_finding_for_their_netdev(self):
        host = one_port().add_address("ens1", "10.7.0.1/24").add_address("ens1", "10.7.1.1/24")
        finding = self.only(host, "address-without-gid")
        self.assertRegex(finding["evidence"], "10.7.0.1.* 1 more")
        self.assertEqual(finding["commands"][-1], "ip address add 10.7.0.1/24 dev ens1")
        self.only(one_port().remove_entries("10.6.0.1"), "address-without-gid")
        self.quiet(one_port().add_address("ens1", "fd00::1/64", tentative=True))

    def test_gid_ambiguous(self):
        host = Recording("mlx5-pod")
        self.only(host.add_entries("mlx5_0", "10.2.0.7", "net1", host.link("net1")["ifindex"]),
                  "gid-ambiguous")

    def test_duplicate_address(self):
        self.only(one_port().add_address("ens1", "fd00::1/64", duplicate=True), "duplicate-address")
        self.quiet(Recording("gpu-node-a").add_address("eno1", "fd00::1/64", duplicate=True))

    def test_address_on_two_netdevs(self):
        host = one_port().add_link("vx", kind="vxlan", parent=2)
        self.quiet(host.add_address("vx", "fe80::ff:fe00:6602/64", "mlx5_0"))
        finding = self.only(host.add_address("vx", "10.6.0.1/32", "mlx5_0"), "address-on-two-netdevs")
        self.assertEqual(finding["commands"], ["ip address del 10.6.0.1/32 dev vx"])

    def test_gid_index_differs(self):
        self.assertIn("mlx5_1:1 has 10.0.1.1 at index 5",
                      self.only("mlx5-roce", "gid-index-differs")["evidence"])

    def test_a_shared_subnet(self):
        host = Recording("gpu-node-one-subnet")
        self.assertEqual([finding["id"] for finding in self.findings(host)],
                         ["shared-subnet-routing", "shared-subnet-arp"])
        for rail in range(7):
            host.link(f"rail{rail}")["arp_ignore"] = 2
        rules = host.host["rules"] = [
            {"family": "ipv4", "table": 100 + rail, "source": f"10.9.0.1{rail}", "source_len": 32}
            for rail in range(8)]
        self.assertRegex(self.only(host, "shared-subnet-arp")["evidence"], r" on rail7\.")
        host.host["arp_ignore_all"] = 1
        self.quiet(host)
        rules[7]["table"] = 106
        self.assertEqual(self.only(host, "shared-subnet-routing")["commands"][1::2],
                         ["ip rule add from 10.9.0.16 table 107", "ip rule add from 10.9.0.17 table 108"])
        rules[7] = {"family": "ipv4", "table": 107, "oif": "rail7"}
        self.quiet(host)
        rules[:] = [{"family": "ipv4", "table": 100, "source": "10.9.0.0", "source_len": 24}]
        self.only(host, "shared-subnet-routing")

    def test_subnets_that_only_seem_shared(self):
        host = Recording("gpu-node-one-subnet")
        for rail in range(8):
            host.add_link(f"vrf{rail}", kind="vrf", vrf_table=100 + rail)
            host.link(f"rail{rail}")["master"] = host.link(f"vrf{rail}")["ifindex"]
        self.quiet(host)
        self.quiet(one_port().add_link("mv", kind="macvlan", parent=2)
                   .add_address("mv", "10.6.0.2/24", "mlx5_0"))

    def test_what_a_map_lacks_is_said_to_be_skipped(self):
        host = Recording("gpu-node-one-subnet")
        host.host["has_details"] = False
        self.assertEqual(ctl_json(*self.replay(host), "doctor"),
                         {"findings": [], "notes": [], "skipped": ["shared-subnet-routing", "shared-subnet-arp"]})
        self.assertIn("not checked", ctl(*self.replay(host), "doctor").stdout)

    def test_a_dead_member_matters_if_it_comes_first(self):
        for dead, device, picked in (("ens1", "mlx5_0", True), ("ens2", "mlx5_1", False)):
            host = Recording("bond-across-cards").add_entries("mlx5_0", "10.1.0.2", "bond0", 4)
            host.link("bond0").update(bond_mode=2, bond_active=0)
            host.link("ens1")["member_backup"] = False
            ignore = ("--ignore", "bond-across-cards,port-down")
            self.quiet(host, *ignore)
            host.unplug(dead, device)
            if picked:
                self.assertEqual(self.only(host, "dead-member-picked", *ignore)["commands"],
                                 ["ip link set dev ens1 nomaster"])
            else:
                self.quiet(host, *ignore)
        self.quiet(Recording("bond-across-cards").unplug("ens1", "mlx5_0"), *ignore)

    def test_bond_across_cards(self):
        self.assertIn("0000:86:00.0", self.only("bond-across-cards", "bond-across-cards")["evidence"])
        host = Recording("bond-across-cards")
        host.link("ens2")["pci"] = host.device("mlx5_1")["pci"] = "0000:3b:00.1"
        self.quiet(host)

    def test_iwarp_stacked(self):
        self.assertEqual(self.only("iwarp", "iwarp-stacked")["subject"], "mv0")
        self.quiet(Recording("iwarp").remove_address("10.4.8.1"))

    def test_no_rdma_cm(self):
        host = Recording("iwarp")
        for address in host.host["addresses"]:
            address.pop("probe", None)
        self.only(host, "no-rdma-cm")

    def test_mtu(self):
        host = one_port()
        host.link("ens1")["mtu"] = 4192
        self.quiet(host)
        host.link("ens1")["mtu"] = 4191
        finding = self.only(host, "mtu-lowers-rdma-mtu")
        self.assertIn("to 2048 bytes", finding["evidence"])
        self.assertEqual(finding["commands"], ["ip link set dev ens1 mtu 4192"])
        host.port("mlx5_0")["max_mtu"] = 2**31 - 1
        self.only(host, "mtu-lowers-rdma-mtu")
        for host, netdev in (("mlx5-lag", "bond0.20"), ("mlx5-pod", "net1")):
            host = Recording(host)
            host.link(netdev)["mtu"] = 1500
            self.assertEqual(self.only(host, "mtu-lowers-rdma-mtu")["subject"], netdev)

    def test_port_down(self):
        self.assertEqual(self.only("ipoib", "port-down")["severity"], "warning")
        finding = self.only(Recording("gpu-node-a").unplug("rail1", "mlx5_1"), "port-down")
        self.assertEqual((finding["subject"], finding["severity"]), ("mlx5_1:1", "error"))
        host = Recording("infiniband")
        host.port("mlx5_1")["state"] = "init"
        self.assertIn("subnet manager", self.only(host, "port-down")["fix"])

    def test_what_the_configuration_excludes_is_no_fault(self):
        config = self.tmp / "conf"
        config.write_text("[map]\nexclude-devices = mlx5_1\n")
        self.quiet(Recording("gpu-node-a").unplug("rail1", "mlx5_1"), RDMAMAP_CONFIG=str(config))
        self.quiet("bond-across-cards", RDMAMAP_CONFIG=str(config))

    def test_netdev_down(self):
        host = Recording("mlx5-lag")
        host.link("bond0.20")["up"] = False
        self.assertEqual(self.only(host, "netdev-down")["commands"], ["ip link set dev bond0.20 up"])

    def test_pkey_missing(self):
        host = Recording("ipoib")
        self.quiet(host, "--ignore", "port-down")
        del host.port("mlx4_0", 2)["pkeys"][2]
        self.assertIn("0x800a", self.only(host, "pkey-missing", "--ignore", "port-down")["evidence"])
        self.only(host.remove_address("10.5.10.1"), "pkey-missing", "--ignore", "port-down")

    def test_no_verbs_access(self):
        host = one_port()
        host.device("mlx5_0")["open_error"] = "Permission denied"
        self.assertIn("Permission denied", self.only(host, "no-verbs-access")["evidence"])


class Usage(DoctorTest):
    def test_each_finding_in_the_table_of_reasons_is_an_id(self):
        table = (ROOT / "src/snapshot/reasons.def").read_text()
        ids = re.findall(r'(?m)^ANSWER_REASON\(\w+, "[^"]+", "([^"]+)"', table)
        self.assertIn("pkey-missing", ids)
        self.quiet("mlx4", "--ignore", ",".join(ids))

    def test_the_manual_describes_every_id(self):
        known = ctl("doctor", "--ignore", "port-down,colds", status=2).stderr
        self.assertIn('"colds"', known)
        page = (ROOT / "man/rdma-mapctl-doctor.8").read_text().split(".Sh FINDINGS")[1].split(".Sh ")[0]
        self.assertEqual(set(known.split("are: ")[1].split()), set(re.findall(r"^\.It Li (\S+)", page, re.M)))

    def test_names_stay_text(self):
        for name in (*ODD_NAMES, "\\x1b[2J"):
            host = one_port().rename("ens1", name).add_address(name, "10.7.0.1/24")
            self.assertNotIn("\x1b", ctl(*self.replay(host), "doctor", status=1).stdout)
            finding, = ctl_json(*self.replay(host), "doctor", status=1)["findings"]
            self.assertEqual(finding["subject"], name.replace("\\x1b", "\x1b"))
