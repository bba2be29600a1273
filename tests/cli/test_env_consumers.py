"""Partitions, path MTUs, EFA, Open MPI and several consumers at once, on recorded hosts."""

from support.env import EnvTest
from support.harness import ctl
from support.recorded import Recording

PKEY_SETTINGS = (("nccl", "NCCL_IB_PKEY", "1"), ("rccl", "NCCL_IB_PKEY", "1"),
                 ("ucx", "UCX_IB_PKEY", "0x42"), ("openmpi", "UCX_IB_PKEY", "0x42"),
                 ("nvshmem", "NVSHMEM_IB_PKEY_INDEX", "1"), ("mooncake", "MC_PKEY_INDEX", "1"))


def limited_parent():
    """fast0 is in a partition of limited members, and its child in one of full members."""
    host = Recording("ipoib")
    for entry, pkey in zip(host.port("mlx4_0", 2)["pkeys"], (0x7fff, 0x8002, 0x800a)):
        entry["pkey"] = pkey
    return host


def small_vlan():
    host = Recording("mlx5-roce")
    host.link("ens1f0.100")["mtu"] = 1500
    return host


class Partitions(EnvTest):
    def test_a_full_member_takes_the_place_of_a_limited_default(self):
        for question in ((), ("--transport", "ib"), ("mlx5_0",)):
            for consumer, name, value in PKEY_SETTINGS:
                told = self.told("limited-pkey", consumer, *question)
                self.assertEqual(told["settings"][name], value)
                self.assertIn("partition 0x0042 at index 1", told["notes"][0])
                self.assertNotIn(name, self.settings("infiniband", consumer, *question))
            self.assertEqual(self.told("limited-pkey", "perftest", *question)["arguments"][-2:],
                             ["--pkey_index", "1"])

    def test_an_inherited_partition_is_kept(self):
        for consumer, name, value in PKEY_SETTINGS:
            for inherited, note in ((value, ""), ("0x7fff" if "x" in value else "0", "limited member")):
                told = self.told("limited-pkey", consumer, **{name: inherited})
                self.assertNotIn(name, told["settings"])
                said = "".join(line for line in told["notes"] if "NVSHMEM 3.7" not in line)
                self.assertTrue(note in said if note else not said, said)
            self.assertIn("no such P_Key", self.refusal("limited-pkey", consumer, **{name: "0x7"})[1])
        self.assertNotIn("NCCL_IB_PKEY", self.settings("ipoib", "nccl", NCCL_IB_PKEY="1"))

    def test_for_nccl_a_value_beats_an_index(self):
        told = self.told("limited-pkey", "nccl", NCCL_IB_PKEY_VALUE="0x8042", NCCL_IB_PKEY="7")
        self.assertEqual((list(told["settings"]), told["notes"]), (["NCCL_IB_HCA"], []))
        for host, question, index in ((limited_parent(), "fast0.8002", "2"), ("mlx5-roce", "10.0.1.1", "0")):
            settings = self.settings(host, "nccl", question, NCCL_IB_PKEY_VALUE="0x8002")
            self.assertEqual((settings["NCCL_IB_PKEY"], settings["NCCL_IB_PKEY_VALUE"]), (index, "-1"))

    def test_a_child_or_the_filter_names_the_partition(self):
        for question, index, value in ((("fast0.8002",), "2", "0xa"), (("--pkey", "0x8002"), "1", "0x2"),
                                       (("mlx4_0:2", "--pkey", "0xffff"), "0", "0x7fff")):
            settings = self.settings(limited_parent(), "nccl,ucx", *question,
                                     NCCL_IB_PKEY="7", UCX_IB_PKEY="0x7")
            self.assertEqual((settings["NCCL_IB_PKEY"], settings["UCX_IB_PKEY"]), (index, value))

    def test_the_address_of_a_limited_parent_names_only_the_port(self):
        self.assertEqual(self.settings(limited_parent(), "nccl", "10.5.0.1")["NCCL_IB_PKEY"], "2")

    def test_with_no_full_member_a_note_says_so(self):
        host = Recording("infiniband")
        for device in ("mlx5_0", "mlx5_1"):
            host.port(device)["pkeys"][0]["pkey"] = 0x7fff
        told = self.told(host, "nccl")
        self.assertEqual(list(told["settings"]), ["NCCL_IB_HCA"])
        self.assertIn("limited member", told["notes"][0])

    def test_one_partition_at_two_indices(self):
        host = Recording("limited-pkey")
        host.port("mlx5_1")["pkeys"][1]["index"] = 2
        self.assertEqual(self.refusal(host, "nccl")[0], "ports-differ")
        self.assertEqual(self.settings(host, "ucx")["UCX_IB_PKEY"], "0x42")

    def test_libfabric_gets_the_netdev_of_a_full_member(self):
        host = limited_parent()
        host.port("mlx4_0", 2)["pkeys"][1]["pkey"] = 0x0002
        self.assertEqual(self.settings(host, "libfabric")["FI_VERBS_IFACE"], "fast0.8002")
        self.assertIn("limited member", self.told(host, "libfabric", "10.5.0.1")["notes"][0])
        self.assertIn("IPoIB child", self.refusal(host.remove_address("10.5.10.1"), "libfabric")[1])


