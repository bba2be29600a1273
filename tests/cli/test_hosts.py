"""Hardware that the lab lacks, through synthetic hosts."""

import json

from support.harness import HOSTS, TestCase, ctl, ctl_json
from support.recorded import Recording

# host, arguments of lookup, fields, the lines expected
ANSWERS = [
    ("mlx5-roce", "10.0.0.1", "device,port,gid_index,gid_type,gid", ["mlx5_0 1 3 roce-v2 ::ffff:10.0.0.1"]),
    ("mlx5-roce", "10.0.0.1 --gid-type roce-v1", "gid_index", ["2"]),
    ("mlx5-roce", "10.0.1.1 --all", "device,gid_index", ["mlx5_1 5", "mlx5_1 4"]),
    ("mlx5-roce", "::ffff:10.0.0.1", "address", ["10.0.0.1"]),
    ("mlx5-roce", "ens1f0:1 --all", "address,netdev,label", ["10.0.0.2 ens1f0 ens1f0:1"] * 2),
    ("mlx5-roce", "ens1f0 --all --gid-type roce-v2", "address", ["10.0.0.1", "10.0.0.2", "fe80::ff:fe00:903"]),
    ("mlx5-roce", "ens1f0.100 -6", "address,vlans,lower_netdev", ["fd00:100::1 100 ens1f0"]),
    ("mlx5-roce", "fe80::ff:fe00:903", "ambiguous", ["true"]),
    ("mlx5-roce", "fe80::ff:fe00:903%ens1f0.100", "gid_index,ambiguous", ["11 false"]),
    ("mlx5-roce", "10.0.100.0/24", "address", ["10.0.100.1"]),
    ("mlx5-roce", "mlx5_1:1", "address", ["10.0.1.1"]),
    ("mlx5-pod", "10.2.0.7", "gid_index", ["7"]),
    ("mlx5-pod", "net1 --all", "gid_index", ["7", "6", "5", "4"]),
    ("mlx5-lag", "10.1.20.1", "device,port,gid_index,vlans", ["mlx5_bond_0 1 5 20"]),
    ("bond-across-cards", "10.1.0.2 --all", "device,gid_index,state",
     ["mlx5_1 3 active", "mlx5_1 2 active", "mlx5_0 - standby"]),
    ("mlx4", "10.3.1.1", "device,port,gid_type", ["mlx4_0 2 roce-v1"]),
    ("iwarp", "10.4.1.1", "device,port,transport,gid_type", ["cxgb4_0 2 iwarp -"]),
    ("iwarp", "10.4.7.1", "device,vlans", ["irdma0 7"]),
    ("ipoib", "fast0", "device,port,pkey,pkey_index,lid", ["mlx4_0 2 0xffff 0 7"]),
    ("ipoib", "10.5.10.1", "port,pkey,pkey_index", ["2 0x800a 2"]),
    ("infiniband", "mlx5_0", "state,port_state,carrier", ["active active false"]),
    ("infiniband", "mlx5_1", "state,netdev,gid_index", ["active - 0"]),
    ("efa", "rdmap0s6", "transport,netdev", ["other -"]),
    ("missed-mac-change", "ens1 -6", "gid,gid_index", ["fe80::ff:fe00:6602 5"]),
    ("missed-mac-change", "--gid fe80::ff:fe00:6601", "netdev,gid_index", ["ens1 1"]),
    ("gpu-node-a", "10.8.0.0/16 --expect 8", "device", ["mlx5_0"]),
    ("gpu-node-a", "10.8.0.0/16 --near 0000:5b:00.0", "device", ["mlx5_7"]),
    ("gpu-node-a", "10.8.0.0/16 --near 00000000:5B:00.0", "device", ["mlx5_7"]),
    ("gpu-node-a", "10.8.4.0/22 --near 93:00.0", "device", ["mlx5_8"]),
    ("gpu-node-a", "10.8.0.0/16 --numa 1 --all --gid-type roce-v2", "device",
     ["mlx5_8", "mlx5_9", "mlx5_10", "mlx5_11"]),
    ("gpu-node-a", "--gpu 3", "device", ["mlx5_7"]),
    ("gpu-node-a", "10.8.0.0/16 --gid-type roce-v2 --all --exclude mlx5_1* --exclude rail[03],mlx5_8:1", "device",
     ["mlx5_6", "mlx5_9"]),
    ("forty-vfs", "--function pf --all", "device,function,rate_mbps", ["mlx5_0 pf 100000", "mlx5_1 pf 100000"]),
    ("gpu-switch-ports", "--min-rate 400 --expect 8", "device", ["mlx5_4"]),
    ("gpu-switch-ports", "--min-rate 100G --expect 12", "device", ["mlx5_0"]),
    ("limited-pkey", "--pkey 0x42 --all", "device,pkey,pkey_index", ["mlx5_0 0x8042 1", "mlx5_1 0x8042 1"]),
    ("limited-pkey", "mlx5_1 --pkey 65535", "pkey,pkey_index", ["0x7fff 0"]),
    ("ipoib", "--pkey 0x800a -4 --all", "address", ["10.5.10.1"]),
    ("ipoib", "10.5.10.1", "mtu,rdma_mtu,path_mtu", ["4092 4096 4096"]),
    ("smi-healthy", "--transport ib --all", "device", [f"mlx5_{number}" for number in range(8)]),
    ("smi-healthy", "10.8.7.1 --all", "device", ["mlx5_7"]),
]

