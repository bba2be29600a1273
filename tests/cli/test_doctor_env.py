"""What rdma-mapctl doctor says of the consumers' variables, on recorded hosts."""

import json
import shlex

from support.doctor import DoctorTest
from support.env import CONSUMERS, ConsumerTest
from support.harness import CTL, HOSTS, ctl_json, run
from support.recorded import Recording


def ours(told, key="findings"):
    return [each for each in told[key] if each["id"].startswith(("env-", "openmpi-"))]


def with_classes(key, *classes):
    host = Recording("mlx5-roce")
    for number, value in enumerate(classes):
        host.port(f"mlx5_{number}")[key] = value
    return host


class EnvironmentTest(ConsumerTest, DoctorTest):
    def examine(self, host, **env):
        return ctl_json(*self.replay(host), "doctor", env=env, status=None)

    def after(self, host, finding, **env):
        """Runs the finding's commands, with doctor as their COMMAND, and returns what doctor says then."""
        program = shlex.join(map(str, (CTL, *self.replay(host))))
        lines = [line.replace("rdma-mapctl", program) for line in finding["commands"]]
        if not lines[-1].endswith("COMMAND"):
            lines.append("COMMAND")
        script = "\n".join(lines).replace("COMMAND", f"{program} --json doctor")
        done = run("sh", "-e", "-c", script, env=env, status=None)
        self.assertTrue(done.stdout, done.stderr)
        return json.loads(done.stdout)

    def one(self, host, wanted, **env):
        """Returns the only finding about the environment, and checks that its commands fix it and nothing else."""
        before = self.examine(host, **env)
        self.assertEqual([finding["id"] for finding in ours(before)], [wanted])
        finding, = ours(before)
        before["findings"].remove(finding)
        self.assertEqual(self.after(host, finding, **env)["findings"], before["findings"])
        return finding

    def check(self, host, wanted, *cases, **common):
        """Each case is a variable, its value, and a part of the expected evidence, or None for no finding."""
        for name, value, part in cases:
            with self.subTest(name=name, value=value):
                env = {**common, name: value}
                if part is None:
                    self.assertEqual(ours(self.examine(host, **env)), [])
                else:
                    self.assertIn(part, self.one(host, wanted, **env)["evidence"])