class PathMtu(EnvTest):
    def test_perftest(self):
        command = (*self.replay(small_vlan()), "exec", "perftest", "10.0.100.1", "--", "echo")
        for own, line in (((), "{} -m 1024"), (("-m", "4096"), "-m 1024 {}"), (("-m", "512"), "-m 512 {}"),
                          (("--mtu=256",), "--mtu=256 {}")):
            self.assertEqual(ctl(*command, *own).stdout, line.format("-d mlx5_0 -i 1 -x 7") + "\n")
        self.assertNotIn("-m", self.told(small_vlan(), "perftest", "10.0.0.1")["arguments"])

    def test_consumers_with_a_setting(self):
        for consumer, name in (("ucx", "UCX_IB_PATH_MTU"), ("mooncake", "MC_MTU")):
            question = (small_vlan(), consumer, "10.0.100.1")
            self.assertEqual(self.settings(*question, **{name: "4096"})[name], "1024")
            self.assertNotIn(name, self.settings(*question, **{name: "512"}))
            self.assertNotIn(name, self.settings(small_vlan(), consumer, "10.0.0.1"))

    def test_consumers_without_one(self):
        for consumer in ("nccl", "nvshmem"):
            self.assertIn("only 1024 fit", self.refusal(small_vlan(), consumer, "10.0.100.1")[1])
            self.assertEqual(self.told(small_vlan(), consumer, "10.0.0.1")["notes"], [])


class Efa(EnvTest):
    SETTINGS = {"FI_PROVIDER": "efa", "FI_EFA_IFACE": "rdmap80s0,rdmap81s0,rdmap82s0,rdmap83s0"}

    def test_libfabric(self):
        told = self.told("efa-four", "libfabric")
        self.assertEqual((told["settings"], told["notes"]), (self.SETTINGS, []))
        told = self.told("efa-four", "libfabric", "rdmap81s0")
        self.assertEqual(told["settings"]["FI_EFA_IFACE"], "rdmap81s0")
        self.assertIn("libfabric 2.0", told["notes"][0])

    def test_nccl_gets_no_variable_of_its_own(self):
        told = self.told("efa-four", "nccl", NCCL_IB_DISABLE="1")
        self.assertEqual(told["settings"], self.SETTINGS)
        self.assertIn("aws-ofi-nccl", told["notes"][0])

    def test_openmpi(self):
        self.assertEqual(self.settings("efa-four", "openmpi"), {
            **self.SETTINGS, "OMPI_MCA_pml": "cm", "OMPI_MCA_mtl": "ofi", "OMPI_MCA_btl": "^tcp",
            "OMPI_MCA_mtl_ofi_provider_include": "efa"})
        self.assertIn("OMPI_MCA_btl=^tcp\n", ctl(*self.replay("efa"), "env", "--plain", "openmpi").stdout)

    def test_settings_that_forbid_it(self):
        for consumer, name, value in (("libfabric", "FI_PROVIDER", "verbs"), ("nccl", "NCCL_NET", "IB"),
                                      ("nccl", "FI_PROVIDER", "^efa"), ("openmpi", "FI_PROVIDER", "tcp")):
            self.assertEqual(self.refusal("efa-four", consumer, **{name: value})[0],
                             "conflicting-setting")

    def test_another_device_without_a_transport_is_no_efa(self):
        host = Recording("efa")
        host.device("rdmap0s6")["pci_device_id"] = 0x00cf
        self.assertEqual(self.refusal(host, "libfabric")[0], "unsupported")


