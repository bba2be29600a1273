"""What env and exec make of a user's own settings, and the jobs that they will not start."""

import shlex

from support.doctor import DoctorTest
from support.env import EnvTest
from support.harness import CTL, ctl, run
from support.recorded import Recording

EIGHT_IB = "rails/eight-ib"


class InheritedTest(EnvTest, DoctorTest):
    def job_environment(self, host, *questions, **inherited):
        """Runs one nested exec for each question, the first outermost. Also returns their standard error."""
        words = [word for question in questions for word in (CTL, *self.replay(host), "exec", *question.split(), "--")]
        done = run(*words, "env", env=inherited)
        return dict(line.split("=", 1) for line in done.stdout.splitlines() if "=" in line), done.stderr

    def nccl_file(self, text):
        (self.tmp / "nccl.conf").write_bytes(text.encode())
        return {"NCCL_CONF_FILE": str(self.tmp / "nccl.conf")}


class Lists(InheritedTest):
    def test_the_choice_stays_within_a_list(self):
        for consumer, name, value in (("ucx", "UCX_NET_DEVICES", "mlx5_1:1"), ("openmpi", "UCX_NET_DEVICES", "mlx5_1"),
                                      ("nccl", "NCCL_IB_HCA", "=mlx5_1"), ("nvshmem", "NVSHMEM_HCA_LIST", "mlx5_1"),
                                      ("nvshmem", "NVSHMEM_HCA_PE_MAPPING", "mlx5_1:1:8"),
                                      ("mooncake", "MC_TE_FILTERS", "mlx5_1"), ("mooncake", "MC_MS_FILTERS", "mlx5_1"),
                                      ("libfabric", "FI_VERBS_IFACE", "rail1"),
                                      ("libfabric", "FI_VERBS_DEVICE_NAME", "mlx5_1")):
            for question in ((), ("10.8.0.0/16",), ("-4",)):
                self.assertEqual(self.devices("rails/front-end", consumer, *question, **{name: value}), ["mlx5_1"])
        self.assertEqual(self.devices("efa-four", "nccl", FI_EFA_IFACE="rdmap81s0"), ["rdmap81s0"])
        self.assertEqual(self.devices(EIGHT_IB, "nccl", **self.nccl_file("NCCL_IB_HCA=mlx5_3,mlx5_2\n")),
                         ["mlx5_3", "mlx5_2"])
        self.assertEqual(len(self.devices("rails/front-end", "nccl", NCCL_IB_HCA="mlx5")), 8)

    def test_a_list_that_is_right_is_left_alone(self):
        told = self.told(EIGHT_IB, "ucx", UCX_NET_DEVICES="mlx5_2:1,mlx5_0:1")
        self.assertEqual((told["settings"]["UCX_NET_DEVICES"], told["notes"]), ("mlx5_2:1,mlx5_0:1", []))

    def test_a_list_that_leaves_no_rail(self):
        for value in ("mlx4_0:1", "lo", "^mlx5_[0-7]"):
            self.assertEqual(self.choices(EIGHT_IB, "conflicting-setting", "ucx", "--", "echo", "ran",
                                          UCX_NET_DEVICES=value), ["ran"])
        self.assertIn("mlx5_9, which this host does not have",
                      self.told(EIGHT_IB, "nccl", NCCL_IB_HCA="=mlx5_0,mlx5_9")["notes"][0])

    def test_whatever_is_overridden_is_named(self):
        inherited = {"NCCL_IB_HCA": "=mlx5_0", "NCCL_IB_GID_INDEX": "1", "OMPI_MCA_pml": "ob1",
                     "NCCL_IB_ADDR_FAMILY": "AF_INET"}
        job, errors = self.job_environment("gpu-node-a", "nccl,openmpi rail1", **inherited)
        self.assertEqual([line.split()[1] for line in errors.splitlines() if "overridden" in line],
                         [f"{name}={value}" for name, value in inherited.items() if job[name] != value])
        self.assertEqual(errors.count("overridden"), 3)

    def test_exec_inside_exec(self):
        for host, outer, inherited in ((EIGHT_IB, "nccl", {"NCCL_IB_HCA": "^mlx5_1"}),
                                       ("rails/front-end", "nccl,ucx front0 rail0", {}),
                                       ("rails/one-card-dark", "nccl --allow-degraded", {}),
                                       ("rails/two-partitions", "nccl,ucx --pkey 0x8020", {}),
                                       ("mlx5-roce", "nccl,ucx,nvshmem 10.0.100.1", {}),
                                       ("mlx5-roce", "ucx --gid-by range 10.0.100.1 10.0.1.1", {}),
                                       ("mlx5-roce", "nccl -6", {}), ("gpu-node-a", "nccl --gid-type roce-v1", {}),
                                       ("gpu-node-a", "mooncake,libfabric --gpu 3", {})):
            once, errors = self.job_environment(host, outer, **inherited)
            for inner in (outer, outer.split()[0]):
                with self.subTest(outer=outer, inner=inner):
                    twice, more_errors = self.job_environment(host, outer, inner, **inherited)
                    self.assertEqual(twice, once)
                    self.assertEqual(more_errors.count("overridden"), errors.count("overridden"))

    def test_exec_inside_exec_keeps_the_order_and_a_misread_list(self):
        misread = self.nccl_file('NCCL_IB_HCA="mlx5"\n')
        for host, consumer, targets, inherited in (("gpu-node-a", "libfabric", "", {}),
                                                   ("rails/front-end", "nccl", "mlx5_0 mlx5_8", misread)):
            outer = f"{consumer} {targets}"
            self.assertEqual(self.job_environment(host, outer, consumer, **inherited)[0],
                             self.job_environment(host, outer, **inherited)[0])

    def test_a_list_that_exec_made_on_another_host_is_taken_back(self):
        """On the other host, the front-end device has the name of this host's first rail."""
        other = Recording("rails/front-end")
        for old, new in (("mlx5_0", "spare"), ("mlx5_8", "mlx5_0"), ("spare", "mlx5_8")):
            other.rename(old, new)
        for inherited in ({}, {"NCCL_IB_HCA": "^=mlx5_1"}):
            done = ctl(*self.replay("rails/front-end"), "exec", "nccl", "--",
                       CTL, *self.replay(other), "exec", "nccl", "--", "printenv", "NCCL_IB_HCA", env=inherited)
            self.assertEqual(done.stdout.strip(), self.settings(other, "nccl", **inherited)["NCCL_IB_HCA"])
            self.assertNotIn("mlx5_0", done.stdout)

    def test_only_the_list_that_is_in_the_way_is_overridden(self):
        devices = self.devices(EIGHT_IB, "nccl,ucx", "--transport", "ib", NCCL_IB_HCA="mlx5_99",
                               UCX_NET_DEVICES="^mlx5_1:1")
        self.assertEqual(devices, [f"mlx5_{number}" for number in range(8) if number != 1])

    def test_a_list_that_is_only_spelled_anew_is_not_called_overridden(self):
        self.assertEqual(self.told(EIGHT_IB, "nccl", NCCL_IB_HCA="mlx5_0")["notes"], [])