REASONS = [
    ("mlx5-roce", "10.9.9.9", "not-local"), ("mlx5-roce", "127.0.0.1", "loopback"),
    ("mlx5-roce", "192.0.2.10", "no-rdma-device"), ("mlx5-roce", "eth9", "not-found"),
    ("mlx5-roce", "10.0.0.1 --device mlx5_1", "no-match"), ("mlx5-pod", "10.2.0.8", "not-local"),
    ("mlx4", "10.3.0.1 --gid-type roce-v2", "no-match"), ("iwarp", "10.4.8.1", "iwarp-stacked"),
    ("ipoib", "mlx4_0:1", "port-down"), ("gpu-node-a", "10.8.0.0/16 --expect 9", "too-few-ports"),
    ("bond-across-cards", "10.1.0.2 --device mlx5_0", "backup-member"),
    ("gpu-node-a", "10.8.0.0/16 --near 0000:ff:00.0", "not-found"),
    ("gpu-node-a", "--gpu 8", "not-found"), ("gpu-node-a", "--min-rate 1", "no-match"),
    ("gpu-switch-ports", "--min-rate 200 --expect 9", "too-few-ports"), ("limited-pkey", "--pkey 0x43", "no-match"),
    ("mlx5-roce", "--pkey 0xffff", "no-match"), ("smi-healthy", "smi0", "management-only"),
    ("smi-six-dead", "--expect 8", "too-few-ports"), ("switchdev", "10.1.0.1", "roce-disabled"),
    ("switchdev", "ens1f0r0", "roce-disabled"),
]


