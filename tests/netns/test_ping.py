"""How ping and route read their arguments, in a namespace with no RDMA device and no network."""

import gzip
import json
import socket

from support.harness import CTL, HOSTS, ROOT, ctl, ctl_json
from support.network import NetworkTest, ip, veth


def peers(*arguments, **options):
    return [(path["peer"], path["peer_device"], path["cause"])
            for path in ctl_json("ping", *arguments, status=1, **options)["paths"]]


class Arguments(NetworkTest):
    def test_bad_input_is_named_and_nothing_is_probed(self):
        (empty := self.tmp / "empty.json").touch()
        for arguments, message in (
                ((), "needs a PEER"), (("10.0.1",), "not an IPv4 or IPv6 address"), (("10.0.0.0/24",), "is a subnet"),
                (("224.0.0.1",), "not the address of one host"), (("::",), "not the address of one host"),
                (("a..b",), "not an address, a file or a known host name"), ((empty,), "empty.json"),
                (("10.0.0.2", "/no/such", "10.0.0.256"), r"(?s)/no/such.*10\.0\.0\.256"),
                (("10.0.0.2", "--from", "x"), "not an IPv4 or IPv6 address"),
                (("10.0.0.2", "--timeout", 0), "--timeout needs"), (("10.0.0.2", "--count", 0), "--count needs"),
                (("10.0.0.2", "--port", 65536), "--port needs"), (("10.0.0.2", "--idle", 1), "needs --serve"),
                (("10.0.0.2", "-o", "step"), "unknown field"), (("--serve", "10.0.0.2"), "takes no PEER"),
                (("10.0.0.2", "--flows", 257), "--flows needs"), (("10.0.0.2", "--tclass", 256), "--tclass needs"),
                (("n[2-1]",), "malformed range"), (("n[1-2",), "malformed range"), (("n[1,a]",), "malformed range"),
                (("n[1-2],",), "empty name"), (("n[0-999][0-999]",), "at most 65536 hosts"),
                (("n" * 300 + "[1]",), "too long"), (("--hostfile", empty), "names no host"),
                (("--hostfile", "/no/such"), "cannot read /no/such"), (("--hostfile", CTL), "not a text file"),
                (("--serve", "--tclass", 1), "does not go with --serve"),
                (("--serve", "--json"), "does not go with --serve"),
                (("10.0.0.2", "--replay", HOSTS / "mlx5-roce.json"), "asks the running kernel")):
            with self.subTest(arguments):
                done = ctl("ping", *arguments, status=2)
                self.assertRegex(done.stderr, message)
                self.assertEqual(done.stdout, "")

    def test_a_netdev_without_rdma_is_no_rail(self):
        ip(veth("e0", "10.0.0.1/24"))
        self.assertEqual(ctl("ping", "10.0.0.2", "::ffff:10.1.0.2", "-o", "peer,route_step,rdma_step,failed_step,cause",
                             status=1).stdout,
                         "10.0.0.2 failed skipped route no-rdma-device\n10.1.0.2 failed skipped route no-route\n")
        self.assertIn("not the address of one host", ctl("ping", "10.0.0.255", status=2).stderr)
        ctl("ping", "--serve", status=1)

    def test_a_netdevs_name_stays_one_word_in_the_advice(self):
        ip(veth("e0", "fe80::1/64") + "link set e0 down\nlink set e0 name e;id\n")
        self.assertIn("rdma-mapctl route 'fe80::2%e;id' --all", ctl("ping", "fe80::2%e;id", status=1).stdout)

    def test_a_recording_stands_for_one_address_of_each_rdma_netdev(self):
        recording = HOSTS / "mlx5-roce.json"
        expected = [("10.0.0.1", "mlx5_0", "no-route"), ("10.0.100.1", "mlx5_0", "no-route"),
                    ("10.0.1.1", "mlx5_1", "no-route")]
        self.assertCountEqual(peers(recording), expected)
        self.assertCountEqual(peers("-", stdin=recording.read_text()), expected)
        self.assertEqual(peers(HOSTS / "efa.json"), [(None, None, "peer-has-no-address")])

    def test_ports_lists_and_host_names(self):
        hosts = self.with_hosts("10.0.0.7 node7\n")
        done = ctl("ping", "10.0.0.2:4420,[fd00::2]:4420, node7:22", "fd00::2:4420\r", "-o", "PEER", "-o", "peer-name",
                   prefix=hosts, status=1)
        self.assertEqual(done.stdout, "10.0.0.2 -\nfd00::2 -\n10.0.0.7 node7\nfd00::2:4420 -\n")
        self.assertEqual(done.stderr.count("is ignored"), 3)
        (odd := self.tmp / "a,b.json").write_text((HOSTS / "mlx4.json").read_text())
        self.assertEqual(peers(odd), peers(HOSTS / "mlx4.json"))
        self.assertEqual(peers(f"{HOSTS}/mlx4.json,10.0.0.2"), peers(odd, "10.0.0.2"))
        odd.write_bytes(gzip.compress(odd.read_bytes()))
        self.assertIn("gzip -dc", ctl("ping", odd, status=2).stderr)

    def test_ranges(self):
        hosts = self.with_hosts("10.0.0.8 n08\n10.0.0.9 n09\n10.0.0.10 n10\n10.0.1.1 r1n1\n10.0.2.1 r2n1\n")
        for text, expected in (("n[08-10]", "0.8 0.9 0.10"), ("n[08,10],r[1-2]n[1]", "0.8 0.10 1.1 2.1"),
                               ("10.0.[3-4].[1,5], n09", "3.1 3.5 4.1 4.5 0.9")):
            with self.subTest(text):
                self.assertEqual(ctl("ping", text, "-o", "peer", prefix=hosts, status=1).stdout.split(),
                                 [f"10.0.{end}" for end in expected.split()])
        self.assertEqual([peer for peer, _, _ in peers("10.0.0.[1-2],[fd00::2]:22")],
                         ["10.0.0.1", "10.0.0.2", "fd00::2"])

    def test_a_host_file_as_people_save_it(self):
        """This host's own name often resolves to a loopback address, so it is skipped."""
        own = socket.gethostname()
        hosts = self.with_hosts(f"10.0.0.1 n1\n10.0.0.2 n2\n10.0.0.3 n3\n127.0.1.1 {own}\n")
        text = f"# the nodes\nn2 slots=8\n\n  n1:4 # first\nme@n3\n{own}\nlocalhost slots=2\n::1\nn2\nfd00::2"
        for encoding, newline in (("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")):
            (file := self.tmp / "hosts.txt").write_bytes(text.replace("\n", newline).encode(encoding))
            with self.subTest(encoding):
                done = ctl("ping", "--hostfile", file, "-o", "peer", prefix=hosts, status=1)
                self.assertEqual((done.stdout.split(), done.stderr),
                                 (["fd00::2", "10.0.0.1", "10.0.0.2", "10.0.0.3"], ""))
        file.write_text("n1\nn[2-\n")
        self.assertIn("hosts.txt:2: ", ctl("ping", "--hostfile", file, prefix=hosts, status=2).stderr)

    def test_a_list_of_only_this_host_does_not_pass(self):
        own = socket.gethostname()
        for text in (f"{own}\n{own}.lab\n", own, "localhost slots=2\n127.0.0.1\n"):
            with self.subTest(text):
                done = ctl("ping", "--hostfile", "-", stdin=text, prefix=self.with_hosts(""), status=2)
                self.assertIn("names only this host", done.stderr)

    def test_what_is_no_peer_for_ping_or_route(self):
        hosts = self.with_hosts("10.0.0.7 node7\n")
        for peer, cause in (("node8", "host name: "), ("0x0a000002", "not an IPv4"), ("167772162", "not an IPv4"),
                            ("10.0.2:4420", "not an IPv4"), ("node7:ssh", "not an IPv4"), ("", "empty"),
                            ("10.0.0.2:65536", "up to 65535"), ("node7,", "empty member"), ("node7,node8", "node8")):
            for command in ("ping", "route"):
                with self.subTest(peer, command=command):
                    done = ctl(command, peer, prefix=hosts, status=2)
                    self.assertIn(cause, done.stderr)
                    self.assertEqual(done.stdout, "")

    def test_route_says_what_a_name_resolved_to(self):
        ip(veth("e0", "10.0.0.1/24"))
        hosts = self.with_hosts("10.0.0.7 node7\n127.0.1.1 myself\n")
        for name, address, reason in (("node7:4420", "10.0.0.7", "no-rdma-device"),
                                      ("myself", "127.0.1.1", "loopback")):
            report = ctl_json("route", name, prefix=hosts, status=1)
            self.assertEqual((report["answers"], report["reason"]), ([], reason))
            self.assertIn(f"{name} is {address}: ", report["message"])
        self.assertIn("no host name", ctl("route", "-6", "node7", prefix=hosts, status=2).stderr)

    def test_a_name_stays_text(self):
        host = json.loads((HOSTS / "mlx5-roce.json").read_text())
        host["hostname"] = 'a"b\x1b[31m @p'
        (odd := self.tmp / "odd.json").write_text(json.dumps(host))
        self.assertEqual(ctl_json("ping", odd, status=1)["paths"][0]["peer_name"], host["hostname"])
        self.assertIn(r'(a"b\x1b[31m @p)', ctl("ping", odd, status=1).stdout)

    def test_the_stored_sample_has_no_field_that_is_gone(self):
        sample = json.JSONDecoder().raw_decode((ROOT / "tests/formats/ping-1.json").read_text())[0]
        today = ctl_json("ping", "10.0.0.2", status=1)
        self.assertLessEqual(set(sample), set(today))
        self.assertLessEqual(set(sample["paths"][0]), set(today["paths"][0]))
