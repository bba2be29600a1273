"""rdma-mapctl mcast on a host that has no RDMA device."""

from support.harness import ctl, ctl_json
from support.network import NetworkTest, ip, veth


class Mcast(NetworkTest):
    def setUp(self) -> None:
        super().setUp()
        ip(veth("e0", "10.0.1.1/24"))

    def test_layer_2_is_printed_without_a_port(self) -> None:
        shown = ctl_json("mcast", "239.129.2.3", "--from", "10.0.1.1", status=1)
        expected = {"group_mac": "01:00:5e:01:02:03", "group_gid": None, "device": None,
                    "netdev": "e0", "tags": [], "max_frame_payload": 1472, "no_frame": None,
                    "max_ud_payload": None, "reason": "no-rdma-device"}
        self.assertEqual({name: shown[name] for name in expected}, expected)
        self.assertIs(shown["raw_qp"]["device"], False)

    def test_the_route_or_a_scope_chooses_the_source(self) -> None:
        self.assertIn("--from", ctl("mcast", "239.1.2.3", status=1).stderr)
        ip("route add 224.0.0.0/4 dev e0")
        self.assertEqual(ctl_json("mcast", "239.1.2.3", status=1)["address"], "10.0.1.1")
        self.assertEqual(ctl_json("mcast", "ff02::5", status=1)["reason"], "ambiguous")
        self.assertEqual(ctl_json("mcast", "ff02::5%e0", status=1)["netdev"], "e0")

    def test_a_daemon_answers_as_a_scan_does(self) -> None:
        question = ("mcast", "239.1.2.3", "--from", "10.0.1.1")
        shown = self.start_daemon().ctl(*question, status=1).stdout
        self.assertIn("frame payload  1472 bytes\n", shown)
        self.assertEqual(shown, ctl("--direct", *question, status=1).stdout)

    def test_sending_needs_a_port_and_a_local_source(self) -> None:
        for source, reason in (("10.0.1.1", "no-rdma-device"), ("10.0.1.2", "not-local")):
            self.assertEqual(
                ctl_json("mcast", "send", "239.1.2.3", "--from", source, status=1)["reason"],
                reason)

    def test_bad_input(self) -> None:
        for words, message in (("10.0.1.2", "not a group"),
                               ("239.1.2", "not an IPv4 or IPv6 address"),
                               ("send", "needs a group"),
                               ("sned 239.1.2.3", "send GROUP"),
                               ("ff05::1 --from 10.0.1.1", "one address family"),
                               ("239.1.2.3 --from 0.0.0.0", "0.0.0.0"),
                               ("ff02::5%e0 --from fe80::1%lo", "two netdevs"),
                               ("239.1.2.3 --count 1", "only for mcast send and recv"),
                               ("recv 239.1.2.3 --size 99", "only for mcast send"),
                               ("send 239.1.2.3 --size 39", "from 40"),
                               ("send 239.1.2.3 --count 0", "from 1"),
                               ("recv 239.1.2.3 --timeout soon", "seconds")):
            with self.subTest(words):
                done = ctl("--json", "mcast", *words.split(), status=2)
                self.assertIn(message, done.stderr)
                self.assertEqual(done.stdout, "")
