"""Which ports rdma-mapctl env and exec take: the compute fabric, access, exclusions and mixes."""

from support.env import CONSUMERS, EnvTest
from support.harness import ctl, ctl_json
from support.recorded import ODD_NAMES, Recording

SHOW_HCA = ("--", "printenv", "NCCL_IB_HCA")


def mlx5(*numbers):
    return [f"mlx5_{number}" for number in numbers]


def with_default_route(host, *netdevs):
    host.host.update(has_routes=True, routes=[
        {"table": 254, "destination": "0.0.0.0", "prefix_len": 0, "metric": 0,
         "ifindex": host.link(netdev)["ifindex"]} for netdev in netdevs])
    return host


def with_rates(host, **rates):
    for device, rate in rates.items():
        host.port(device)["rate_mbps"] = 1000 * rate
    return host


def without(host, *devices):
    host.host["devices"] = [each for each in host.host["devices"] if each["name"] not in devices]
    return host


def two_subnets():
    host = Recording("infiniband")
    host.port("mlx5_1")["gids"][0]["gid"] = "fec0:0:0:b:200:0:0:1"
    return host


def ib_beside_roce():
    return without(Recording("ib-and-roce"), *mlx5(1, 2, 3))


class ComputeFabric(EnvTest):
    def left_out(self, host, *question, **inherited):
        """Returns the lines about skipped ports, and checks that standard error has them too."""
        lines = self.told(host, *question, **inherited)["left_out"]
        errors = ctl(*self.replay(host), "env", *question, env=inherited).stderr
        for line in lines:
            self.assertIn(f"rdma-mapctl: {line}\n", errors)
        return lines

    def test_a_host_with_one_fabric_has_nothing_to_say(self):
        done = ctl(*self.replay("infiniband"), "exec", "nccl", *SHOW_HCA)
        self.assertEqual((done.stdout, done.stderr), ("=mlx5_0:1,mlx5_1:1\n", ""))

    def test_what_is_chosen_and_why_the_rest_is_not(self):
        for host, chosen, named, why in (
                ("ib-and-roce", range(4), "mlx5_4:1", "smaller fabric (RoCE"),
                ("gpu-switch-ports", range(4, 12), "mlx5_3:1", "InfiniBand at 100 Gb/s"),
                ("forty-vfs", (0, 1), "and 32 more", "a VF"),
                ("smi-healthy", range(8), "smi7", "management"),
                ("bond-across-cards", (1,), "mlx5_0:1", "not active"),
                (Recording("mlx5-roce").remove_address("10.0.1.1"), (0,), "mlx5_1:1", "link-local")):
            for consumer in ("nccl", "rccl", "ucx", "openmpi", "nvshmem", "mooncake"):
                with self.subTest(why=why, consumer=consumer):
                    self.assertEqual(self.devices(host, consumer), mlx5(*chosen))
                    line, = self.left_out(host, consumer)
                    self.assertIn(named, line)
                    self.assertIn(why, line)

    def test_the_total_rate_counts_unless_one_is_unknown(self):
        host = with_rates(Recording("ib-and-roce"), mlx5_0=56, mlx5_1=56, mlx5_2=56, mlx5_3=56)
        self.assertEqual(self.devices(host, "nccl"), mlx5(0, 1, 2, 3))
        self.assertEqual(self.devices(with_rates(host, mlx5_4=200), "nccl"), mlx5(0, 1, 2, 3))
        self.assertEqual(self.devices(with_rates(host, mlx5_4=400), "nccl"), mlx5(4))

    def test_partitions_and_address_families_part_fabrics(self):
        host = Recording("ib-and-roce")
        host.port("mlx5_0")["pkeys"][0]["pkey"] = 0x8005
        self.assertEqual(self.devices(host, "nccl"), mlx5(1, 2, 3))
        host = Recording("gpu-node-a").remove_address("10.8.0.1")
        host.add_address("rail0", "fd00::1/64", "mlx5_0")
        self.assertEqual(self.devices(host, "nccl"), mlx5(1, 6, 7, 8, 9, 10, 11))

    def test_only_ports_that_the_consumer_can_use_compete(self):
        self.assertEqual(self.devices("ib-and-roce", "libfabric"), mlx5(4))
        self.assertEqual(self.devices("ib-and-roce", "nccl,libfabric"), mlx5(4))
        self.assertEqual(self.refusal("iwarp", "nccl")[0], "unsupported")
        self.assertEqual(self.refusal("infiniband", "libfabric")[0], "no-address")

    def test_a_host_with_nothing_to_choose(self):
        def one_port():
            return Recording("missed-mac-change")

        for host, reason in ((without(one_port(), "mlx5_0"), "no-rdma-device"),
                             (one_port().unplug("ens1", "mlx5_0"), "rail-down"),
                             (one_port().remove_address("10.6.0.1"), "link-local-only"),
                             ("switchdev", "roce-disabled")):
            for consumer in CONSUMERS:
                self.assertEqual(self.refusal(host, consumer)[0], reason)

    def test_vfs_count_where_their_pf_is_not_usable(self):
        host = without(Recording("forty-vfs"), *mlx5(*range(4, 42)))
        for device in mlx5(0, 1):
            host.device(device)["open_error"] = "No such file or directory"
        self.assertEqual(self.devices(host, "nccl"), mlx5(2, 3))
        self.assertEqual(self.devices("forty-vfs", "nccl", "--exclude", "mlx5_0"), mlx5(1))

    def test_the_default_route(self):
        for holders, chosen in ((("ens1f1",), (0,)), (("ens1f0.100",), (1,)), (("eno1",), (0, 1)),
                                (("ens1f0", "ens1f1"), (0, 1))):
            host = with_default_route(Recording("mlx5-roce"), *holders)
            self.assertEqual(self.devices(host, "nccl"), mlx5(*chosen))
            self.assertEqual(["default route" in line for line in self.left_out(host, "nccl")],
                             [True] * (2 - len(chosen)))
        host = with_default_route(Recording("mlx5-roce"), "ens1f0.100")
        self.assertEqual(self.devices(host, "nccl", "--transport", "roce"), mlx5(1))
        self.assertEqual(self.devices(host, "nccl", "10.0.0.0/23"), mlx5(0, 1))

    def test_a_default_route_of_the_other_family_does_not_count(self):
        host = Recording("gpu-node-a")
        for number in range(7):
            host.add_route("::/0", f"rail{number}", "fe80::1")
        self.assertEqual(len(self.devices(host, "nccl")), 8)
        host.add_route("0.0.0.0/0", "rail0", "10.8.0.254")
        self.assertEqual(self.devices(host, "nccl"), mlx5(1, *range(6, 12)))

    def test_a_port_with_roce_turned_off(self):
        host = Recording("mlx5-roce")
        host.port("mlx5_1").update(gids=[], gid_table_size=0)
        self.assertIn("mlx5_1:1 (roce-disabled)", self.refusal(host, "nccl")[1])
        host.remove_address("10.0.1.1")
        self.assertEqual(self.left_out(host, "nccl"), ["Skipped mlx5_1:1, because RoCE is turned off."])


