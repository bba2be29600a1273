"""Formats that other programs read: show_gids, ibdev2netdev and Prometheus."""

import json
import re

from support.harness import CTL, HOSTS, TestCase, ctl, ctl_json, run

HEAD = "DEV\tPORT\tINDEX\tGID\t\t\t\t\tIPv4  \t\tVER\tDEV\n---\t----\t-----\t---\t\t\t\t\t------------  \t---\t---\n"
SAMPLE = re.compile(r'(\w+)(?:\{(?:\w+="(?:[^"\\\n]|\\["\\n])*",?)+\})? -?[\d.e+-]+')


def compat(host, *arguments):
    return ctl("--replay", HOSTS / f"{host}.json", "compat", *arguments).stdout


def samples(text):
    """Checks the text format, and gives each series' value."""
    typed = re.findall(r"(?m)^# TYPE (\w+) (?:gauge|counter)$", text)
    lines = [line for line in text.splitlines() if not line.startswith("# ")]
    assert all((found := SAMPLE.fullmatch(line)) and found[1] in typed for line in lines), text
    series = dict(line.rsplit(" ", 1) for line in lines)
    assert len(series) == len(lines) and len(set(typed)) == len(typed), text
    return series


class Compat(TestCase):
    def test_show_gids(self):
        self.assertEqual(compat("mlx5-pod", "show_gids").splitlines(True)[2:6], [
            "mlx5_0\t1\t10\t0000:0000:0000:0000:0000:ffff:0a02:0008\t10.2.0.8  \tv1\tnet1\n",
            "mlx5_0\t1\t11\t0000:0000:0000:0000:0000:ffff:0a02:0008\t10.2.0.8  \tv2\tnet1\n",
            "mlx5_0\t1\t4\tfe80:0000:0000:0000:0000:00ff:fe00:aa03\t\t\tv1\tnet1\n",
            "mlx5_0\t1\t5\tfe80:0000:0000:0000:0000:00ff:fe00:aa03\t\t\tv2\tnet1\n"])
        self.assertEqual(compat("ipoib", "show_gids", "mlx4_0"), HEAD
                         + "mlx4_0\t1\t0\tfe80:0000:0000:0000:0200:0003:0000:0021\t\t\tv1\t\n"
                         + "mlx4_0\t2\t0\tfe80:0000:0000:0000:0200:0003:0000:0022\t\t\tv1\t\nn_gids_found=2\n")
        self.assertEqual(compat("ipoib", "show_gids", "mlx5_9"), HEAD + "n_gids_found=0\n")

    def test_ibdev2netdev(self):
        for host, expected in {
                "ipoib": "mlx4_0 port 1 ==> ib0 (Down)\nmlx4_0 port 2 ==> fast0 (Up)\n",
                "mlx5-lag": "mlx5_bond_0 port 1 ==> bond0 (Up)\n",
                "mlx5-roce": "mlx5_0 port 1 ==> ens1f0 (Up)\nmlx5_1 port 1 ==> ens1f1 (Up)\n",
                "iwarp": "cxgb4_0 port 1 ==> ens4f4 (Up)\ncxgb4_0 port 2 ==> ens4f4d1 (Up)\n"
                         "irdma0 port 1 ==> ens5f0 (Up)\n"}.items():
            self.assertEqual(compat(host, "ibdev2netdev"), expected)
        self.assertEqual(re.findall(r"mlx5_(\d+)", compat("gpu-node-a", "ibdev2netdev")),
                         ["0", "1", "10", "11", "6", "7", "8", "9"])
        self.assertEqual(compat("ipoib", "ibdev2netdev", "-v").splitlines()[0],
                         "0000:04:00.0 mlx4_0 (MT4099 - NA         ) NA              fw 2.42.5000 "
                         "port 1 (DOWN  ) ==> ib0 (Down)")

    def test_through_a_link(self):
        daemon = self.start_daemon("--replay", HOSTS / "mlx5-roce.json")
        for name, argument in (("show_gids", "mlx5_1"), ("ibdev2netdev", "-v")):
            (self.tmp / name).symlink_to(CTL)
            self.assertEqual(run(self.tmp / name, argument, env={"RDMAMAP_RUNTIME_DIR": str(daemon.directory)}).stdout,
                             compat("mlx5-roce", name, argument))

    def test_metrics(self):
        series = samples(self.start_daemon("--replay", HOSTS / "bond-across-cards.json").ctl("metrics").stdout)
        address = 'address="10.1.0.2",netdev="bond0",device="mlx5_0",port="1"'
        port = '{device="mlx5_1",port="1",transport="roce"}'
        expected = {f"rdmamap_address_active{{{address}}}": "0",
                    f'rdmamap_address_state{{{address},state="standby",reason="backup-member"}}': "1",
                    f"rdmamap_port_active{port}": "1", f"rdmamap_gid_table_entries{port}": "4",
                    f"rdmamap_gid_table_size{port}": "256", "rdmamap_daemon_up": "1",
                    "rdmamap_failovers_total": "0", "rdmamap_netlink_overruns_total": "0"}
        self.assertEqual({name: series.get(name) for name in expected}, expected)
        self.assertGreater(float(series["rdmamap_last_rebuild_seconds"]), 0)
        for path in HOSTS.glob("*.json"):
            self.assertEqual(samples(ctl("--replay", path, "metrics").stdout)["rdmamap_replay"], "1")

    def test_names_stay_text(self):
        name = '"$(x);\\\x1b\\xff'
        host = (HOSTS / "mlx4.json").read_text().replace('"ens3"', json.dumps(name))
        (path := self.tmp / "host").write_text(host.replace('"mlx4_0"', json.dumps("a b\n" + name)))
        raw = '"$(x);\\\x1b\udcff'
        answer = ctl_json("--replay", path, "lookup", "--netdev", raw)["answers"][0]
        self.assertEqual((answer["netdev"], answer["device"]), (name, "a b\n" + name))
        self.assertEqual(len(ctl("--replay", path, "lookup", raw, "-o", "device,netdev").stdout.split()), 2)
        self.assertTrue(samples(ctl("--replay", path, "metrics").stdout.encode().decode()))
        for command in ("show", "watch", "compat show_gids", "compat ibdev2netdev"):
            self.assertNotIn("\x1b", ctl("--replay", path, *command.split()).stdout)
