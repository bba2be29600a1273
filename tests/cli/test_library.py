"""librdmamap, against a daemon that serves a recorded host."""

from support.harness import HOSTS, TestCase
from support.reference import CLIENT


class Library(TestCase):
    def client(self, host):
        return self.spawn(CLIENT, self.start_daemon("--replay", HOSTS / f"{host}.json",
                                                    directory=self.tmp / host).directory)

    def check(self, client, expected):
        self.assertEqual({request: client.ask(request) for request in expected}, expected)

    def test_each_kind_of_lookup(self):
        self.check(self.client("mlx5-roce"), {
            "lookup 10.0.0.1": "2 mlx5_0 1 3 10.0.0.1",
            "lookup ::ffff:10.0.1.1": "2 mlx5_1 1 5 10.0.1.1",
            "lookup 10.9.9.9": "0",
            "lookup 192.0.2.10": "0",
            "lookup 192.0.2.10 2": "1 - -1 -1 192.0.2.10",
            "lookup 10.0.0.1 0x100": "EOPNOTSUPP",
            "by subnet fd00:: 16": "2 mlx5_0 1 9 fd00:100::1",
            "by subnet 10.0.0.0 33": "EINVAL",
            "by netdev ens1f1": "6 mlx5_1 1 5 10.0.1.1",
            "by mac 02:00:00:00:09:04": "6 mlx5_1 1 5 10.0.1.1",
            "by gid fe80::77": "2 mlx5_1 1 3 fe80::77",
            "by device mlx5_1 1": "6 mlx5_1 1 5 10.0.1.1",
            "by device mlx5_1 2": "0",
            "list 10.0.0.2": "2 10.0.0.2/5 10.0.0.2/4",
            "why 10.0.0.1": ": ",
            "route 10.0.0.9": "0 no-route",
            "status": "daemon"})

    def test_only_active_answers_count_unless_asked(self):
        client = self.client("iwarp")
        self.check(client, {"lookup 10.4.8.1": "0", "lookup 10.4.8.1 1": "1 irdma0 1 0 10.4.8.1"})
        self.assertRegex(client.ask("why 10.4.8.1"), "^iwarp-stacked: .*mv0")

    def test_the_choice_of_a_transport(self):
        self.check(self.client("iwarp"), {"local 10.4.0.1": "1 iwarp", "local 10.4.8.1": "1 ",
                                          "local 127.0.0.9": "1 ", "local 10.4.0.2": "0 "})
        self.check(self.client("ipoib"), {"local 10.5.0.1": "1 ib"})
        self.check(self.client("mlx4"), {"local 10.3.0.1": "1 roce"})

    def test_a_lookup_makes_no_system_call_and_keeps_no_descriptor(self):
        self.check(self.client("mlx4"), {"lookup 10.3.0.1": "1 mlx4_0 1 1 10.3.0.1", "descriptors": "0",
                                         "confined 10.3.0.1": "done"})

    def test_a_client_that_forks_or_closes_everything(self):
        answer = "1 mlx4_0 1 1 10.3.0.1"
        self.check(self.client("mlx4"), {"lookup 10.3.0.1": answer, "forked 10.3.0.1": answer,
                                         "descriptors close": "0", "lookup 10.3.0.1 0": answer})

    def test_a_handle_outlives_its_daemon(self):
        client = self.spawn(CLIENT, self.tmp / "run")
        self.assertRegex(client.ask("why 10.3.0.1"), "^no-map: no rdma-mapd serves")
        for host, expected in (("mlx4", "1 mlx4_0 1 1 10.3.0.1"), ("efa", "0")):
            daemon = self.start_daemon("--replay", HOSTS / f"{host}.json")
            self.assertEqual(client.ask("lookup 10.3.0.1"), expected)
            daemon.kill()
            self.assertEqual(client.ask("lookup 10.3.0.1"), "ESTALE")