class Narrowing(EnvTest):
    def test_places_narrow_the_chosen_fabric(self):
        host = with_rates(Recording("gpu-node-a"), **dict.fromkeys(mlx5(0, 1, 7, 8, 9, 10, 11), 400),
                          mlx5_6=100)
        host.device("mlx5_6")["pci_device_id"] = 4119
        self.assertEqual(self.devices(host, "nccl", "--numa", 0), mlx5(0, 1, 7))
        self.assertEqual(self.devices("gpu-node-a", "nccl", "--near", "53:00.0"), mlx5(6))
        self.assertNotIn("mlx5_6", self.devices(host, "nccl", "--near", "53:00.0"))

    def test_a_gpu_by_its_number(self):
        host = Recording("gpu-node-a")
        for device in host.host["pci_devices"]:
            if all(nic["pci"] != device["address"] for nic in host.host["devices"]):
                device.update(class_code=0x030200, vendor=0x10de)
        self.assertEqual(self.devices(host, "nccl", "--gpu", 2), mlx5(6))
        self.assertEqual(self.refusal(host, "nccl", "--gpu", 99)[0], "not-found")

    def test_other_ports_do_not_make_up_for_a_lost_rail(self):
        self.assertEqual(len(self.devices("gpu-switch-ports", "nccl", "--expect", 8)), 8)
        for host, expected in ((without(Recording("gpu-switch-ports"), *mlx5(4, 5, 6, 7)), 8),
                               (without(Recording("ib-and-roce"), "mlx5_0"), 4),
                               (with_default_route(Recording("gpu-node-a"), "rail0"), 8), ("forty-vfs", 3)):
            self.assertEqual(self.refusal(host, "ucx", "--expect", expected)[0], "too-few-ports")

    def test_exclude_narrows_the_candidates(self):
        self.assertEqual(self.devices("ib-and-roce", "nccl", "--exclude", "mlx5_0"), mlx5(1, 2, 3))
        self.assertEqual(self.devices("ib-and-roce", "nccl", "--exclude", "mlx5_[0-3]"), mlx5(4))
        self.assertEqual(self.refusal("ib-and-roce", "nccl", "--exclude", "*")[0], "no-match")

    def test_an_inherited_exclusion_is_kept(self):
        for consumer, name, value in (("nccl", "NCCL_IB_HCA", "^=mlx5_4,mlx5_5:1"),
                                      ("rccl", "NCCL_IB_HCA", "^mlx5_4,mlx5_5"),
                                      ("ucx", "UCX_NET_DEVICES", "^mlx5_4:1,mlx5_5:1"),
                                      ("openmpi", "UCX_NET_DEVICES", "^mlx5_[4-5]:1"),
                                      ("nvshmem", "NVSHMEM_HCA_LIST", "^mlx5_4:1,mlx5_5"),
                                      ("mooncake", "MC_TE_FILTERS_EXCLUDE", "mlx5_4, mlx5_5"),
                                      ("nccl,ucx", "UCX_NET_DEVICES", "^mlx5_4:1,mlx5_5:1")):
            with self.subTest(consumer=consumer):
                self.assertEqual(self.devices("gpu-switch-ports", consumer, **{name: value}),
                                 mlx5(*range(6, 12)))
                self.assertEqual(self.devices("gpu-switch-ports", consumer, "--transport", "ib",
                                              **{name: value}), mlx5(*range(6, 12)))
        self.assertEqual(len(self.devices("gpu-switch-ports", "ucx", NCCL_IB_HCA="^mlx5_4")), 8)

    def test_an_exclusion_is_read_as_nccl_reads_it(self):
        told = self.told("gpu-switch-ports", "nccl", NCCL_IB_HCA="^mlx5_1")
        self.assertNotIn("mlx5_10", told["settings"]["NCCL_IB_HCA"])
        self.assertIn("Skipped mlx5_1:1, mlx5_10:1, mlx5_11:1, because they are excluded by NCCL_IB_HCA.",
                      told["left_out"])
        self.assertIn("prefixes", told["notes"][0])

    def test_what_is_in_nccls_file_is_inherited_too(self):
        inherited = {"NCCL_CONF_FILE": str(path := self.tmp / "nccl.conf")}
        path.write_text("NCCL_IB_HCA=^=mlx5_0\nNCCL_DEBUG=WARN\n")
        done = ctl(*self.replay("infiniband"), "exec", "nccl", "--", "sh", "-c", "echo $NCCL_IB_HCA $NCCL_DEBUG",
                   env=inherited)
        self.assertEqual(done.stdout, "=mlx5_1:1\n")
        path.write_text("NCCL_IB_DISABLE=1\n")
        self.assertIn(f"NCCL_IB_DISABLE=1 is set in {path}", self.refusal("infiniband", "nccl", **inherited)[1])
        self.assertEqual(self.devices("infiniband", "nccl", NCCL_IB_DISABLE="0", **inherited), mlx5(0, 1))

    def test_a_target_that_is_excluded_in_full_is_meant(self):
        told = self.told("gpu-switch-ports", "nccl", "mlx5_4", NCCL_IB_HCA="^mlx5_4")
        self.assertEqual(told["settings"]["NCCL_IB_HCA"], "=mlx5_4:1")
        self.assertIn("overridden", told["notes"][0])