class Gids(InheritedTest):
    def test_a_pin_that_is_right_on_every_rail_stays(self):
        for consumer, name in (("nccl", "NCCL_IB_GID_INDEX"), ("rccl", "NCCL_IB_GID_INDEX"),
                               ("nvshmem", "NVSHMEM_IB_GID_INDEX"), ("ucx", "UCX_IB_GID_INDEX"),
                               ("mooncake", "MC_GID_INDEX"), ("libfabric", "FI_VERBS_GID_IDX")):
            told = self.told("gpu-node-a", consumer, **{name: "3"})
            self.assertEqual((told["settings"][name], "overridden" in str(told["notes"])), ("3", False))
            for wrong in ("1", "2", "9"):
                self.assertIn(f"{name}={wrong} in the environment is overridden",
                              str(self.told("gpu-node-a", consumer, **{name: wrong})["notes"]))
        self.assertEqual(self.settings("gpu-node-a", "nccl", "--gid-by", "range", NCCL_IB_GID_INDEX="3")
                         ["NCCL_IB_GID_INDEX"], "-1")

    def test_a_setting_that_leads_to_another_working_address_decides(self):
        for consumer, name, value in (("nccl", "NCCL_IB_GID_INDEX", "7"), ("ucx", "UCX_IB_GID_INDEX", "7"),
                                      ("nccl", "NCCL_IB_ADDR_RANGE", "10.0.64.0/18"),
                                      ("ucx", "UCX_IB_ROCE_SUBNETS", "10.0.64.0/18")):
            told = self.told("mlx5-roce", consumer, "mlx5_0", **{name: value})
            self.assertEqual((told["settings"][name], told["answers"][0]["address"]), (value, "10.0.100.1"))
            told = self.told("mlx5-roce", consumer, "10.0.0.1", **{name: value})
            self.assertEqual((told["settings"][name] != value, told["answers"][0]["address"]), (True, "10.0.0.1"))

    def test_a_routable_flid(self):
        host = Recording(EIGHT_IB)
        for gid, is_routable in (("fe80:0:1234::9", True), ("fe80::9", False)):
            host.port("mlx5_0")["gids"][1:] = [{"index": 1, "gid": gid, "type": "ib"}]
            self.assertEqual("GID index 1" in str(self.told(host, "nccl")["notes"]), is_routable)
        self.assertEqual(self.refusal(host, "nccl", "--gid", "fe80::9")[0], "other-gid")
        host.port("mlx5_0")["gids"][1]["gid"] = "fe80:0:1234::9"
        self.assertEqual(self.told(host, "nccl", "--gid", "fe80:0:1234::9")["answers"][0]["gid_index"], 1)