class Environment(EnvironmentTest):
    def test_device_lists(self):
        self.check("gpu-node-a", "env-device",
                   ("NCCL_IB_HCA", "=mlx5_0,mlx5_5", "no RDMA device mlx5_5"),
                   ("NCCL_IB_HCA", "mlx5_1", "also matches mlx5_10"),
                   ("NCCL_IB_HCA", "^mlx5", "no active RDMA port"),
                   ("NCCL_IB_HCA", "=mlx5_1", None), ("NCCL_IB_HCA", "mlx5", None),
                   ("NCCL_IB_HCA", "mlx5_1,mlx5_10,mlx5_11", None), ("NCCL_IB_HCA", "^=mlx5_5", None),
                   ("NVSHMEM_HCA_LIST", "mlx5_0:2", "no RDMA port mlx5_0:2"),
                   ("NVSHMEM_HCA_LIST", "=mlx5_0:1", "=mlx5_0"), ("NVSHMEM_HCA_LIST", "mlx5_1:1", None),
                   ("UCX_NET_DEVICES", "rail0", "TCP"), ("UCX_NET_DEVICES", "mlx5_2", "no netdev or RDMA device"),
                   ("UCX_NET_DEVICES", "mlx5_0:1,eno1", None), ("UCX_NET_DEVICES", "all", None))
        self.check(Recording("gpu-node-a").unplug("rail1", "mlx5_1"), "env-device",
                   ("NCCL_IB_HCA", "=mlx5_0,mlx5_1", "mlx5_1:1, which is down"),
                   ("NCCL_IB_HCA", "mlx5", None))

    def test_a_pinned_index(self):
        self.check("mlx5-roce", "env-gid-index",
                   ("NCCL_IB_GID_INDEX", "3", "mlx5_1:1 this selects index 3, which is the link-local"),
                   ("NVSHMEM_IB_GID_INDEX", "4", "RoCE v1"), ("UCX_IB_GID_INDEX", "7", "is empty"),
                   ("NCCL_IB_GID_INDEX", "-1", None), ("UCX_IB_GID_INDEX", "auto", None))
        self.check("mlx5-roce", "", ("NCCL_IB_GID_INDEX", "3", None), NCCL_IB_HCA="mlx5_0")
        self.check("mlx5-pod", "env-gid-index", ("NCCL_IB_GID_INDEX", "11", "not an active address"))
        self.check("infiniband", "env-gid-index", ("UCX_IB_GID_INDEX", "3", "InfiniBand"),
                   ("NCCL_IB_GID_INDEX", "3", None))
        self.check("gpu-node-a", "env-gid-index", ("UCX_IB_ROCE_SUBNETS", "10.8.0.0/16", "refuses"),
                   ("UCX_IB_ROCE_SUBNETS", "all", None), UCX_IB_GID_INDEX="3")
        self.check(Recording("gpu-node-a").add_address("rail1", "fd00::1/64", "mlx5_1", at=2),
                   "env-gid-index", ("NCCL_IB_GID_INDEX", "3", "fd00::1"))

    def test_a_pin_in_nccls_file(self):
        (path := self.tmp / "it's nccl.conf").write_text("# NCCL_IB_DISABLE=1\nNCCL_DEBUG=WARN\nNCCL_IB_GID_INDEX=3")
        self.assertEqual(ours(self.examine("mlx5-roce", NCCL_CONF_FILE=str(path), NCCL_IB_GID_INDEX="-1")), [])
        self.assertIn(f'"3" in {path}', self.one("mlx5-roce", "env-gid-index", NCCL_CONF_FILE=str(path))["evidence"])
        self.assertEqual(path.read_text(), "# NCCL_IB_DISABLE=1\nNCCL_DEBUG=WARN\n")

    def test_the_fix_for_an_exclusion_keeps_its_port_out(self):
        self.assertEqual(self.one("gpu-node-a", "env-device", NCCL_IB_HCA="^mlx5_1")["commands"],
                         ["unset NCCL_IB_HCA", "rdma-mapctl exec nccl --exclude mlx5_1:1 -- COMMAND"])

    def test_address_ranges(self):
        self.check("gpu-node-a", "env-address-range",
                   ("NCCL_IB_ADDR_RANGE", "10.8.0.0/22", "On mlx5_8:1 this selects index 0"),
                   ("NCCL_IB_ADDR_RANGE", "10.8.0.0/16", None),
                   ("NCCL_IB_ADDR_RANGE", "10.8.0.0/24,10.8.1.0/24", "not one subnet"),
                   ("NVSHMEM_IB_ADDR_RANGE", "fd00::/64", "AF_INET6"),
                   ("NCCL_IB_ADDR_FAMILY", "AF_INET6", "link-local"),
                   ("NCCL_IB_ROCE_VERSION_NUM", "1", "RoCE v1"), ("NCCL_IB_ROCE_VERSION_NUM", "2", None),
                   ("UCX_IB_ROCE_SUBNETS", "10.8.0.0/22", "mlx5_8:1 has no GID"),
                   ("UCX_IB_ROCE_SUBNETS", "10.8.0.0/22,10.8.4.0/22", None))

    def test_switches_that_turn_rdma_off(self):
        self.check("gpu-node-a", "env-no-rdma", ("NCCL_IB_DISABLE", "1", "no RDMA port"),
                   ("NCCL_IB_DISABLE", "0", None), ("NCCL_NET", "Socket", "no RDMA port"),
                   ("UCX_TLS", "tcp", "no RDMA port"), ("UCX_TLS", "rc,sm", None),
                   ("FI_PROVIDER", "tcp", "libfabric"), ("FI_PROVIDER", "efa", "libfabric"),
                   ("FI_PROVIDER", "verbs;ofi_rxm", None), ("FI_PROVIDER", "psm3", None),
                   ("MC_FORCE_TCP", "1", "Mooncake"))
        self.check("efa-four", "env-no-rdma", ("FI_PROVIDER", "verbs", "libfabric"),
                   ("NCCL_NET", "IB", "NCCL"), ("FI_PROVIDER", "efa", None), ("NCCL_IB_DISABLE", "1", None))

    def test_a_device_that_nvshmem_would_skip(self):
        self.check("mlx4", "env-device", ("NVSHMEM_HCA_LIST", "mlx4_0:1", "NVSHMEM_HCA_PREFIX"))
        self.check("mlx4", "", ("NVSHMEM_HCA_LIST", "mlx4_0:1", None), NVSHMEM_HCA_PREFIX="mlx4")

    def test_partitions(self):
        self.check("ipoib", "env-pkey", ("UCX_IB_PKEY", "0x800a", "mlx4_0:2"),
                   ("UCX_IB_PKEY", "0xa", None), ("NCCL_IB_PKEY", "10", "mlx4_0:2"),
                   ("NCCL_IB_PKEY", "2", None))

    def test_ranges_in_a_list_for_ucx(self):
        self.check("gpu-node-a", "env-device", ("UCX_NET_DEVICES", "mlx5_[0-11]:1", None),
                   ("UCX_NET_DEVICES", "mlx5_[2-5]:1", "no RDMA port mlx5_[2-5]:1"))

    def test_a_device_that_this_process_cannot_open(self):
        self.check("one-openable", "env-device", ("NCCL_IB_HCA", "=mlx4_0", "cannot open"),
                   ("NCCL_IB_HCA", "=mlx4_2", None), ("NCCL_IB_HCA", "mlx4", None))

    def test_mooncake(self):
        self.check("routed-rails", "env-gid-index", ("MC_GID_INDEX", "1", "link-local"),
                   ("MC_GID_INDEX", "", "index 0"), ("MC_GID_INDEX", "3", None))
        self.check("routed-rails", "env-device", ("MC_TE_FILTERS", "mlx5_0, mlx5_7", "device mlx5_7"),
                   ("MC_TE_FILTERS", "mlx5_0:1", "device mlx5_0:1"), ("MC_IB_PORT", "2", "port 2"),
                   ("MC_TE_FILTERS", "mlx5_0, mlx5_9", None), ("MC_IB_PORT", "1", None))
        self.check("mlx5-roce", "env-gid-index", ("MC_GID_INDEX", "3", "On mlx5_1:1"))
        self.check("mlx5-roce", "", ("MC_TE_FILTERS_EXCLUDE", "mlx5_1", None), MC_GID_INDEX="3")

    def test_mooncake_borrows_the_index_of_nccl(self):
        self.check("infiniband", "env-gid-index", ("MC_TE_FILTERS", "mlx5_0", "InfiniBand"),
                   NCCL_IB_GID_INDEX="3")
        self.check("infiniband", "env-gid-index", ("MC_USE_TENT", "1", "InfiniBand"),
                   ("MC_TE_FILTERS", "mlx5_0", None), NCCL_IB_GID_INDEX="3", MC_GID_INDEX="0")
        self.check("routed-rails", "env-gid-index", ("MC_TE_FILTERS", "mlx5_0", "link-local"),
                   NCCL_IB_GID_INDEX="1")

    def test_libfabric(self):
        self.check("routed-rails", "env-gid-index", ("FI_VERBS_GID_IDX", "1", "link-local"),
                   ("FI_VERBS_GID_IDX", "3", None))
        self.check("routed-rails", "env-device", ("FI_VERBS_IFACE", "rail0,bond0", "bond0 has no"),
                   ("FI_VERBS_DEVICE_NAME", "mlx4", "device mlx4"), ("FI_VERBS_IFACE", "rail", None),
                   ("FI_VERBS_DEVICE_NAME", "mlx5_1", None))
        self.check("mlx5-roce", "", ("FI_VERBS_IFACE", "ens1f1", None), FI_VERBS_GID_IDX="5")
        self.check("efa-four", "env-device", ("FI_EFA_IFACE", "rdmap8", "device rdmap8"),
                   ("FI_EFA_IFACE", "rdmap80s0", None), ("FI_EFA_IFACE", "all", None))

    def test_one_cause_on_many_ports_is_told_once_and_briefly(self):
        evidence = self.one("routed-rails", "env-gid-index", MC_GID_INDEX="1")["evidence"]
        self.assertEqual((evidence.count("link-local"), "5 more" in evidence), (3, True))

    def test_mixed_fabrics(self):
        self.check("ib-and-roce", "env-mixed-fabrics", ("NCCL_IB_HCA", "mlx5", "RoCE (mlx5_4:1)"),
                   ("NCCL_IB_HCA", "^mlx5_0", "InfiniBand (mlx5_1:1)"), ("NCCL_IB_HCA", "^mlx5_4", None),
                   ("NVSHMEM_HCA_LIST", "mlx5_0:1,mlx5_4:1", "NVSHMEM"),
                   ("MC_TE_FILTERS", "mlx5_0,mlx5_4", "Mooncake"), ("NCCL_IB_HCA", "=mlx5_4", None),
                   ("UCX_NET_DEVICES", "mlx5_0:1,mlx5_4:1", None))
        note, = ours(self.examine("ib-and-roce"), "notes")
        self.assertEqual((note["id"], ours(self.after("ib-and-roce", note), "notes")),
                         ("env-mixed-fabrics", []))

    def test_the_fix_on_a_host_whose_fabrics_tie(self):
        host = Recording("ib-and-roce")
        del host.host["devices"][1:4]
        self.assertIn("the ones you mean", self.one(host, "env-mixed-fabrics", NCCL_IB_HCA="mlx5")["fix"])

    def test_limited_members(self):
        self.check("limited-pkey", "env-pkey", ("NCCL_IB_PKEY", "0", "limited member"),
                   ("UCX_IB_PKEY", "0x7fff", "limited member"), ("MC_PKEY_INDEX", "5", "no such index"),
                   ("NVSHMEM_IB_PKEY_INDEX", "0", "NVSHMEM"), ("NCCL_IB_HCA", "mlx5", "not set"),
                   ("MC_TE_FILTERS", "mlx5_0", "Mooncake"), ("NCCL_IB_PKEY", "1", None),
                   ("NCCL_IB_PKEY_VALUE", "0xffff", "limited member"), ("NCCL_IB_PKEY_VALUE", "5", "no such value"),
                   ("NCCL_IB_PKEY_VALUE", "0x8042", None), ("UCX_NET_DEVICES", "mlx5_0:1", None))

    def test_an_empty_default(self):
        host = Recording("limited-pkey")
        for device in ("mlx5_0", "mlx5_1"):
            del host.port(device)["pkeys"][0]
        finding = self.one(host, "env-pkey")
        self.assertEqual((finding["severity"], finding["commands"]), ("error", ["export NCCL_IB_PKEY=1"]))

    def test_a_limited_default(self):
        finding = self.one("limited-pkey", "env-pkey")
        self.assertEqual((finding["severity"], finding["commands"]),
                         ("warning", ["export NCCL_IB_PKEY=1"]))
        host = Recording("limited-pkey")
        for device in ("mlx5_0", "mlx5_1"):
            del host.port(device)["pkeys"][1]
        finding, = ours(self.examine(host))
        self.assertEqual((finding["id"], finding["severity"], finding["commands"]), ("env-pkey", "warning", []))
        self.assertEqual(ours(self.examine("infiniband"), "notes"), [])

    def test_traffic_classes(self):
        self.check(with_classes("cm_tos", 106, 106), "env-traffic-class",
                   ("NCCL_IB_TC", "26", "That is DSCP 6"), ("UCX_IB_TRAFFIC_CLASS", "0", "DSCP 26"),
                   ("NVSHMEM_IB_TRAFFIC_CLASS", "160", "106"), ("MC_IB_TC", "160", "106"),
                   ("NCCL_IB_TC", "104", None), ("UCX_IB_TRAFFIC_CLASS", "auto", None))
        self.check(with_classes("traffic_class", 0, 0), "env-traffic-class",
                   ("NCCL_IB_TC", "106", "forces class 0"))
        self.check(with_classes("cm_tos", 106, 160), "env-traffic-class", ("NCCL_IB_TC", "106", "mlx5_1"))
        self.check(with_classes("cm_tos", 106, 160), "", ("NCCL_IB_TC", "106", None), NCCL_IB_HCA="mlx5_0")
        for host in (with_classes("cm_tos", 0, 0), "mlx5-roce"):
            self.check(host, "", ("NCCL_IB_TC", "106", None))

    def test_the_netdev_through_which_nccl_starts(self):
        name = "NCCL_SOCKET_IFNAME"
        self.check("infiniband", "env-socket-ifname",
                   *((name, value, "no netdev") for value in ("eth0", "=eno", "mlx5_0", "ibp", "^eno,lo")),
                   *((name, value, None) for value in ("eno", "=eno1", "eth0,eno1", "^=eno,lo", "x", "")))
        self.check("infiniband", "env-socket-ifname", (name, "eno1", "NCCL_SOCKET_FAMILY"),
                   NCCL_SOCKET_FAMILY="AF_INET6")
        host = Recording("infiniband")
        host.link("eno1")["carrier"] = False
        self.check(host, "env-socket-ifname", (name, "eno1", "is up"))

    def test_open_mpi_without_ucx(self):
        note, = ours(self.examine("infiniband", OMPI_MCA_pml="ob1"), "notes")
        self.assertEqual((note["id"], note["subject"]), ("openmpi-without-ucx", "OMPI_MCA_pml"))
        self.assertEqual(ours(self.after("infiniband", note, OMPI_MCA_pml="ob1"), "notes"), [])
        self.assertEqual(ours(self.examine("efa", OMPI_MCA_pml="cm"), "notes"), [])
        (self.tmp / "openmpi-mca-params.conf").write_text("pml = ^ucx\n")
        self.assertEqual(ours(self.examine("infiniband"), "notes"), [])

    def test_what_env_prints_is_no_fault(self):
        """On every host and for every consumer: with no target, and for its first and last address."""
        passed = 0
        for path in sorted(HOSTS.glob("*.json")):
            answers = ctl_json("--replay", path, "show", status=None)["answers"]
            addresses = [each["address"] for each in answers
                         if each["address"] and not each["address"].startswith("fe80")]
            for target in dict.fromkeys(((), tuple(addresses[:1]), tuple(addresses[-1:]))):
                for consumer in set(CONSUMERS) - {"rccl", "perftest"}:
                    settings = ctl_json("--replay", path, "env", consumer, *target, status=None)["settings"]
                    with self.subTest(host=path.stem, consumer=consumer, target=target):
                        self.assertEqual(ours(self.examine(path.stem, **settings)) if settings else [], [])
                    passed += bool(settings)
        self.assertGreater(passed, 200)