class Access(EnvTest):
    def test_only_what_the_caller_can_open_counts(self):
        for question in ((), ("--transport", "ib"), ("--expect", 1)):
            self.assertEqual(self.settings("one-openable", "nccl", *question),
                             {"NCCL_IB_HCA": "=mlx4_2:1"})
            self.assertEqual(self.refusal("one-openable", "nccl", *question, "--expect", 2)[0],
                             "too-few-ports")
        self.assertEqual(self.told("one-openable", "perftest", "--transport", "ib")["arguments"][1],
                         "mlx4_2")

    def test_a_target_or_a_host_with_no_such_port_is_refused(self):
        reason, message = self.refusal("one-openable", "ucx", "mlx4_2", "mlx4_0")
        self.assertEqual((reason, "mlx4_0: No such file" in message), ("no-verbs-access", True))
        self.assertEqual(self.refusal(without(Recording("one-openable"), "mlx4_2"), "ucx")[0],
                         "no-verbs-access")


class Ties(EnvTest):
    def test_each_choice_works(self):
        partitions = Recording("limited-pkey")
        partitions.port("mlx5_1")["pkeys"][1]["pkey"] = 0x8043
        families = Recording("mlx5-roce").remove_address("10.0.1.1")
        families.add_address("ens1f1", "fd00::1/64", "mlx5_1")
        for host, second, both in ((two_subnets(), 1, True), (partitions, 1, True), (families, 1, False),
                                   (ib_beside_roce(), 4, False)):
            self.assertCountEqual(self.choices(host, "ambiguous-fabric", "nccl", *SHOW_HCA),
                                  ["=mlx5_0:1", f"=mlx5_{second}:1", *["=mlx5_0:1,mlx5_1:1"] * both])

    def test_a_transport_is_named_in_place_of_its_ports(self):
        told = ctl_json(*self.replay(ib_beside_roce()), "env", "nccl", status=1)
        self.assertCountEqual([choice.split()[3:5] for choice in told["choices"]],
                              [["--transport", "ib"], ["--transport", "roce"]])

    def test_a_choice_has_no_more_than_its_fabric(self):
        host = with_rates(without(Recording("ib-and-roce"), "mlx5_3"),
                          mlx5_0=100, mlx5_1=100, mlx5_2=56, mlx5_4=200)
        self.assertCountEqual(self.choices(host, "ambiguous-fabric", "nccl", "--expect", 2, *SHOW_HCA),
                              ["=mlx5_0:1,mlx5_1:1", "=mlx5_4:1"])

    def test_a_choice_keeps_the_partition_that_the_ports_share(self):
        host = Recording("ipoib").remove_address("10.5.0.1")
        host.port("mlx4_0", 1)["state"] = "active"
        host.port("mlx4_0", 1)["gids"][0]["gid"] = "fec0::1"
        self.assertEqual(self.choices(host, "ambiguous-fabric", "nccl", "--", "sh", "-c",
                                      "echo $NCCL_IB_HCA ${NCCL_IB_PKEY-0}"),
                         ["=mlx4_0:2 0", "=mlx4_0:1 0", "=mlx4_0:2,mlx4_0:1 0"])

    def test_names_in_a_choice_stay_text(self):
        for name, raw in ODD_NAMES.items():
            if raw.isascii():
                self.assertIn(f"={name}:1", self.choices(two_subnets().rename("mlx5_0", name),
                                                         "ambiguous-fabric", "nccl", *SHOW_HCA))

    def test_a_choice_is_one_line(self):
        told = ctl_json(*self.replay(two_subnets()), "exec", "nccl", "--", "sh", "-c", "a\nb", status=125)
        self.assertEqual([choice.split(" -- ")[1] for choice in told["choices"]], ["COMMAND"] * 3)

    def test_neither_a_place_nor_a_count_settles_one(self):
        for option in ("--numa=1", "--expect=2"):
            self.assertEqual(self.refusal(two_subnets(), "nccl", option)[0], "ambiguous-fabric")