class Refusals(InheritedTest):
    def test_a_partition_that_the_ports_lack(self):
        self.assertEqual(self.choices(EIGHT_IB, "conflicting-setting", "nccl", "--", "echo", "ran", NCCL_IB_PKEY="5"),
                         ["ran"])
        self.assertEqual(self.choices(EIGHT_IB, "conflicting-setting", "nccl", "--", "echo", "ran",
                                      **self.nccl_file("NCCL_IB_PKEY=5\n")), ["ran"])

    def test_a_setting_that_is_in_a_file_too(self):
        inherited = {**self.nccl_file("NCCL_IB_PKEY=5\n"), "NCCL_IB_PKEY": "5"}
        self.assertEqual(self.choices(EIGHT_IB, "conflicting-setting", "nccl", "--", "echo", "ran", **inherited),
                         ["ran"])

    def test_a_netdev_that_nccl_cannot_start_through(self):
        self.assertEqual(self.choices("infiniband", "conflicting-setting", "nccl", "--", "echo", "ran",
                                      NCCL_SOCKET_IFNAME="eth7"), ["ran"])
        self.assertTrue(self.settings("infiniband", "nccl", NCCL_SOCKET_IFNAME="eno"))

    def test_a_vlan_that_is_too_small(self):
        for consumer in ("nccl", "rccl", "nvshmem"):
            done = ctl(*self.replay("rails/small-vlan"), "exec", consumer, "10.7.0.0/24", "--", "echo", status=125)
            self.assertIn("only 1024 fit", done.stderr)
            self.assertIn("(mtu-too-small)\n    ip link set dev ens1f0.7 mtu 4192 && rdma-mapctl exec", done.stderr)

    def test_a_daemon_that_cannot_open_the_devices_still_knows_the_mtu(self):
        host = Recording("rails/small-vlan")
        del host.port("mlx5_0")["active_mtu"], host.port("mlx5_0")["max_mtu"]
        self.assertEqual(ctl(*self.replay(host), "lookup", "10.7.0.1", "-o", "rdma_mtu,path_mtu").stdout, "4096 1024\n")
        self.assertEqual(self.settings(host, "ucx", "10.7.0.0/24")["UCX_IB_PATH_MTU"], "1024")
        self.assertEqual(self.refusal(host, "nccl", "10.7.0.0/24")[0], "mtu-too-small")

    def test_rails_that_differ_get_a_command_for_each_kind(self):
        self.assertEqual(self.choices("mlx4", "ports-differ", "mooncake", "--", "printenv", "MC_IB_PORT"), ["1", "2"])
        self.assertEqual(self.choices("mlx5-roce", "other-gid", "mooncake", "--", "printenv", "MC_GID_INDEX"),
                         ["3", "5"])


