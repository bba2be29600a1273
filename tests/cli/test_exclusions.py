"""Tests how explain, tree, doctor and compat report exclusions, above all that of a bond's active member."""

from support.harness import HOSTS, ctl, ctl_json
from support.recorded import RecordedTest, Recording

BOND = ("--replay", HOSTS / "bond-across-cards.json")


def nodes(tree, below=()):
    for node in tree:
        yield (*below, node["name"]), node
        yield from nodes(node["children"], (*below, node["name"]))


class Exclusions(RecordedTest):
    def configured(self, setting):
        (self.tmp / "conf").write_text(f"{setting}\n")
        return {"RDMAMAP_CONFIG": str(self.tmp / "conf")}

    def sources(self):
        """Yields the arguments and environment for each setting: first in our configuration, then in a daemon's."""
        for number, setting in enumerate(("exclude-devices = mlx5_1", "exclude-netdevs = ens2")):
            env = self.configured(setting)
            yield BOND, env
            daemon = self.start_daemon(*BOND, env=env, directory=self.tmp / str(number))
            yield ("--runtime-dir", daemon.directory), {}

    def test_explain_names_the_exclusion_and_advises_no_failover(self):
        for source, env in self.sources():
            told = ctl_json(*source, "explain", "10.1.0.2", env=env, status=1)
            last = told["steps"][-1]
            self.assertEqual((told["reason"], told["commands"]), ("backup-member", []))
            self.assertEqual((last["step"], last["name"], last["ok"]), ("configuration", "ens2", False))
            self.assertRegex(last["text"], "mlx5_1:1, is excluded")

    def test_explain_names_it_after_a_failover_to_the_excluded_member(self):
        host = Recording("bond-across-cards").unplug("ens1", "mlx5_0")
        told = ctl_json(*self.replay(host), "explain", "10.1.0.2", status=1,
                        env=self.configured("exclude-devices = mlx5_1"))
        self.assertEqual((told["steps"][-1]["step"], told["commands"]),
                         ("configuration", ["ethtool ens1"]))

    def test_explain_advises_no_address_on_an_excluded_bond(self):
        for setting, step, commands in (("", "address", 1), ("exclude-netdevs = bond0", "configuration", 0)):
            told = ctl_json(*BOND, "explain", "ens2", env=self.configured(setting), status=1)
            self.assertEqual((told["steps"][-1]["step"], len(told["commands"])), (step, commands))

    def test_explain_of_an_excluded_device(self):
        told = ctl_json(*BOND, "explain", "mlx5_1", status=1, env=self.configured("exclude-devices = mlx5_1"))
        self.assertEqual(([step["step"] for step in told["steps"]], told["commands"]), (["configuration"], []))

    def test_doctor_advises_no_macvlan_to_a_pod_whose_macvlan_is_excluded(self):
        finding, = ctl_json(*self.replay("mlx5-pod"), "doctor", status=1,
                            env=self.configured("exclude-netdevs = net1"))["findings"]
        self.assertIn("configuration excludes", finding["evidence"])
        self.assertEqual(finding["commands"], [])

    def test_an_excluded_backup_member_is_no_fault(self):
        env = self.configured("exclude-devices = mlx5_0")
        told = ctl_json(*BOND, "explain", "10.1.0.2", env=env)
        self.assertTrue(all(step["ok"] for step in told["steps"]))
        self.assertEqual(ctl(*BOND, "doctor", env=env).stdout, "No findings on the recorded host.\n")

    def test_tree_marks_the_excluded_path_alone(self):
        for source, env in self.sources():
            drawn = dict(nodes(ctl_json(*source, "tree", env=env)["tree"]))
            self.assertEqual({path[2:]: node["reason"] for path, node in drawn.items()
                              if node["kind"] == "netdev"},
                             {("ens1",): None, ("ens1", "bond0"): "backup-member",
                              ("ens2",): "excluded", ("ens2", "bond0"): "excluded"})

    def test_doctor_says_which_address_is_left_without_an_answer(self):
        for source, env in self.sources():
            note, = ctl_json(*source, "doctor", env=env)["notes"]
            self.assertEqual((note["id"], note["subject"]), ("active-member-excluded", "bond0"))
            self.assertRegex(note["evidence"], "10.1.0.2 has no active answer: the configuration excludes .*mlx5_1:1")

    def test_doctor_leaves_a_duplicate_above_an_excluded_device_alone(self):
        host = Recording("mlx5-roce").add_address("ens1f1", "fd00:9::1/64", duplicate=True)
        for setting, expected in (("", True), ("exclude-devices = mlx5_1", False)):
            findings = ctl_json(*self.replay(host), "doctor", env=self.configured(setting),
                                status=None)["findings"]
            self.assertEqual("duplicate-address" in [each["id"] for each in findings], expected)

    def test_a_plain_nic_is_told_which_rdma_netdevs_are_excluded(self):
        told = ctl_json(*self.replay("mlx5-roce"), "explain", "eno1", status=1,
                        env=self.configured("exclude-devices = mlx5_1"))
        self.assertIn("ens1f0, ens1f1 (excluded)", told["steps"][-1]["text"])

    def test_compat_lists_excluded_devices_as_the_scripts_would(self):
        for source, env in self.sources():
            self.assertEqual(ctl(*source, "compat", "ibdev2netdev", env=env).stdout,
                             ctl(*BOND, "compat", "ibdev2netdev").stdout)