class Hosts(TestCase):
    def test_answers(self):
        for host, question, fields, expected in ANSWERS:
            with self.subTest(host=host, question=question):
                done = ctl("--replay", HOSTS / f"{host}.json", "lookup", *question.split(), "-o", fields)
                self.assertEqual(done.stdout.splitlines(), expected)

    def test_no_answer_has_a_reason(self):
        for host, question, reason in REASONS:
            with self.subTest(host=host, question=question):
                arguments = ("--replay", HOSTS / f"{host}.json", "lookup", *question.split())
                result = ctl_json(*arguments, status=1)
                self.assertEqual(result["reason"], reason)
                self.assertIn(result["message"], ctl(*arguments, status=1).stderr)

    def test_path_mtu_fits_each_netdev_on_the_way(self):
        for name, netdev, address in (("mlx5-lag", "bond0.20", "10.1.20.1"), ("mlx5-lag", "bond0", "10.1.20.1"),
                                      ("mlx5-pod", "net1", "10.2.0.7")):
            for mtu, wanted in ((1500, "1024"), (2143, "1024"), (2144, "2048"), (9000, "4096")):
                host = Recording(name)
                host.link(netdev)["mtu"] = mtu
                self.assertEqual(ctl("--replay", "-", "lookup", address, "-o", "rdma_mtu,path_mtu",
                                     stdin=json.dumps(host.host)).stdout.split(), ["4096", wanted])

    def test_gpus_are_counted_as_nvidia_smi_does(self):
        host = Recording("gpu-node-a")
        devices = host.host["pci_devices"]
        devices.reverse()
        devices += [{"address": f"0000:0{bus}:00.0", "path": "pci0000:00", "class_code": code, "vendor": vendor}
                    for bus, code, vendor in ((2, 0x030000, 0x1a03), (3, 0x038000, 0x8086), (4, 0x010802, 0x144d))]

        def nearest(gpu, **more):
            return ctl("--replay", "-", "lookup", "--gpu", gpu, "-o", "device", stdin=json.dumps(host.host), **more)

        self.assertEqual([nearest(gpu).stdout for gpu in "07"], ["mlx5_0\n", "mlx5_11\n"])
        next(each for each in devices if each["address"] == "0000:13:00.0")["hidden"] = True
        self.assertEqual(nearest("0").stdout, "mlx5_1\n")
        self.assertIn("has 7", nearest("7", status=1).stderr)
        for each in devices:
            del each["class_code"]
        self.assertIn("--near", nearest("0", status=1).stderr)

    def test_bad_values_of_filters(self):
        for option, value in (("--pkey", "0"), ("--pkey", "0x8000"), ("--pkey", "0x18001"), ("--pkey", "ffff"),
                              ("--min-rate", "400000"), ("--min-rate", "nan"), ("--min-rate", "100M"),
                              ("--function", "physical"), ("--gpu", "-1"), ("--exclude", "x" * 600)):
            self.assertIn(option, ctl("--replay", HOSTS / "mlx4.json", "lookup", option, value, status=2).stderr)

    def test_management_ports_are_no_ports_anywhere(self):
        replay = ("--replay", HOSTS / "smi-healthy.json")
        for command in ("show", "metrics"):
            self.assertNotIn("smi", ctl(*replay, command).stdout)
        self.assertRegex(ctl(*replay, "tree").stdout, "smi7 .*management-only")

    def test_a_partition_that_the_port_lacks(self):
        host = json.loads((HOSTS / "ipoib.json").read_text())
        host["devices"][0]["ports"][1]["pkeys"].pop()
        result = ctl_json("--replay", "-", "lookup", "10.5.10.1", stdin=json.dumps(host), status=1)
        self.assertEqual((result["reason"], result["answers"][0]["pkey_index"]), ("no-pkey", None))

    def test_an_iwarp_port_that_rdma_cm_refuses(self):
        host = json.loads((HOSTS / "iwarp.json").read_text())
        next(each for each in host["addresses"] if each["address"] == "10.4.2.1")["probe"] = "refused"
        for command in ("lookup 10.4.2.1", "explain 10.4.2.1", "doctor"):
            self.assertIn('"bind-refused"', ctl("--replay", "-", "--json", *command.split(),
                                                stdin=json.dumps(host), status=1).stdout)
        self.assertNotIn("bind-refused", ctl("--replay", HOSTS / "iwarp.json", "doctor", status=1).stdout)

    def test_a_shared_address_that_rdma_cm_binds_by_its_netdevs_mac(self):
        def netdevs_on_the_port(rival):
            host = json.loads((HOSTS / "iwarp.json").read_text())
            host["links"].append({**host["links"][3], "ifindex": 9, "name": "twin", "pci": "0000:07:00.0"})
            host["addresses"] += [{"ifindex": ifindex, "address": "10.4.9.1", "prefix_len": 24, "probe": "bound",
                                   "probe_device": 1, "probe_port": 1} for ifindex in (rival, 9)]
            answers = ctl_json("--replay", "-", "show", "10.4.9.1", stdin=json.dumps(host))["answers"]
            return [each["netdev"] for each in answers if each["device"] == "irdma0"]

        self.assertEqual(netdevs_on_the_port(rival=2), ["twin"])
        self.assertEqual(netdevs_on_the_port(rival=4), ["ens5f0"])

    def test_a_port_of_another_transport_needs_no_gid_in_its_netdevs_mac(self):
        host = json.loads((HOSTS / "iwarp.json").read_text())
        host["devices"][1]["ports"][0]["transport"] = "other"
        answer, = ctl_json("--replay", "-", "lookup", "10.4.2.1", stdin=json.dumps(host))["answers"]
        self.assertEqual((answer["device"], answer["state"]), ("irdma0", "active"))

    def test_each_says_that_it_is_synthetic_and_is_recorded_again_unchanged(self):
        for path in sorted(HOSTS.glob("*.json")):
            with self.subTest(path.name):
                self.assertRegex(json.loads(path.read_text())["note"], "^Synthetic")
                self.assertIn("replay of a synthetic host", ctl("--replay", path).stdout)
                self.assertIn("replay of a synthetic host", ctl("--replay", path, "status").stdout)
                again = ctl("--replay", path, "record").stdout
                self.assertEqual(ctl("--replay", "-", "record", stdin=again).stdout, again)
                self.assertEqual(ctl_json("--replay", "-", stdin=again), ctl_json("--replay", path))

    def test_a_recorded_host_cannot_be_asked_for_a_route(self):
        daemon = self.start_daemon("--replay", HOSTS / "mlx5-roce.json")
        result = ctl_json("--runtime-dir", daemon.directory, "route", "10.0.0.9", status=1)
        self.assertEqual((result["answers"], result["reason"]), ([], "no-route"))
        self.assertIn("record", result["message"])
        done = daemon.ctl("route", "nowhere", status=2)
        self.assertIn('"nowhere" is not an IPv4 or IPv6 address', done.stderr)
        self.assertEqual(done.stdout, "")