class Nccl(InheritedTest):
    def test_all_ranks_of_a_node_get_one_list(self):
        for name, value, ports in (("LOCAL_WORLD_SIZE", "8", 8), ("OMPI_COMM_WORLD_LOCAL_SIZE", "2", 8),
                                   ("SLURM_STEP_TASKS_PER_NODE", "1(x4),8", 8), ("LOCAL_WORLD_SIZE", "1", 1),
                                   ("SLURM_STEP_TASKS_PER_NODE", "1(x4)", 1)):
            told = self.told("gpu-node-a", "nccl", "--gpu", 2, **{name: value})
            self.assertEqual((len(told["answers"]), name in str(told["notes"])), (ports, ports == 8))
        self.assertEqual(len(self.devices("gpu-node-a", "ucx", "--gpu", 2, LOCAL_WORLD_SIZE="8")), 1)

    def test_the_rail_and_the_plane_of_a_port_stay(self):
        self.assertEqual(self.settings(EIGHT_IB, "nccl", NCCL_IB_HCA="mlx5_0:1:0:2,mlx5_1::1,mlx5_2")["NCCL_IB_HCA"],
                         "=mlx5_0:1:0:2,mlx5_1:1:1,mlx5_2:1")

    def test_a_ring(self):
        note, = self.told("rails/ring-1", "nccl")["notes"]
        self.assertRegex(note, "NCCL_IB_SUBNET_AWARE_ROUTING=1.* 2.30.7")
        self.assertEqual(self.told("rails/ring-1", "nccl", NCCL_IB_SUBNET_AWARE_ROUTING="1")["notes"], [])
        self.assertEqual(self.told("rails/front-end", "nccl")["notes"], [])

    def test_lines_that_nccl_misreads(self):
        for line, flaw in (("{}={}\r\n", "carriage return"), ('{}="{}"\n', "quotes"), ("{}={} # ours\n", "comment"),
                           ("{}= {}\n", "spaces")):
            inherited = self.nccl_file(line.format("NCCL_IB_HCA", "=mlx5_2") + line.format("NCCL_DEBUG", "WARN"))
            finding = self.only(EIGHT_IB, "env-file-syntax", **inherited)
            self.assertEqual((finding["subjects"], flaw in finding["evidence"]), (["NCCL_IB_HCA", "NCCL_DEBUG"], True))
            job, errors = self.job_environment(EIGHT_IB, "nccl", **inherited)
            self.assertEqual((job["NCCL_IB_HCA"], job["NCCL_DEBUG"], flaw in errors), ("=mlx5_2:1", "WARN", True))
        for line in ("export NCCL_IB_DISABLE=1", "NCCL_IB_DISABLE = 1", "\ufeffNCCL_IB_DISABLE=1"):
            self.assertIn("is ignored", self.only(EIGHT_IB, "env-file-syntax", **self.nccl_file(line))["evidence"])
        self.quiet(EIGHT_IB, **self.nccl_file("# NCCL_IB_HCA='a'\r\n  # NCCL_NET=Socket\nNCCL_DEBUG_FILE=a#b\n"))