class OpenMpi(EnvTest):
    def write(self, name, text):
        (self.tmp / name).parent.mkdir(parents=True, exist_ok=True)
        (self.tmp / name).write_text(text)
        return str(self.tmp / name)

    def warning(self, consumer="ucx", **inherited):
        return ctl(*self.replay("infiniband"), "exec", consumer, "--", "true", env=inherited).stderr

    def test_it_is_left_no_way_to_tcp(self):
        self.assertEqual(self.settings("infiniband", "openmpi", OMPI_MCA_pml="ob1"), {
            "UCX_NET_DEVICES": "mlx5_0:1,mlx5_1:1", "UCX_IB_GID_INDEX": "auto",
            "OMPI_MCA_pml": "ucx", "OMPI_MCA_osc": "ucx,sm"})
        self.assertEqual(self.refusal("infiniband", "openmpi", UCX_TLS="tcp")[0], "conflicting-setting")

    def test_exec_ucx_says_that_a_file_turns_ucx_off(self):
        for text, warns in (("mtl = ^ofi\npml = ^ucx\nosc = ^ucx,pt2pt\n", True), ("pml=ob1 # why", True),
                            ("# pml = ^ucx\n", False), ("pml_ucx_priority = 1\n", False),
                            ("pml = ^cm\n", False), ("pml = ob1,ucx\n", False)):
            path = self.write("openmpi-mca-params.conf", text)
            self.assertEqual(path in self.warning(), warns, text)

    def test_only_where_that_file_applies(self):
        self.write("openmpi-mca-params.conf", "pml = ^ucx\n")
        for quiet in (self.warning("openmpi"), self.warning("ucx,openmpi"), self.warning("nccl"),
                      self.warning(OMPI_MCA_pml="ucx"),
                      self.warning(OMPI_MCA_mca_base_param_files=self.write("own.conf", ""))):
            self.assertEqual(quiet, "")
        self.write(".openmpi/mca-params.conf", "pml = ucx\n")
        self.assertEqual(self.warning(), "")
        self.assertIn("the environment", self.warning(OMPI_MCA_pml="ob1"))

    def test_the_files_are_those_of_the_build_on_the_path(self):
        self.write("mpi/bin/ompi_info", "")
        (self.tmp / "mpi/bin/ompi_info").chmod(0o755)
        path = self.write("mpi/etc/openmpi-mca-params.conf", "pml = ^ucx\n")
        self.assertIn(path, self.warning(OPAL_SYSCONFDIR="", PATH=f"{self.tmp}/mpi/bin:/usr/bin:/bin"))

    def test_an_override_that_no_variable_beats(self):
        self.write("openmpi-mca-params-override.conf", "pml = ucx\n")
        self.assertEqual(self.warning("openmpi"), "")
        path = self.write("openmpi-mca-params-override.conf", "pml = ^ucx\n")
        self.assertIn(path, self.refusal("infiniband", "openmpi")[1])


class Several(EnvTest):
    def test_each_gets_what_it_would_get_alone(self):
        names = ("nccl", "rccl", "ucx", "openmpi", "nvshmem", "libfabric", "mooncake")
        alone = {}
        for name in names:
            alone.update(self.settings("routed-rails", name))
        lines = ctl(*self.replay("routed-rails"), "env", "--plain", ",".join(reversed(names))).stdout
        self.assertCountEqual(lines.splitlines(), [f"{name}={value}" for name, value in alone.items()])
        self.assertEqual(self.settings("routed-rails", "rccl"), self.settings("routed-rails", "nccl"))

    def test_one_refusal_is_that_of_all(self):
        self.assertIn("UCX would", self.refusal("gpu-node-a", "nccl,ucx", UCX_TLS="tcp")[1])

    def test_nvshmem_over_ucx(self):
        self.assertIn("UCX_NET_DEVICES",
                      self.settings("gpu-node-a", "nvshmem,ucx", NVSHMEM_REMOTE_TRANSPORT="ucx"))

    def test_the_mooncake_that_obeys_nccl(self):
        for consumer, inherited in (("mooncake", {"NCCL_IB_GID_INDEX": "1"}), ("mooncake,nccl", {})):
            self.assertEqual(self.settings("routed-rails", consumer, MC_USE_TENT="1", **inherited)
                             ["NCCL_IB_GID_INDEX"], "3")
        self.assertEqual(self.settings("routed-rails", "mooncake,nccl")["NCCL_IB_GID_INDEX"], "-1")