class Mixes(EnvTest):
    def test_infiniband_and_roce(self):
        for consumer in ("nccl", "rccl", "nvshmem", "mooncake", "ucx,nccl"):
            self.assertEqual(self.refusal("ib-and-roce", consumer, "mlx5_0", "stor0")[0],
                             "mixed-fabrics")
        for consumer in ("ucx", "openmpi"):
            self.assertEqual(self.devices("ib-and-roce", consumer, "mlx5_0", "stor0"), mlx5(0, 4))

    def test_each_way_out_works(self):
        self.assertEqual(self.choices("ib-and-roce", "mixed-fabrics", "nccl", "mlx5_0", "stor0",
                                      "mlx5_2", "--expect", 3, *SHOW_HCA),
                         ["=mlx5_0:1,mlx5_2:1", "=mlx5_4:1"])
        self.assertEqual(self.choices("mlx5-roce", "mixed-fabrics", "nccl", "fd00:100::1", "10.0.1.1",
                                      "--", "printenv", "NCCL_IB_ADDR_RANGE"),
                         ["fd00:100::/64", "10.0.1.0/24"])

    def test_efa_beside_verbs(self):
        host = Recording("missed-mac-change")
        host.host["devices"].append({**Recording("efa").device("rdmap0s6"), "index": 9})
        for consumer in ("libfabric", "openmpi", "nccl"):
            self.assertEqual(self.refusal(host, consumer, "ens1", "rdmap0s6")[0], "mixed-fabrics")