class Others(InheritedTest):
    def test_ucx_on_rails_that_no_router_joins(self):
        name = "UCX_IB_ROCE_LOCAL_SUBNET"
        for consumer in ("ucx", "openmpi"):
            self.assertEqual(self.settings("rails/unjoined-rails", consumer)[name], "y")
        routed = Recording("rails/unjoined-rails").add_route("10.70.0.0/16", "bond0", "10.70.1.254")
        for question in ((routed, "ucx"), ("rails/unjoined-rails", "ucx", "bond0"), ("gpu-node-a", "ucx")):
            self.assertNotIn(name, self.settings(*question))
        self.assertNotIn(name, self.settings("rails/unjoined-rails", "ucx", **{name: "yes"}))
        self.assertEqual(self.choices("rails/unjoined-rails", "conflicting-setting", "ucx", "--", "printenv", name,
                                      **{name: "n"}), ["y"])

    def test_ucx_takes_a_device_with_no_port(self):
        self.assertNotIn("mlx5_1", self.devices(EIGHT_IB, "ucx", UCX_NET_DEVICES="^mlx5_1"))
        self.quiet(EIGHT_IB, UCX_NET_DEVICES="mlx5_1")

    def test_ucx_keeps_the_ports_that_a_gpu_drives(self):
        for value in ("mlx5_0:1,cuda0-mlx5_0:1", "mlx5_0:1,mlx5_1:1,cuda[0-7]-mlx5_1:1"):
            self.assertEqual(self.settings(EIGHT_IB, "ucx", UCX_NET_DEVICES=value)["UCX_NET_DEVICES"], value)
            self.quiet(EIGHT_IB, UCX_NET_DEVICES=value)
        self.assertIn("cuda0-mlx5_0:1", self.told(EIGHT_IB, "ucx", UCX_TLS="rc,rc_gda")["notes"][0])

    def test_the_mapping_of_nvshmem(self):
        mapping = {"NVSHMEM_HCA_PE_MAPPING": "mlx5_0:1:4,mlx5_8:1:4", "NVSHMEM_ENABLE_NIC_PE_MAPPING": "1"}
        self.assertNotIn("NVSHMEM_HCA_LIST", self.settings("rails/front-end", "nvshmem", "rail0", "front0", **mapping))
        told = self.told("rails/front-end", "nvshmem", **mapping)
        self.assertEqual(told["settings"]["NVSHMEM_HCA_LIST"], "mlx5_0:1")
        self.assertIn("NVSHMEM_HCA_PE_MAPPING=mlx5_0:1:4,mlx5_8:1:4 is overridden", told["notes"][0])
        self.assertIn("in turn", self.told(EIGHT_IB, "nvshmem", NVSHMEM_ENABLE_NIC_PE_MAPPING="1")["notes"][0])
        self.assertEqual(self.only(EIGHT_IB, "env-device", **mapping)["subject"], "NVSHMEM_HCA_PE_MAPPING")

    def test_the_release_of_mooncake_that_knows_the_list(self):
        self.assertRegex(self.told("rails/front-end", "mooncake")["notes"][0], "0.3.12.*mlx5_8")
        self.assertEqual(self.told(EIGHT_IB, "mooncake")["notes"], [])

    def test_perftest_gets_each_option_once(self):
        (program := self.tmp / "ib_write_bw").symlink_to("/bin/echo")
        for question, given, run_with in (("", "-d mlx5_1", "-d mlx5_1 -i 1 -x 5"),
                                          ("", "-Fdmlx5_0 --gid-index=7 peer", "-Fdmlx5_0 --gid-index=7 peer -i 1"),
                                          ("10.0.1.1", "--ib-d mlx5_0 -x3 -i 1", "--ib-d mlx5_1 -x5 -i 1"),
                                          ("10.0.1.1", "-Fd mlx5_0 -s 64", "-Fd mlx5_1 -s 64 -i 1 -x 5")):
            done = ctl(*self.replay("mlx5-roce"), "exec", "perftest", *question.split(), "--", "env", "-i", program,
                       *shlex.split(given))
            self.assertEqual((done.stdout, "overridden" in done.stderr), (f"{run_with}\n", bool(question)))
