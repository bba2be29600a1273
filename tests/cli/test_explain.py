"""rdma-mapctl explain on recorded hosts."""

from support.harness import HOSTS, ctl, ctl_json
from support.recorded import RecordedTest, Recording


class Explain(RecordedTest):
    def explain(self, host, *question, status=0):
        return ctl_json(*self.replay(host), "explain", *question, status=status)

    def chain(self, host, *question):
        return [(step["step"], step["name"]) for step in self.explain(host, *question)["steps"]]

    def failure(self, host, *question):
        told = self.explain(host, *question, status=1)
        return (told["reason"], [step["step"] for step in told["steps"] if not step["ok"]],
                told["commands"])

    def rules(self, host, *question, **options):
        told = ctl_json(*self.replay(host), "explain", *question, **options)
        return [other["rule"] for other in told["others"]]

    def test_the_chain_from_an_alias_over_a_vlan_and_a_bond(self):
        host = Recording("bond-across-cards").add_link("v77", kind="vlan", vlan_id=77, parent=4)
        host.add_address("v77", "10.1.77.2/24", "mlx5_1", label="v77:db")
        self.assertEqual(self.chain(host, "v77:db"), [
            ("address", "10.1.77.2"), ("alias", "v77:db"), ("vlan", "v77"), ("bond", "bond0"),
            ("member", "ens2"), ("netdev", "ens2"), ("port", "mlx5_1:1"),
            ("gid", "::ffff:10.1.77.2")])
        text = ctl(*self.replay(host), "explain", "10.1.77.2").stdout
        for part in ("mlx5_1 port 1, GID index 5", "VLAN 77", "ens2 is the active member",
                     "standby"):
            self.assertIn(part, text)

    def test_the_chains_of_ipoib_a_pod_and_a_port_alone(self):
        self.assertEqual(self.chain("ipoib", "10.5.10.1")[-1], ("pkey", "0x800a"))
        self.assertIn(("namespace", None), self.chain("mlx5-pod", "10.2.0.7"))
        self.assertEqual([step for step, _ in self.chain("infiniband", "mlx5_0")],
                         ["port", "gid", "pkey"])

    def test_the_rule_that_ranked_each_other_answer(self):
        self.assertEqual(self.rules("mlx5-roce", "ens1f0"),
                         ["gid-type", "alias", "alias", "address", "address"])
        self.assertEqual(self.rules("bond-across-cards", "10.1.0.2"), ["gid-type", "state"])
        self.assertEqual(self.rules("gpu-node-a", "10.8.0.0/23"), ["device"] + ["gid-type"] * 2)
        self.assertEqual(self.rules("mlx4", "10.3.0.0/16"), ["port"])
        self.assertEqual(self.rules("mlx5-lag", "10.1.0.0/16", "--gid-type", "roce-v2"), ["depth"])
        host = Recording("missed-mac-change").add_address("ens1", "10.7.0.1/24", "mlx5_0")
        self.assertEqual(self.rules(host, "ens1", "-4", "--gid-type", "roce-v2"), ["order"])

    def test_the_rule_between_answers_that_have_no_port(self):
        host = Recording("mlx5-roce").add_address("eno1", "192.0.2.11/24", secondary=True)
        host.add_address("eno1", "fd00:9::1/64")
        self.assertEqual(self.rules(host, "eno1", status=1)[:2], ["alias", "address"])

    def test_the_rule_between_roce_and_another_transport(self):
        """iWARP has no GID type, so the lesser RoCE version loses to it whatever the devices are."""
        host = Recording("iwarp").add_link("ens9").add_address("ens9", "10.4.0.9/24")
        ifindex = host.link("ens9")["ifindex"]
        entry = {"index": 0, "gid": "::ffff:10.4.0.9", "ifindex": ifindex, "netdev": "ens9"}
        host.host["devices"].append({"index": 9, "name": "roce9", "ports": [{
            "number": 1, "transport": "roce", "state": "active", "ifindex": ifindex, "gids": [entry]}]})
        config = self.tmp / "conf"
        for preferred, offered, rule in (("v2", "v1", "gid-type"), ("v2", "v2", "device"),
                                         ("v1", "v1", "device"), ("v1", "v2", "gid-type")):
            entry["type"] = f"roce-{offered}"
            config.write_text(f"prefer-gid-type = roce-{preferred}\n")
            self.assertEqual(self.rules(host, "10.4.0.0/24", env={"RDMAMAP_CONFIG": str(config)}), [rule])

    def test_it_follows_the_configuration(self):
        config = self.tmp / "conf"
        config.write_text("[map]\nprefer-gid-type = roce-v1\nexclude-netdevs = ens1f1\n")
        options = {"env": {"RDMAMAP_CONFIG": str(config)}}
        self.assertIn("roce-v1 is preferred to roce-v2",
                      ctl(*self.replay("mlx5-roce"), "explain", "10.0.0.1", **options).stdout)
        told = ctl_json(*self.replay("mlx5-roce"), "explain", "10.0.1.1", status=1, **options)
        self.assertEqual((told["reason"], told["steps"][-1]["step"]), ("excluded", "configuration"))

    def test_links_are_raised_from_the_bottom_up(self):
        host = Recording("mlx5-roce").unplug("ens1f0", "mlx5_0")
        self.assertEqual(self.failure(host, "10.0.0.1"),
                         ("no-carrier", ["netdev", "port"], ["ethtool ens1f0"]))
        host.link("ens1f0")["up"] = host.link("ens1f0.100")["up"] = False
        self.assertEqual(self.failure(host, "10.0.100.1")[2],
                         ["ip link set dev ens1f0 up", "ip link set dev ens1f0.100 up"])

    def test_the_step_that_failed_and_its_fix(self):
        self.assertEqual(self.failure("bond-across-cards", "10.1.0.2", "--device", "mlx5_0"),
                         ("backup-member", ["member", "gid"],
                          ["ip link set dev bond0 type bond active_slave ens1"]))
        self.assertEqual(self.failure("iwarp", "10.4.8.1"), ("iwarp-stacked", ["bind"], [
            "ip address del 10.4.8.1/24 dev mv0", "ip address add 10.4.8.1/24 dev ens5f0"]))
        self.assertEqual(self.failure(Recording("mlx5-roce").remove_entries("10.0.0.2"), "10.0.0.2"),
                         ("no-gid", ["gid"], [f"ip address {verb} 10.0.0.2/24 dev ens1f0 label ens1f0:1"
                                              for verb in ("del", "add")]))
        host = Recording("ipoib")
        del host.port("mlx4_0", 2)["pkeys"][2]
        self.assertEqual(self.failure(host, "10.5.10.1"), ("no-pkey", ["pkey"], []))
        self.assertEqual(self.failure("ipoib", "mlx4_0:1")[::2], ("port-down", ["ibstat mlx4_0 1"]))

    def test_a_plain_nic_is_told_the_rdma_netdevs(self):
        told = self.explain("mlx5-roce", "eno1", status=1)
        self.assertEqual(told["reason"], "no-rdma-device")
        self.assertIn("ens1f0, ens1f1", told["steps"][-1]["text"])

    def test_targets_that_match_nothing(self):
        self.assertEqual(self.failure("mlx4", "10.3.0.99"),
                         ("not-local", ["target"], ["rdma-mapctl route 10.3.0.99"]))
        self.assertEqual(self.failure("mlx4", "nothing")[0], "not-found")
        self.assertIn("TARGET", ctl(*self.replay("mlx4"), "explain", status=2).stderr)
        self.assertIn("10.3.0", ctl(*self.replay("mlx4"), "explain", "10.3.0", status=2).stderr)

    def test_it_agrees_with_lookup_on_every_host(self):
        for path in HOSTS.glob("*.json"):
            rows = ctl_json("--replay", path, "show")["answers"]
            for target in {row["netdev"] or row["device"] for row in rows}:
                with self.subTest(host=path.stem, target=target):
                    told = ctl_json("--replay", path, "explain", target, status=None)
                    found = ctl_json("--replay", path, "lookup", target, status=None)
                    self.assertEqual(told.get("reason"), found.get("reason"))
                    self.assertEqual(all(step["ok"] for step in told["steps"]), "reason" not in found)
                    if found["answers"]:
                        self.assertEqual(told["answer"], found["answers"][0])
